#!/usr/bin/env bash
# Runs the built-in demo grid on the best stack that this machine can get.
set -euo pipefail
cd "$(dirname "$0")/.."

stack=openssl-3.5.0
if bin/pqlab stack install $stack; then
	echo "The demo runs on OpenSSL 3.5.0."
else
	stack=go
	echo "The demo runs on the embedded Go stack, which has no full PQC."
fi

as_root=()
[[ $EUID -eq 0 ]] || as_root=(sudo)
# A folder for each run, so that the demo measures anew and overwrites nothing.
out=results/demo-$(date +%Y%m%d-%H%M%S)
"${as_root[@]}" bin/pqlab sweep --grid demo.yaml --stack $stack --out "$out"

echo
echo "Next, a slice of the paper's grid:"
echo "  sudo bin/pqlab sweep --grid paper.yaml --stack $stack --only rtt=50ms --only mtu=1500 --out results/paper-slice"
