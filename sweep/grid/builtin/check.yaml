# Each step of a post-quantum roll-out, with your own chain; `pqlab check` runs it.
# Print it, edit it, and run `sudo pqlab check --grid FILE`.
stack: openssl-3.5.0
x-chain: &yours {chain: fullchain.pem}
x-hybrid: &hybrid {files: *yours, group: X25519MLKEM768, accept: [X25519MLKEM768, X25519, P-256, P-384]}
tls: # The first step is the one that the others are set against.
  today: {files: *yours, group: X25519, accept: [X25519, P-256, P-384], reissue: same}
  hybrid: {<<: *hybrid, reissue: same}
  mldsa44-leaf: {<<: *hybrid, reissue: [mldsa44, same]}
  mldsa44: {<<: *hybrid, reissue: mldsa44}
  mldsa65: {<<: *hybrid, reissue: mldsa65}
  cnsa2: {files: *yours, group: MLKEM1024, reissue: mldsa87}
  merkle: {<<: *hybrid, reissue: merkle}
  # composite: {<<: *hybrid, reissue: mldsa65-p256}
  # fn-dsa: {<<: *hybrid, reissue: falcon512}
transport: [tcp, quic] # With a server_command, keep only what it listens on.
cases:
  # The first case gives each step's flight, round trips and room.
  - {rtt: 50ms}
  - {network: [cable, mobile-4g, mobile-3g, satellite], timeout: 10s}
  # Broken paths. At an MTU of 1400 the hybrid hello spans two segments, as a browser's always does.
  - {rtt: 20ms, path_mtu: 1400, icmp: off, requests: 1, timeout: 2s}
  - {rtt: 20ms, mtu: 1400, middlebox: drop, requests: 1, timeout: 2s}
  # Remedies for a round trip, cheapest first.
  - {rtt: 50ms, transport: tcp, initcwnd: [15, 20, 30, 40]}
  - {rtt: 50ms, session: resumed, client: persistent}
  # Clients. Those that are not installed are named and passed over.
  - {transport: tcp, tls_version: 1.2, requests: 1}
  - {transport: tcp, client_command: [curl, chromium, firefox, node, python, java, go, old-openssl], requests: 1, timeout: 40s}
  - {transport: quic, client_command: [curl, chromium], requests: 1, timeout: 15s}
cliff: true
remeasure: 1
requests: 3
warmup: 0
