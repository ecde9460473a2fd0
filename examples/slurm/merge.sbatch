#!/usr/bin/env bash
# Joins the shards once the array has finished: merge.sbatch SHARDS OUT
# It measures nothing, so it needs neither root nor a node to itself.
#SBATCH --job-name=pqlab-merge
#SBATCH --output=pqlab-merge-%j.log
#SBATCH --time=00:30:00
set -euo pipefail
shards=$1 out=$2

pqlab archive merge --out "$out" "$out"-shard-*-of-"$shards"
pqlab archive verify "$out"
