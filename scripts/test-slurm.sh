#!/usr/bin/env bash
# Runs examples/slurm on a one-node Slurm of its own, and checks the merged archive.
# Needs root, iproute2, and Debian's slurmctld, slurmd, slurm-client and munge.
# PQLAB names a binary to test; otherwise one is built.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)

fail() {
	echo "test-slurm: $*" >&2
	exit 1
}

if [[ ${1:-} != --inside ]]; then
	((EUID == 0)) || fail "namespaces and slurmd need root; use sudo"
	for tool in munged mungekey slurmctld slurmd sbatch ip unshare; do
		command -v "$tool" >/dev/null || fail "no $tool; apt-get install slurmctld slurmd slurm-client munge iproute2"
	done
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	chmod 755 "$work" # munged insists that everyone can reach its socket
	mkdir "$work"/{bin,state,spool}
	if [[ -n ${PQLAB:-} ]]; then
		cp "$PQLAB" "$work/bin/pqlab"
	else
		CGO_ENABLED=0 go -C "$repo" build -o "$work/bin/pqlab" ./cmd/pqlab
	fi
	unshare --net --uts "$repo/scripts/test-slurm.sh" --inside "$work"
	exit
fi

cd "$2"
# Settings meant for a real cluster must not steer this one.
unset "${!SLURM_@}" "${!SBATCH_@}" "${!SQUEUE_@}" "${!SCANCEL_@}"
export SLURM_CONF=$PWD/slurm.conf PATH=$PWD/bin:$PATH
hostname localhost
ip link set lo up
# Slurm resolves with AI_ADDRCONFIG, for which 127.0.0.1 alone does not count as having IPv4.
ip address add 127.0.0.2/8 dev lo

# await SECONDS COMMAND... tries a command until it succeeds.
await() {
	local end=$((SECONDS + $1))
	until "${@:2}"; do
		((SECONDS < end)) || return 1
		sleep 0.5
	done
}
node_is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
queue_is_empty() {
	local jobs
	jobs=$(squeue --noheader) && [[ -z $jobs ]]
}

daemons=() # the last started comes first
start() {
	"$@" >"$1.log" 2>&1 &
	daemons=("$!" "${daemons[@]}")
}
finish() {
	local status=$?
	set +e
	if ((status != 0)); then
		tail -n 25 ./*.log >&2
		[[ -z ${submitted:-} ]] || { scancel --partition=lab && await 40 queue_is_empty; }
	fi
	for pid in "${daemons[@]}"; do
		kill "$pid" 2>/dev/null && wait "$pid"
	done
	exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

cat >slurm.conf <<CONF
ClusterName=pqlab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=1
PartitionName=lab Nodes=localhost Default=YES State=UP
CONF
cat >tiny.yaml <<GRID
stack: go
tls: [classical, hybrid]
rtt: [2ms, 5ms, 10ms, 20ms]
warmup: 0
requests: 4
GRID

mungekey --create --keyfile="$PWD/munge.key"
start munged --foreground --socket="$PWD/munge.socket" --key-file="$PWD/munge.key" \
	--pid-file="$PWD/munged.pid" --seed-file="$PWD/munged.seed"
await 10 test -S munge.socket || fail "munged did not start"
start slurmctld -D
start slurmd -D
await 20 node_is_idle || fail "the node did not come up"
sinfo --version

submitted=yes
"$repo/examples/slurm/submit.sh" tiny.yaml 3
await 180 queue_is_empty || fail "the jobs did not finish"
[[ $(squeue --noheader --array --states=completed | wc -l) == 4 ]] || fail "not all of three shards and the merge succeeded"
grep -h '^shard ' pqlab-sweep-*.log
cat pqlab-merge-*.log
verdict=$(pqlab archive verify results/tiny)
grep -qx 'complete: 8 of 8 profiles, 32 of 32 requests' <<<"$verdict" || fail "the merged archive is not complete: $verdict"
echo "test-slurm: passed"
