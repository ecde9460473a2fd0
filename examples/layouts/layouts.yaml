# The paper's method against pqlab's, on netem: loss on each sender (direct) or between the
# hosts (routed), and requests that follow each other closely or are isolated.
stack: openssl-3.5.0
tls: classical
link: netem
layout: [routed, direct]
isolate: [true, false]
client: persistent
rtt: [0ms, 20ms, 50ms, 100ms]
loss: 2%
warmup: 20
requests: 600
lanes: 1
remeasure: 0
