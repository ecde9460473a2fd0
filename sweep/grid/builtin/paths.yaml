# Which configurations survive a narrow path or a middlebox, and what rescues them.
# Many of these requests are meant to fail.
stack: openssl-3.5.0
tls: [classical, hybrid, fullpqc]
rtt: 20ms
mtu: [1500, 1400]
path_mtu: [same, 1280]
icmp: [on, off]
middlebox: [none, drop, reset]
clamp: [false, true]
mtu_probing: [false, true]
hrr: [false, true]
exclude:
  # The middlebox runs at 1400, because at 1500 OpenSSL's hybrid hello fits one segment.
  - {mtu: 1500, middlebox: [drop, reset]}
  - {mtu: 1400, middlebox: none}
  - {mtu: 1400, path_mtu: 1280}
  # Only a narrow path has ICMP to swallow.
  - {path_mtu: same, icmp: off}
  # A rescue is tried only on a broken path, and one at a time.
  - {icmp: on, clamp: true}
  - {icmp: on, mtu_probing: true}
  - {icmp: on, middlebox: none, hrr: true}
  - {clamp: true, mtu_probing: true}
  - {clamp: true, hrr: true}
  - {mtu_probing: true, hrr: true}
warmup: 0
requests: 3
timeout: 9s # MTU probing takes over 7 s where both directions need it
capture: all
