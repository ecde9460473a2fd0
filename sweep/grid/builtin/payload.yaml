# Fixed responses from 100 B to 1 MB.
# The blog's parts 2 and 3.
stack: nginx
client: persistent
tls:
  classical: {group: X25519, cert: ecdsa-p256}
  hybrid: {group: X25519MLKEM768, cert: ecdsa-p256}
response: [100B, 1kB, 10kB, 100kB, 1MB]
session: [fresh, kept-alive] # with a handshake, and without
rtt: 1ms
warmup: 5
requests: 100
