#!/bin/bash
# Score the files in a list with a Slurm job array:
#   sbatch --array=0-99 apply.sbatch results/job files.txt scores [OPTION...]
# After failures or time-outs, submit the same line again: finished outputs are skipped.
#SBATCH --job-name=mvatool
#SBATCH --array=0-9
#SBATCH --cpus-per-task=1
#SBATCH --mem=1G
#SBATCH --time=1:00:00
#SBATCH --output=mvatool-%A_%a.log
set -eu
model=$1 list=$2 folder=$3
shift 3

# With `exec`, Slurm's SIGTERM reaches mvatool, which then removes its temporary files.
exec "${MVATOOL:-mvatool}" apply "$model" "@$list" -o "$folder/{parent}/{stem}.root" \
    --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --resume "$@"
