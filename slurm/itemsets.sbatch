#!/bin/sh
#SBATCH --job-name=mpimine-itemsets
#SBATCH --ntasks=19
#SBATCH --time=30
# From a shell in which mpimine's environment is active:
#   sbatch [--ntasks=N] slurm/itemsets.sbatch baskets.csv --min-support 0.01 -o result.h5
# To launch with srun: export MPIMINE_LAUNCHER='srun --mpi=pmi2 --kill-on-bad-exit=1' (pmix for Open MPI).
exec ${MPIMINE_LAUNCHER:-mpirun} -n "$SLURM_NTASKS" python -m mpimine.itemsets "$@"
