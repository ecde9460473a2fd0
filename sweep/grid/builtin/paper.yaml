# The paper's impairment grid, by pqlab's method.
# Loss is per wire segment between the hosts, requests are independent, and
# certificates are verified.
stack: [openssl-3.4.1+oqs, openssl-3.5.0]
tls:
  classical: {group: X25519, cert: rsa2048}
  hybrid: {group: X25519MLKEM768, cert: rsa2048}
  fullpqc: {group: MLKEM768, cert: mldsa65}
mtu: [1500, 1400, 1280]
rtt: [0ms, 20ms, 50ms, 100ms]
loss: [0%, 0.1%, 0.5%, 1%, 2%] # in each direction
repeats: 2 # 360 conditions, twice; the paper ran them on two hosts
warmup: 100
requests: 1000
timeout: 5s
