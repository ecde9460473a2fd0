#!/usr/bin/env bash
# Runs the built-in demo grid on the best stack that this machine can get.
set -euo pipefail
cd "$(dirname "$0")/.."

stack=openssl-3.5.0
if ! bin/pqlab stack install $stack >&2; then
	stack=go
	echo "Without OpenSSL 3.5.0 the demo runs on Go's own TLS, which has no ML-DSA."
fi

as_root=()
[[ $EUID -eq 0 ]] || as_root=(sudo)
# A folder for each run, so that the demo measures anew and overwrites nothing.
out=results/demo-$(date +%Y%m%d-%H%M%S)
"${as_root[@]}" bin/pqlab sweep --grid demo.yaml --stack $stack --out "$out"

echo
echo "Next, see what each step would cost your own site, given the certificates that it sends:"
echo "  sudo bin/pqlab check fullchain.pem"
