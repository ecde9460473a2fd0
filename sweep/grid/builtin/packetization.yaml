# Segments, and bytes by message, of five handshakes at three MTUs.
# The paper's Table 6 and Figure 2, which are for 3.5.0. A client with
# oqs-provider loaded sends a longer hello.
stack: [openssl-3.5.0, openssl-3.4.1+oqs]
tls:
  classical: {group: X25519, cert: rsa2048}
  hybrid: {group: X25519MLKEM768, cert: rsa2048}
  mlkem-rsa: {group: MLKEM768, cert: rsa2048}
  x25519-mldsa: {group: X25519, cert: mldsa65}
  fullpqc: {group: MLKEM768, cert: mldsa65}
mtu: [1500, 1400, 1280]
response: none # the handshake, with no request
warmup: 1
requests: 5
capture: all
