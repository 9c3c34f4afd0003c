#!/bin/sh
#SBATCH --job-name=mpimine-scaling
#SBATCH --ntasks=16
#SBATCH --time=120
# From a shell in which mpimine's environment is active. Submit it again to go on with a sweep that was cut off:
#   sbatch [--ntasks=N] slurm/scaling.sbatch dbscan -o sweep
# Unless --ranks is given, it times 1, 2, 4, ... ranks, up to all of the job's.
ranks=$SLURM_NTASKS
power=1
while [ "$power" -lt "$SLURM_NTASKS" ]; do
    ranks="$ranks $power"
    power=$((2 * power))
done
exec python -m mpimine.scaling --ranks $ranks --launcher="${MPIMINE_LAUNCHER:-mpirun}" "$@"
