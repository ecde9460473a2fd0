#!/usr/bin/env bash
# Fuzzes the parsers of capture files, TCP, QUIC, TLS, tunnels and compressed chains in turn.
#
#   scripts/fuzz.sh [DURATION]    for each target; the default is 10m
#
# PARALLEL sets the number of workers. An input that fails is saved under the
# package's testdata/fuzz, where `go test` runs it from then on.
set -euo pipefail
cd "$(dirname "$0")/.."

# A runaway allocation then fails the run, rather than the machine. macOS has no such limit.
ulimit -d $((2 << 20)) 2>/dev/null || true

failed=0
for target in capture:FuzzFile capture:FuzzTCP capture/internal/quic:FuzzQUIC capture/internal/tlsrecord:FuzzTLS \
	capture/internal/wire:FuzzWire capture/internal/tlsmsg:FuzzCompressedChain; do
	echo "== ${target#*:}"
	go test "./${target%:*}" -run '^$' -fuzz "^${target#*:}\$" -fuzztime "${1:-10m}" -fuzzminimizetime 200x \
		${PARALLEL:+-parallel "$PARALLEL"} || failed=1
done
exit $failed
