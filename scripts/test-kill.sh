#!/usr/bin/env bash
# Kills a sweep at random moments, and checks that nothing finished is lost and
# nothing is left behind. Needs root and the stack openssl-3.5.0; see docs/trust.md.
set -euo pipefail
cd "$(dirname "$0")/.."

kills=${1:-100} seed=${2:-1}
if [[ $# -gt 2 || ! $kills =~ ^[1-9][0-9]*$ || ! $seed =~ ^[0-9]+$ ]]; then
	echo "usage: $0 [KILLS [SEED]]" >&2
	exit 2
fi
as_root=()
[[ $EUID -eq 0 ]] || as_root=(-exec 'sudo --preserve-env=CI,PQLAB_HOME')
# With CI set, a missing stack fails the test in place of skipping it.
CI=true CGO_ENABLED=0 go test "${as_root[@]}" ./cmd/pqlab -count=1 -v -timeout 0 -run '^TestAKilledSweep' \
	-args -kills "$kills" -kill-seed "$seed" -kill-namespaces
