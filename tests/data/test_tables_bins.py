"""Cuts over all ranks, and the names of their bins."""

import numpy as np
import pytest

from mpimine._data.tables.bins import tidied
from tests.support.launching import share

pytestmark = pytest.mark.kernels


def cuts_on(comm, matrix, method, bins):
    from mpimine._data.tables.bins import choose_cuts
    from mpimine._mpi.team import Team

    own = share(comm, matrix)
    with Team(comm) as team:
        columns = [(column, np.ones(len(own), np.int64)) for column in own.T]
        return [cuts.tolist() for cuts in choose_cuts(team, columns, method, bins)]


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_each_of_many_columns_gets_its_own_cuts(on_ranks, ranks):
    matrix = np.random.default_rng(0).permutation(12)[:, None] + 100.0 * np.arange(30)
    matrix[:, 7] = np.nan
    for method, bins, first in [("quantile", 3, [3.5, 7.5]), ("width", 2, [5.5])]:
        wanted = [[cut + 100 * column for cut in first] for column in range(30)]
        wanted[7] = []
        assert on_ranks(ranks, cuts_on, matrix, method, bins) == [wanted] * ranks


def test_a_cut_is_rounded_only_where_no_value_changes_its_bin():
    cuts = np.array([0.1 + 0.2])
    assert tidied(cuts, np.array([0.2, 0.4])).tolist() == [0.3]
    assert tidied(cuts, np.array([0.3, 0.4])).tolist() == [0.1 + 0.2]
