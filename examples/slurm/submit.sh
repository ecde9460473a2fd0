#!/usr/bin/env bash
# Submits a grid as a job array, and a job that merges the shards.
#
#   submit.sh GRID SHARDS [TASKS]
#
# Run it in a folder that every node shares, with pqlab on the PATH. TASKS, such
# as 3 or 2,7, submits only those shards again; each resumes where it stopped.
set -euo pipefail
usage="usage: submit.sh GRID SHARDS [TASKS]"
grid=${1:?$usage} shards=${2:?$usage}
here=$(dirname "$0")
name=$(basename "$grid")
out=results/${name%.*}

# A mistake in the grid should not wait in the queue.
pqlab sweep --grid "$grid" --shard "1/$shards" --dry-run

array=$(sbatch --parsable --array="${3:-1-$shards}" "$here/sweep.sbatch" "$grid" "$shards" "$out")
# If a task fails, the merge is cancelled, and does not wait for ever.
merge=$(sbatch --parsable --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes "$here/merge.sbatch" "$shards" "$out")
echo "job $array measures the shards, and job $merge merges them into $out"
