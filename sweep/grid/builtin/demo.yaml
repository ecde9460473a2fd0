# A first look: what post-quantum keys and certificates cost a visitor on a 4G network.
stack: openssl-3.5.0
tls:
  classical: {group: X25519, chain: [rsa2048, rsa2048, rsa2048]}
  pq-key-exchange: {group: X25519MLKEM768, chain: [rsa2048, rsa2048, rsa2048]}
  pq-certificates: {group: X25519MLKEM768, chain: [mldsa65, mldsa65, mldsa65]}
network: mobile-4g
warmup: 5
requests: 30
batch: 6
