#!/usr/bin/env bash
# Times `pqlab pcap --format csv` beside TShark and tcptrace, and fails if a target is missed.
#
#   scripts/bench-pcap.sh [SEED.pcapng]
#
# Without a seed it records one with `pqlab sweep`, which needs root and OpenSSL 3.5.0.
# HANDSHAKES (10000) sets the size and RUNS (5) the runs of which the fastest counts.
# The files take about 1 GB under TMPDIR.
set -euo pipefail
export LC_ALL=C
seed=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
handshakes=${HANDSHAKES:-10000} runs=${RUNS:-5}

for tool in tshark tcptrace /usr/bin/time; do
	command -v $tool >/dev/null || { echo "$tool is missing: apt-get install tshark tcptrace time" >&2; exit 2; }
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CGO_ENABLED=0 go build -o "$work" ./cmd/pqlab ./scripts/replicate

if [[ -z $seed ]]; then
	as_root=()
	[[ $EUID -eq 0 ]] || as_root=(sudo)
	printf '%s\n' 'stack: openssl-3.5.0' 'tls: hybrid' 'rtt: 20ms' 'loss: 2%' 'warmup: 1' 'requests: 50' 'capture: all' >"$work/seed.yaml"
	"$work/pqlab" stack install openssl-3.5.0 >&2
	"${as_root[@]}" "$work/pqlab" sweep --grid "$work/seed.yaml" --out "$work/seed" >&2
	seed=$(echo "$work"/seed/profiles/*/0000.client.pcapng)
fi

# measure LABEL RUNS COMMAND... prints a row, and sets seconds (the least) and mib (the most).
measure() {
	local label=$1 count=$2 run began cpu
	shift 2
	for ((run = 0; run < count; run++)); do
		began=$EPOCHREALTIME
		/usr/bin/time -o "$work/usage" -f '%U %S %M' "$@" >"$work/output" 2>"$work/errors" || { cat "$work/errors" >&2; exit 1; }
		echo "$began $EPOCHREALTIME $(<"$work/usage")"
	done >"$work/runs"
	read -r seconds cpu mib < <(awk '
		NR == 1 || $2 - $1 < wall { wall = $2 - $1; cpu = $3 + $4 }
		$5 > peak { peak = $5 }
		END { print wall, cpu, peak / 1024 }' "$work/runs")
	printf '| %-44s | %8.3f | %7.2f | %8.1f |\n' "$label" "$seconds" "$cpu" "$mib"
}

# analyse LABEL CONNECTIONS [FLAG] makes a capture, and measures pqlab on it.
analyse() {
	"$work/replicate" -connections "$2" "${@:3}" "$seed" >"$work/large.pcap"
	measure "pqlab, $2 $1" "$runs" "$work/pqlab" pcap --format csv "$work/large.pcap"
	[[ $(grep -c X25519MLKEM768 "$work/output") -eq $2 ]] || { echo "pqlab did not report $2 hybrid handshakes" >&2; exit 1; }
}

missed=0
# target NAME VALUE CONDITION
target() {
	awk -v name="$1" -v goal="$3" "BEGIN { met = $2 $3; printf \"%-52s %6.1f  (%s) %s\n\", name, $2, goal, met ? \"met\" : \"MISSED\"; exit !met }" || missed=1
}

printf '| %-44s | %8s | %7s | %8s |\n| --- | ---: | ---: | ---: |\n' Run 'Wall (s)' 'CPU (s)' 'Peak MiB'
analyse handshakes "$handshakes"
base=$seconds base_mib=$mib
measure "tcptrace, $handshakes handshakes" "$runs" tcptrace -n -l --csv "$work/large.pcap"
tcptrace=$seconds
measure "TShark, $handshakes handshakes" 1 tshark -n -r "$work/large.pcap" -T fields -e tcp.stream -e tcp.len \
	-e tcp.analysis.retransmission -e tls.handshake.type -e tls.handshake.extensions_key_share_group
tshark=$seconds packets=$(wc -l <"$work/output")
analyse handshakes $((10 * handshakes))
large=$seconds large_mib=$mib
analyse 'that never close' "$handshakes" -never-close
analyse 'that never close' $((10 * handshakes)) -never-close
open_mib=$mib

# analyse_quic LABEL CONNECTIONS [FLAG...] measures pqlab on the QUIC capture.
analyse_quic() {
	measure "pqlab, $2 $1" "$runs" "$work/pqlab" pcap --format csv "${@:3}" "$work/large.pcap"
	[[ $(grep -c X25519MLKEM768 "$work/output") -eq $2 ]] || { echo "pqlab did not report $2 hybrid handshakes" >&2; exit 1; }
}
"$work/replicate" -connections "$handshakes" -quic "$work/keys" >"$work/large.pcap"
analyse_quic 'QUIC handshakes' "$handshakes"
quic=$seconds quic_mib=$mib
analyse_quic 'QUIC handshakes with keys' "$handshakes" --keylog "$work/keys"
keyed_mib=$mib
measure "TShark, $handshakes QUIC handshakes" 1 tshark -n -r "$work/large.pcap" -T fields -e quic.connection.number -e udp.length \
	-e tls.handshake.type -e tls.handshake.extensions_key_share_group
quic_tshark=$seconds
"$work/replicate" -connections $((10 * handshakes)) -quic "$work/keys" >"$work/large.pcap"
analyse_quic 'QUIC handshakes' $((10 * handshakes))
large_quic_mib=$mib

echo
echo "$handshakes handshakes are $packets packets."
target 'Times as fast as TShark' "$tshark / $base" '>= 20'
target 'Times as fast as tcptrace' "$tcptrace / $base" '>= 2'
target 'Peak MiB' "$base_mib" '< 64'
target 'Time at ten times the size, as a multiple' "$large / $base" '<= 12'
target 'Peak MiB at ten times the size' "$large_mib" '< 64'
target 'Peak MiB at ten times the size, never closing' "$open_mib" '< 128'
target 'QUIC: times as fast as TShark' "$quic_tshark / $quic" '>= 10'
target 'QUIC: peak MiB' "$quic_mib" '< 128'
target 'QUIC: peak MiB with keys' "$keyed_mib" '< 128'
target 'QUIC: peak MiB at ten times the size' "$large_quic_mib" '< 160'
exit $missed
