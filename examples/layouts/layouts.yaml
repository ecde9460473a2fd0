# Loss between the hosts (routed) beside loss on each sender (direct), on netem.
stack: openssl-3.5.0
tls: [classical, fullpqc]
link: netem
layout: [routed, direct]
client: persistent
rtt: 50ms
loss: 2%
warmup: 20
requests: 1000
lanes: 1
