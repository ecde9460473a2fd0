# Fresh, resumed, 0-RTT and kept-alive connections, and a mix.
# The blog's part 2, extended. Each request's session is read off the wire.
stack: nginx
client: persistent
tls:
  classical: {group: X25519, cert: ecdsa-p256}
  hybrid: {group: X25519MLKEM768, cert: ecdsa-p256}
  fullpqc: {group: MLKEM768, cert: mldsa65}
session: [fresh, resumed, 0rtt, kept-alive, 80% resumed]
response: 100B
rtt: [1ms, 70ms]
warmup: 2
requests: 50
