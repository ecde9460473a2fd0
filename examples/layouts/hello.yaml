# The paper's method against pqlab's, on the builtin link: requests that follow each other
# closely or are isolated, and the longer hello of a client with oqs-provider loaded.
stack: [openssl-3.5.0, openssl-3.5.0+oqs]
tls: [classical, fullpqc]
link: builtin
isolate: [true, false]
client: persistent
rtt: [0ms, 20ms, 50ms, 100ms]
loss: 2%
warmup: 20
requests: 2500
