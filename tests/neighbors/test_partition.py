import numpy as np
import pytest

from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._neighbors.metrics import Geometry
from mpimine._neighbors.partition import Partitioner, choose_cuts
from mpimine._neighbors.point_set import PointSet
from mpimine._neighbors.radius import RadiusTest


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


def there_and_back(comm, points, shares):
    with Team(comm) as team:
        own = np.split(points, np.cumsum(shares))[team.rank]
        radius_test = RadiusTest.of(Geometry(), 1, PointSet(own), None)
        partitioner = Partitioner(team, own, radius_test, lambda _, places, __: 1 + places[:, 0])
        regions = partitioner.send(own)
        arrived = np.concatenate(regions)
        global_indices = partitioner.global_indices(np.arange(len(arrived)))
        few = np.arange(len(arrived))[::-29]
        assert np.array_equal(partitioner.global_indices(few), global_indices[few])
        assert len(regions) == 8 and arrived.dtype == float
        assert np.array_equal(arrived, points[global_indices])
        return partitioner.reply(global_indices)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("round_bytes", [64, 1 << 20])
@pytest.mark.parametrize("shares", [(300, 300, 300), (0, 890, 10)])
@pytest.mark.parametrize("skew", [0, 99])
def test_arriving_points_overwrite_none_that_wait(on_ranks, dtype, round_bytes, shares, skew):
    points = np.sort(np.random.default_rng(0).random((900, 3), dtype), axis=0)
    tuned = {"point_least_region_points": 1, "point_most_pass_skew": skew}
    tuned |= {"shuffle_round_bytes": round_bytes, "shuffle_least_peer_bytes": 1}
    tuned["point_most_fetched_share"] = 0.5
    tuned["mpi_message_bytes"] = 4 * round_bytes
    returned = on_ranks(3, there_and_back, points, shares, tuned=tuned)
    assert np.concatenate(returned).tolist() == list(range(900))
