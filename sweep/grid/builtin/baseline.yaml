# Time to first byte on a clean path, by stack and configuration.
# The paper's Tables 2, 3 and 5. From classical to mlkem-rsa only the key
# exchange changes, and from mlkem-rsa to fullpqc only the certificate.
stack: [openssl-3.4.1+oqs, openssl-3.5.0]
tls:
  classical: {group: X25519, cert: rsa2048}
  hybrid: {group: X25519MLKEM768, cert: rsa2048}
  mlkem-rsa: {group: MLKEM768, cert: rsa2048}
  fullpqc: {group: MLKEM768, cert: mldsa65}
rtt: 0ms
requests: 200 # the paper took 20
# repeats: 2 # shows how far two runs of one configuration differ, as in Table 3
