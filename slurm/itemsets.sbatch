#!/bin/sh
#SBATCH --job-name=mpimine-itemsets
#SBATCH --time=30
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
# From a shell in which mpimine's environment is active:
#   sbatch --ntasks=19 slurm/itemsets.sbatch baskets.csv --min-support 0.01 -o result.h5
# Or size it by --nodes and --ntasks-per-node, which an --ntasks in this file would outrank.
# For srun: export MPIMINE_LAUNCHER='srun --mpi=pmi2 --kill-on-bad-exit=1' (pmix for Open MPI).
[ -n "$SLURM_NTASKS$SLURM_NTASKS_PER_NODE" ] || echo "No --ntasks was given: one rank a node" >&2
export TMPDIR="${SLURM_TMPDIR:-${TMPDIR:-/tmp}}"

# With --checkpoint, the signal before the time limit makes a search save, stop and be requeued.
saves= warned=
for word; do case $word in --checkpoint | --checkpoint=*) saves=yes ;; esac; done
trap 'signalled=yes; [ -n "$saves" ] && warned=yes && kill -USR1 $launcher' USR1
trap 'signalled=yes; warned=' TERM
${MPIMINE_LAUNCHER:-mpirun} python -m mpimine.itemsets "$@" &
launcher=$! signalled=yes
while [ -n "$signalled" ]; do # a signal ends a wait early
    signalled=
    wait $launcher
    status=$?
done
[ -n "$warned" ] && [ $status -gt 128 ] && scontrol requeue "$SLURM_JOB_ID"
exit $status
