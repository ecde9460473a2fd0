# curl as the client, over HTTP/3:
#   sudo pqlab sweep --grid examples/curl/curl-http3.yaml
# `curl --version` must name HTTP3, and OpenSSL 3.5 or later, as Debian 13's does.
transport: quic
tls: [classical, hybrid]
client_command:
  - curl
  - --disable # ignore ~/.curlrc
  - --http3-only # --http3 alone falls back to TCP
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
