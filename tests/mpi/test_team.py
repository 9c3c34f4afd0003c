import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mpi4py import MPI

from mpimine import UserError
from mpimine._mpi.dictionary import global_numbers
from mpimine._mpi.shuffle import Route, Traffic, fold, send_to_all
from mpimine._mpi.slabs import sample_positions, slab
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys

TINY_MESSAGES = {
    "shuffle_round_bytes": 1,
    "shuffle_least_peer_bytes": 50,
    "shuffle_fold_bytes": 1,
    "mpi_message_bytes": 16,
    "mpi_roll_call_bytes": 1,
}


@given(st.integers(0, 10**12), st.integers(1, 70))
def test_slabs_tile_the_rows_evenly(length, size):
    slabs = [slab(length, rank, size) for rank in range(size)]
    assert [0, *(s.stop for s in slabs)] == [*(s.start for s in slabs), length]
    assert max(map(len, slabs)) - min(map(len, slabs)) <= 1


def sent_to_all(comm, lengths):
    with Team(comm) as team:
        own = np.arange(2 * lengths[team.rank]).reshape(-1, 2) + 100 * team.rank
        return send_to_all(team, own).tolist()


@pytest.mark.parametrize("lengths", [[3], [0, 0], [20, 0, 7]])
@pytest.mark.parametrize("tuned", [TINY_MESSAGES, {}])
def test_every_rank_gets_all_rows_in_rank_order(on_ranks, lengths, tuned):
    firsts = [100 * rank + 2 * row for rank, length in enumerate(lengths) for row in range(length)]
    answers = on_ranks(len(lengths), sent_to_all, lengths, tuned=tuned)
    assert answers == [[[first, first + 1] for first in firsts]] * len(lengths)


def shuffle_and_reply(comm, destinations):
    with Team(comm) as team:
        own = np.array(destinations[team.rank], int) % team.size
        rows = np.column_stack([np.full(len(own), team.rank), np.arange(len(own))]).astype(np.int16)
        route = Route(team, own)
        arrived = route.send(rows)
        return arrived.tolist(), route.reply(arrived[:, 1] * 10 + team.rank).tolist()


@pytest.mark.parametrize("tuned", [TINY_MESSAGES, {"mpi_message_bytes": 64}, {}])
@given(st.lists(st.lists(st.integers(0, 3), max_size=80), min_size=1, max_size=4))
@example([[0] * 40 + [1, 2], [0, 2] + [1] * 40, [2] * 40 + [1, 0]])  # nearly all rows stay
def test_a_shuffle_delivers_in_order_and_answers_come_back(on_ranks, tuned, destinations):
    size = len(destinations)
    for rank, (arrived, replies) in enumerate(
        on_ranks(size, shuffle_and_reply, destinations, tuned=tuned)
    ):
        wanted = [
            [source, i]
            for source in range(size)
            for i, to in enumerate(destinations[source])
            if to % size == rank
        ]
        assert arrived == wanted
        assert replies == [10 * i + to % size for i, to in enumerate(destinations[rank])]


def collectives(comm):
    with Team(comm) as team:
        return (
            team.allreduce(np.arange(9) * team.rank).tolist(),
            team.on_root(lambda: "x" * 100),
            fold(team, [team.rank], list.__add__),
        )


def test_collectives_in_pieces(on_ranks):
    wanted = (list(range(0, 27, 3)), "x" * 100, [0, 1, 2])
    assert on_ranks(3, collectives, tuned=TINY_MESSAGES) == [wanted] * 3


def values_around_the_room(comm):
    with Team(comm) as team:
        for length in range(team.value_bytes - 24, team.value_bytes + 2):
            texts = ["abc"[rank] * (length - rank) for rank in range(3)]
            assert team.allgather(texts[team.rank]) == texts
            assert team.broadcast(texts[team.rank]) == texts[0]
            rows = (np.arange(length) * [[1], [3], [-2]]).astype(np.int8)
            assert team.stacked(rows[team.rank]).tolist() == rows.tolist()
            assert team.allreduce(rows[team.rank], MPI.MIN).tolist() == rows.min(axis=0).tolist()
        huge = Traffic.of(team, np.arange(3) + (team.rank << 32))
        return team.sum(-1), team.max(-1 - team.rank), huge.incoming.tolist(), huge.most


def test_values_that_just_fit_a_roll_call_or_just_do_not(on_ranks):
    assert on_ranks(3, values_around_the_room) == [
        (-3, -1, [rank, rank + 2**32, rank + 2**33], 2**33 + 1) for rank in range(3)
    ]


NEXT_COLLECTIVES = {
    "shuffle": lambda team: Route(team, np.zeros(3, int)).send(np.arange(3)),
    "sum": lambda team: team.sum(1),
    "allreduce": lambda team: team.allreduce(np.ones(5000)),
    "allgather": lambda team: team.allgather("x"),
    "broadcast": lambda team: team.broadcast("x" * 5000),
}


def fail_on(comm, rank, error, collective):
    try:
        with Team(comm) as team:
            team.sum(1)
            if team.rank == rank:
                raise error
            NEXT_COLLECTIVES[collective](team)
    except Exception as raised:
        return type(raised), str(raised)


@pytest.mark.parametrize("collective", NEXT_COLLECTIVES)
@pytest.mark.parametrize("rank", range(3))
def test_an_error_on_one_rank_is_raised_on_all(on_ranks, rank, collective):
    raised = on_ranks(3, fail_on, rank, UserError("mend it"), collective)
    assert raised == [(UserError, "mend it")] * 3
    kinds = [kind for kind, _ in on_ranks(3, fail_on, rank, KeyError("bug"), collective)]
    assert kinds == [KeyError if other == rank else RuntimeError for other in range(3)]


def number_words(comm, words):
    with Team(comm) as team:
        numbers, total = global_numbers(team, Keys.of_texts(words[team.rank]))
        return list(zip(words[team.rank], numbers.tolist(), strict=True)), total


@pytest.mark.kernels
@given(st.lists(st.lists(st.text("ab\0é", max_size=12), max_size=60), min_size=1, max_size=4))
def test_equal_keys_and_only_those_share_a_number(on_ranks, words):
    outcomes = on_ranks(len(words), number_words, words)
    pairs = {pair for own, _ in outcomes for pair in own}
    assert len(pairs) == len(dict(pairs)) == outcomes[0][1]
    assert sorted(number for _, number in pairs) == list(range(len(pairs)))


def sampled_rows(comm):
    own = slab(1000, comm.rank, comm.size)
    return (own.start + sample_positions(Team(comm), len(own), 37)).tolist()


def test_a_sample_is_the_same_at_any_rank_count(on_ranks):
    (alone,) = on_ranks(1, sampled_rows)
    assert len(alone) == 37
    assert [row for own in on_ranks(4, sampled_rows) for row in own] == alone


def number_rows(comm, blocks):
    distinct = DistinctRows(np.uint8, blocks[0].shape[1])
    return np.concatenate([distinct.add(block) for block in blocks]), distinct.rows()


@pytest.mark.kernels
@pytest.mark.parametrize("kinds", [1, 2000, 20_000])
@pytest.mark.parametrize("width", [1, 3, 4, 7, 8, 13, 16, 17])
def test_long_blocks_of_rows_are_numbered_in_the_order_first_seen(on_ranks, width, kinds):
    rng, seen = np.random.default_rng(0), {}
    cases = rng.integers(0, 256, (kinds, width), np.uint8) * (rng.random((kinds, width)) < 0.3)
    rows = cases[rng.integers(0, kinds, 30_000)]
    ((numbers, distinct),) = on_ranks(1, number_rows, np.split(rows, [100, 15_000]))
    assert numbers.tolist() == [seen.setdefault(bytes(row), len(seen)) for row in rows]
    assert list(map(bytes, distinct)) == list(seen)
