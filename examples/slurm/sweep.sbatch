#!/usr/bin/env bash
# One task of the array that submit.sh submits: sweep.sbatch GRID SHARDS OUT
#SBATCH --job-name=pqlab-sweep
#SBATCH --output=pqlab-sweep-%A-%a.log
#SBATCH --nodes=1
# Another job on the node would show up in the latencies.
#SBATCH --exclusive
# Allow what --dry-run estimates, with room to spare. A task that runs out keeps its finished batches.
#SBATCH --time=04:00:00
set -euo pipefail
grid=$1 shards=$2 out=$3

# Labs need root, and sudo drops Slurm's variables unless it is told to keep them.
as_root=()
if ((EUID != 0)); then
	as_root=(sudo --non-interactive "--preserve-env=SLURM_ARRAY_TASK_ID,SLURM_ARRAY_TASK_MIN")
fi

# With auto/N a task's ID is its shard, even when it is submitted again alone.
exec "${as_root[@]}" "$(command -v pqlab)" sweep --grid "$grid" --shard "auto/$shards" --strict \
	--out "$out-shard-$SLURM_ARRAY_TASK_ID-of-$shards"
