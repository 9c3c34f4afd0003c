"""The rules job as a Python function."""

from typing import Any

from mpi4py import MPI

from mpimine.io.files import paths_in
from mpimine.itemsets.result import Itemsets
from mpimine.parallel.team import Team
from mpimine.rules.driver import run_rules
from mpimine.rules.result import Rules


def association_rules(baskets: Any, *, comm: MPI.Comm | None = None, **options: Any) -> Rules:
    """Find rules of the form "who has these items also has those". Collective.

    `baskets` is anything that `frequent_itemsets` takes, with its options; or its result, saved or not, with no
    support. The other options are the command's: `min_confidence` (0.6), `min_lift`, `max_consequent`, `antecedent`,
    `consequent`, `non_redundant` and `sort`.

    >>> rules = association_rules([["tea", "jam"], ["tea", "jam"], ["tea"]], min_count=2, min_confidence=0.9)
    >>> rules.to_pandas()[["antecedents", "consequents", "confidence"]].values.tolist()
    [[frozenset({'jam'}), frozenset({'tea'}), 1.0]]
    """
    if comm is None and isinstance(baskets, Itemsets):
        comm = baskets.comm
    with Team(comm) as team:
        team.require_same(path=paths_in(baskets), **options)
        return run_rules(team, baskets, **options)
