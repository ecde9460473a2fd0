# Headless Chromium as the client:
#   sudo pqlab sweep --grid examples/chromium/chromium.yaml
# Chromium chooses what it offers, and the server accepts only the profile's group.
# As root with no sudo, as in a container, add --no-sandbox.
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
  - "--user-data-dir={dir}"
  - "--host-resolver-rules=MAP {name} {host}, MAP * ~NOTFOUND"
  - --ignore-certificate-errors # Chromium takes no root from its command line
  - "--ssl-key-log-file={keylog}"
  - --dump-dom
  - "https://{name}:{port}/"
rtt: 50ms
requests: 5
warmup: 0
timeout: 60s
lanes: 1 # a browser's start takes more than a core
expect: {failures: 0, group: X25519MLKEM768}
