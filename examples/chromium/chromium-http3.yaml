# Headless Chromium as the client, over HTTP/3:
#   sudo pqlab sweep --grid examples/chromium/chromium-http3.yaml
# Chromium chooses what it offers, and the server accepts only the profile's group.
# Chromium 156 offers no ML-DSA over QUIC.
# As root with no sudo, as in a container, add --no-sandbox.
transport: quic
tls: hybrid
client_command:
  - chromium
  - --headless
  - --disable-gpu
  - --no-first-run
  - --disable-background-networking
  - --disable-component-update
  - --disable-sync
  - --no-proxy-server
  - --enable-quic
  - "--origin-to-force-quic-on={name}:{port}"
  - "--user-data-dir={dir}"
  - "--host-resolver-rules=MAP {name} {host}, MAP * ~NOTFOUND"
  - "--ignore-certificate-errors-spki-list={spki}" # over QUIC, --ignore-certificate-errors does nothing
  - "--ssl-key-log-file={keylog}"
  - --dump-dom
  - "https://{name}:{port}/"
rtt: 50ms
requests: 5
warmup: 0
timeout: 60s
lanes: 1 # a browser's start takes more than a core
expect: {failures: 0, group: X25519MLKEM768}
