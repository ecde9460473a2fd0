# Timeouts in both layouts, at a loss high enough to count them. At this MTU a hybrid hello takes two segments.
stack: openssl-3.5.0
tls: [classical, hybrid]
link: netem
layout: [routed, direct]
isolate: false
client: persistent
mtu: 1280
rtt: 20ms
loss: 10%
warmup: 20
requests: 800
lanes: 1
remeasure: 0
