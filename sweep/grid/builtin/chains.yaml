# Which certificate chains outgrow the initial window and cost a round trip.
# The blog's parts 3 and 4, extended. A chain is leaf first, and its root is
# not sent. After classical, only the certificates differ.
stack: openssl-3.5.0
tls:
  classical: {group: X25519, cert: ecdsa-p256}
  ecdsa: {group: X25519MLKEM768, cert: ecdsa-p256}
  rsa: {group: X25519MLKEM768, cert: rsa2048}
  mldsa44: {group: X25519MLKEM768, cert: mldsa44}
  mldsa65: {group: X25519MLKEM768, cert: mldsa65}
  mldsa87: {group: X25519MLKEM768, cert: mldsa87}
  ecdsa-chain: {group: X25519MLKEM768, chain: [ecdsa-p256, ecdsa-p256, ecdsa-p256]}
  rsa-chain: {group: X25519MLKEM768, chain: [rsa2048, rsa2048, rsa2048]}
  mldsa65-chain: {group: X25519MLKEM768, chain: [mldsa65, mldsa65, mldsa65]}
  # TLS cannot use an SLH-DSA key, but a leaf can carry an SLH-DSA signature.
  slhdsa-issuer: {group: X25519MLKEM768, chain: [mldsa65, slhdsa-sha2-128f]}
rtt: [1ms, 70ms, 148ms]
initcwnd: [10, 20]
warmup: 2
requests: 30
