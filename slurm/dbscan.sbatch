#!/bin/sh
#SBATCH --job-name=mpimine-dbscan
#SBATCH --ntasks=19
#SBATCH --time=30
# From a shell in which mpimine's environment is active:
#   sbatch [--ntasks=N] slurm/dbscan.sbatch points.csv --eps 0.3 -o result.h5
# To launch with srun: export MPIMINE_LAUNCHER='srun --mpi=pmi2 --kill-on-bad-exit=1' (pmix for Open MPI).
exec ${MPIMINE_LAUNCHER:-mpirun} -n "$SLURM_NTASKS" python -m mpimine.dbscan "$@"
