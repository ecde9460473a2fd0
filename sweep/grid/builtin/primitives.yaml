# The cost of each operation, beside connection time and time to first byte.
# The paper's Table 4.
stack: [openssl-3.4.1+oqs, openssl-3.5.0]
tls: [hybrid, fullpqc]
primitive: [none, group, cert] # group and cert run openssl speed, not requests
response: [page, none] # none connects and sends no request
exclude:
  - {primitive: [group, cert], response: none} # time each algorithm once
timings: 10
requests: 100
lanes: 1
