#!/bin/bash
# A sweep as a plain job array, with no dask scheduler:
#   array=$(sbatch --parsable sweep.sbatch ga-sweep.toml)
#   sbatch --dependency="afterany:$array" --wrap "cismo run ga-sweep.toml"
# The last call finishes what the array left, and writes summary.tsv.
#SBATCH --array=1-4
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=00:30:00
exec cismo run "$1" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --threads "$SLURM_CPUS_PER_TASK"
