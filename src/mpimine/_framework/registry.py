"""The registry of jobs. Nothing else outside a job's folder knows its name."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpimine._framework.job import Job

# Each is the folder of that name, whose job.py has its `JOB`.
JOBS = {
    "core": "find the core and reducts of a decision table",
    "induce": "find decision rules, which classify new rows",
    "itemsets": "find frequent, closed or maximal itemsets",
    "rules": "find association rules",
    "dbscan": "cluster points by density",
    "hdbscan": "cluster points of any densities, with no eps",
    "apply": "pass new data through a saved result",
}


def find_job(name: str) -> "Job[Any, Any]":
    """Import one job. A command pays for no other."""
    return import_module(f"mpimine.{name}.job").JOB
