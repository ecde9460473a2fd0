# Requests a second, p99 and CPU use, with 1 to 200 workers.
# The paper's Figures 3 and 4. s_server serves one connection at a time, so
# this measures its queue; "stack: nginx" gives a server that overlaps them.
stack: [openssl-3.4.1+oqs, openssl-3.5.0]
tls: [classical, hybrid, fullpqc]
workers: [1, 10, 50, 100, 200]
warmup: 100
requests: 1000
batch: 1000 # one unbroken load
lanes: 1
