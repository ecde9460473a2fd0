# curl as the client:
#   sudo pqlab sweep --grid examples/curl/curl.yaml
# Add hybrid to tls if `curl --version` names OpenSSL 3.5 or later.
tls: classical
client_command:
  - curl
  - --disable # ignore ~/.curlrc
  - --silent
  - --show-error
  - --fail
  - --cacert
  - "{root}"
  - --curves
  - "{group}"
  - --connect-to
  - "::{host}"
  - "https://{name}:{port}/"
rtt: 50ms
requests: 20
warmup: 1
expect: {failures: 0}
