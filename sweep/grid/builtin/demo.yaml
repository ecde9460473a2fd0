# A first look: three configurations on a clean path and on a lossy one.
# It has too few requests to defend a p99; raise requests for that.
stack: openssl-3.5.0
tls: [classical, hybrid, fullpqc]
rtt: 20ms
loss: [0%, 3%] # in each direction
warmup: 2
requests: 80
batch: 20
