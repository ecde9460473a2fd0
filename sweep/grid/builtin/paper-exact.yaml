# The paper's impairment grid, by the paper's own method.
# It needs a kernel with netem.
stack: [openssl-3.4.1+oqs, openssl-3.5.0]
tls:
  classical: {group: X25519, cert: rsa2048}
  hybrid: {group: X25519MLKEM768, cert: rsa2048}
  fullpqc: {group: MLKEM768, cert: mldsa65}
mtu: [1500, 1400, 1280]
rtt: [0ms, 20ms, 50ms, 100ms]
loss: [0%, 0.1%, 0.5%, 1%, 2%] # in each direction
repeats: 2 # 360 conditions, twice; the paper ran them on two hosts
warmup: 100
requests: 1000
timeout: 5s

link: netem
layout: direct # one veth pair, with netem on each sender
isolate: false # requests run back to back
verify: false # the default CA bundle is loaded, and verification is not enforced
paired: false # each configuration meets losses of its own
lanes: 1
batch: 1000 # each profile in one piece
remeasure: 0 # the paper measured each profile once
