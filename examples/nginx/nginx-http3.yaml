# Your own nginx configuration as the server, over HTTP/3; see docs/site.md.
#   sudo pqlab sweep --grid examples/nginx/nginx-http3.yaml
# `nginx -V` must name http_v3_module, and OpenSSL 3.5 or later, as Debian 13's does. The nginx stack's does not.
transport: quic
stack: openssl-3.5.0 # for the client and the certificates
server_command: [nginx, -e, stderr, -p, "{dir}", -c, "{render:nginx-http3.conf}"]
tls:
  classical: {group: X25519, cert: rsa2048}
  hybrid: {group: X25519MLKEM768, cert: rsa2048}
  # With your own certificates:
  # mine: {group: X25519MLKEM768, files: {chain: fullchain.pem, key: privkey.pem, root: root.pem}}
rtt: 50ms
requests: 20
warmup: 1
expect: {failures: 0, round_trips: 2}
