import numpy as np
import pytest

from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._neighbors.partition import choose_cuts


class Plane:
    """What cutting needs of a `RadiusTest`."""

    dimensions = width = 2
    has_groups = False


def regions_and_work(comm, points, passes):
    with Team(comm) as team:
        rows = slab(len(points), team.rank, team.size)
        own = points[rows.start : rows.stop]
        cuts, work = choose_cuts(
            team,
            own,
            np.arange(len(own)),
            Plane,
            passes,
            lambda _, places, __: np.ones(len(places)),
        )
        return cuts.regions_of(points, 0)[0].tolist(), work.tolist()


@pytest.mark.parametrize("values", [1, 3, 10**6])
@pytest.mark.parametrize(("ranks", "passes"), [(2, 3), (3, 7), (4, 5)])
def test_ranks_that_share_the_cutting_make_the_same_even_regions(on_ranks, ranks, passes, values):
    count = ranks * passes
    points = np.random.default_rng(0).integers(0, values, (50 * count, 2)).astype(float)
    alone, shared = (
        on_ranks(ranks, regions_and_work, points, passes, tuned={"point_most_regions_cut_alone": n})
        for n in (count, 0)
    )
    assert shared == alone == [(alone[0][0], [1.0] * count)] * ranks
    assert np.bincount(shared[0][0]).tolist() == [50] * count
