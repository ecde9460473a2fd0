# Your own nginx configuration as the server; see docs/site.md.
#   sudo pqlab sweep --grid examples/nginx/nginx.yaml
# This stack's nginx comes first on PATH. To test another, give its full path.
stack: nginx
server_command: [nginx, -e, stderr, -p, "{dir}", -c, "{render:nginx.conf}"]
tls:
  classical: {group: X25519, cert: rsa2048}
  hybrid: {group: X25519MLKEM768, cert: rsa2048}
  # With your own certificates:
  # mine: {group: X25519MLKEM768, files: {chain: fullchain.pem, key: privkey.pem, root: root.pem}}
rtt: 50ms
requests: 20
warmup: 1
expect: {failures: 0, round_trips: 3}
