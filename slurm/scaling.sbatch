#!/bin/sh
#SBATCH --job-name=mpimine-scaling
#SBATCH --time=120
# From a shell in which mpimine's environment is active:
#   sbatch --ntasks=16 slurm/scaling.sbatch dbscan -o sweep
# Or size it by --nodes and --ntasks-per-node, which an --ntasks in this file would outrank.
# Unless --ranks is given, it times 1, 2, 4, ... times the --baseline, and all of the job's ranks.
# Add --hint=nomultithread before the script, so that no two ranks share a core's hyperthreads.
# Submit it again to go on with a sweep that was cut off.

# SLURM_NTASKS isn't always set. The tasks of each node are, as in 32(x3),16.
tasks=${SLURM_NTASKS:-$(($(echo "$SLURM_TASKS_PER_NODE" | sed 's/(x/*(/g; s/,/+/g')))}
ranks=$tasks
power=1
previous=
for word; do
    case "$previous $word" in
        *" --") break ;;
        "--baseline "* | *" --baseline="*) power=${word#--baseline=} ;;
    esac
    previous=$word
done
while [ "$power" -gt 0 ] && [ "$power" -lt "$tasks" ]; do
    ranks="$ranks $power"
    power=$((2 * power))
done
# From SLURM 22.05 on, srun may not inherit --cpus-per-task.
[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"
export TMPDIR="${SLURM_TMPDIR:-${TMPDIR:-/tmp}}"
exec python -m mpimine.scaling --ranks $ranks --launcher="${MPIMINE_LAUNCHER:-mpirun}" "$@"
