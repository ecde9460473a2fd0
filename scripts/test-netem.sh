#!/usr/bin/env bash
# Runs the links' conformance test and a small sweep in a guest kernel that has netem,
# and last a sweep under which the guest's clock is stepped.
set -euo pipefail
cd "$(dirname "$0")/.."

OUT=$(mktemp -d)
trap 'rm -rf "$OUT"' EXIT
export OUT PQLAB_REQUIRE_NETEM=1 PQLAB_HOME=${PQLAB_HOME:-$HOME/.local/share/pqlab}
CGO_ENABLED=0 go test -c -o "$OUT" ./lab ./sweep

# Emulation takes one core for each guest, so two share the work.
# shellcheck disable=SC2016 # a guest expands its own $OUT
scripts/netem-vm.sh bash -ec '
	"$OUT/lab.test" -test.v -test.run Conformance
	CI=true PQLAB_GUEST_CLOCK=1 "$OUT/sweep.test" -test.v -test.run GuestClock' >"$OUT/first.log" 2>&1 &
status=0
scripts/netem-vm.sh env CI=true "$OUT/sweep.test" -test.v -test.run Netem || status=$?
wait $! || status=$?
cat "$OUT/first.log"
exit $status
