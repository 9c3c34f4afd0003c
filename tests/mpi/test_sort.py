"""The sample sort, against NumPy's stable one."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._mpi.sort import SampleSort
from mpimine._mpi.team import Team
from tests.support.launching import share

SMALL_STEPS = {
    "sort_samples_per_rank": 3,
    "sort_least_samples_per_piece": 1,
    "sort_cached_rows": 16,
    "sort_piece_rows": 40,
}
FLOATS = [-np.inf, -1e300, -1.5, -5e-324, -0.0, 0.0, 1.0, np.nextafter(1, 2), 3e9, np.inf]
VALUES = {
    "float": np.array(FLOATS),
    "float32": np.array([-2.5, 0, 1e-3, 7], np.float32),
    "signed": np.array([-(2**63), -(2**40), -1, 0, 1, 2**32, 2**63 - 1]),
    "short": np.array([-3, 0, 9], np.int8),
    "unsigned": np.array([0, 1, 2**31, 2**32 - 1], np.uint32),
    "wide": np.array([0, 2**32, 2**63, 2**64 - 1], np.uint64),
    "many": np.random.default_rng(0).normal(size=1000),
    "constant": np.zeros(1),
}


def sorted_share(comm, rows, by, available_bytes=2**62):
    with Team(comm) as team:
        team.workspace = Workspace(available_bytes=available_bytes)
        partition = SpillPartitions(team.workspace)
        for block in np.array_split(share(comm, rows), 5):
            partition.append(block)
        sort = SampleSort(team, partition, rows.dtype, by)
        own = np.concatenate(list(sort.pieces()))
        assert sort.first_place == team.offsets(len(own))[team.rank]
        assert team.workspace.held_bytes == 0
    return own


@given(
    st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=3, unique=True),
    st.sampled_from([0, 1, 3, 50, 700]),
    st.integers(1, 4),
    st.sampled_from([{}, SMALL_STEPS]),
    st.sampled_from([2**62, 5000]),
)
def test_rows_come_in_the_stable_order(on_ranks, by, count, ranks, tuned, available_bytes):
    rng = np.random.default_rng(count)
    keys = [rng.choice(VALUES[name], count) for name in by]
    rows = np.asarray(np.rec.fromarrays([*keys, np.arange(count)], names=[*by, "place"]))
    shares = on_ranks(ranks, sorted_share, rows, by, available_bytes, tuned=tuned)
    assert np.concatenate(shares).tolist() == rows[np.lexsort(keys[::-1])].tolist()


def test_equal_keys_are_shared_evenly(on_ranks):
    keys = np.where(np.arange(40_000) % 10, 1.0, np.random.default_rng(1).random(40_000))
    shares = on_ranks(4, sorted_share, keys.view([("key", float)]), ["key"])
    assert max(map(len, shares)) < 11_000
