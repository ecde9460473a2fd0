#!/usr/bin/env bash
# Runs the links' conformance test and a small sweep in a guest kernel that has netem,
# and last a sweep under which the guest's clock is stepped.
set -euo pipefail
cd "$(dirname "$0")/.."

OUT=$(mktemp -d)
trap 'rm -rf "$OUT"' EXIT
export OUT PQLAB_REQUIRE_NETEM=1 PQLAB_HOME=${PQLAB_HOME:-$HOME/.local/share/pqlab}
CGO_ENABLED=0 go test -c -o "$OUT" ./lab ./sweep
# shellcheck disable=SC2016 # the guest expands its own $OUT
scripts/netem-vm.sh bash -ec '
	"$OUT/lab.test" -test.v -test.run Conformance
	CI=true "$OUT/sweep.test" -test.v -test.run Netem
	CI=true PQLAB_GUEST_CLOCK=1 "$OUT/sweep.test" -test.v -test.run GuestClock'
