# What post-quantum TLS costs over TCP and over QUIC, and which has the shorter tail.
# The paper's three configurations, and an ML-DSA leaf sent with its intermediate.
stack: openssl-3.5.0
client: persistent
transport: [tcp, quic]
tls:
  classical: {group: X25519, cert: rsa2048}
  hybrid: {group: X25519MLKEM768, cert: rsa2048}
  fullpqc: {group: MLKEM768, cert: mldsa65}
  mldsa65-chain: {group: X25519MLKEM768, chain: [mldsa65, mldsa65, mldsa65]}
rtt: [20ms, 100ms]
loss: [0%, 0.5%, 2%] # in each direction
response: 1kB # the servers' own pages differ in size
requests: 1000
