"""Telling from a launcher's variables that it has started separate jobs."""

import os
import sys
from subprocess import check_output
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from mpimine._mpi import launch, launchers

ALONE = SimpleNamespace(size=1)


def verdict(variables):
    """Whether a lone process goes on, refuses in silence, or refuses and says why."""
    environment = dict(setting.split("=") for setting in variables.split())
    with patch.dict(os.environ, environment, clear=True):
        if not launch.wrong_launcher(ALONE):
            return "runs"
        return "silent" if launchers.launcher().order else "speaks"


@pytest.mark.parametrize(
    ("rank", "size"),
    [
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
        ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
        ("MPIRUN_RANK", "MPIRUN_NPROCS"),
        ("PALS_RANKID", "PALS_LOCAL_SIZE"),
        ("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"),
        ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ],
)
def test_all_refuse_and_one_speaks(rank, size):
    assert [verdict(f"{rank}={n} {size}=3") for n in range(3)] == ["speaks", "silent", "silent"]
    assert verdict(f"{rank}=0 {size}=1") == "runs"
    assert verdict(f"{rank}=1 {size}=3 MPIMINE_ALONE=1") == "runs"


@pytest.mark.parametrize("rank", ["PALS_LOCAL_SIZE=1 PALS_RANKID", "ALPS_APP_PE", "PMIX_RANK"])
def test_without_a_size_the_second_process_speaks(rank):
    assert [verdict(f"{rank}={n}") for n in range(3)] == ["runs", "speaks", "silent"]


def test_a_serial_step_of_a_wider_job_runs():
    assert verdict("SLURM_NTASKS=4 SLURM_PROCID=0") == "runs"
    assert verdict("SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 PMI_SIZE=1 PMI_RANK=0") == "runs"


@pytest.mark.parametrize(("here", "setting"), [("4", "no"), ("2", "None")])
def test_a_job_on_several_hosts_keeps_the_memory_hooks_that_its_network_needs(here, setting):
    script = (
        "import os, mpimine.cli.process as e; e.prepare_process(); "
        "print(os.environ.get('UCX_MEM_EVENTS'))"
    )
    variables = os.environ | {"MPI_LOCALNRANKS": here, "PMI_SIZE": "4"}
    assert check_output([sys.executable, "-c", script], env=variables, text=True) == f"{setting}\n"
