#!/usr/bin/env bash
# One shard, which goes on where it was whenever Slurm runs it again.
#SBATCH --job-name=tlafuzz-shard
#SBATCH --requeue
#SBATCH --open-mode=append
night=$1
shift

# Slurm's SIGTERM reaches tlafuzz too. This shell only has to wait while that saves its work.
trap : TERM
tlafuzz fuzz "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --out "$night/shard-$SLURM_ARRAY_TASK_ID" --resume
status=$?

# Slurm requeues after a preemption or a node's failure, but not after a kill such as that for lack of memory.
if ((status > 128 && ${SLURM_RESTART_COUNT:-0} < 3)); then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
# Findings are the merge's to report.
exit $((status == 1 ? 0 : status))
