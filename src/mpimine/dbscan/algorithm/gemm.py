"""DBSCAN in many dimensions, from the pairs of neighbours that matrix products find.

1. Each pair adds to the weights of its two points. The ranks add up those weights, and so know
   which points are core.
2. Each pair of core points is joined in a disjoint-set forest. The ranks merge their forests.
3. Each pair of a core point and another offers the other point a label, and the lowest wins.

A pair of points that are already known to be core is joined in step 1. The other pairs stay *open*:
they are kept for steps 2 and 3, or found again if they are too many. One stream of pairs serves
every eps. Every rank keeps a few numbers for each of all points, by sorted index.
A checkpoint is those numbers, the open pairs, and how many blocks of products are done.
"""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from mpi4py import MPI

from mpimine._memory.columns import whole
from mpimine._memory.workspace import Share
from mpimine._mpi.checkpoints import SavedSearch
from mpimine._mpi.shuffle import Route, fold, send_to_all
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.cells import KMeansCells
from mpimine._neighbors.gemm import CandidateRows, GemmSearch
from mpimine._neighbors.kernels._forest import flatten, unite_pairs
from mpimine._neighbors.kernels._pairs import PAIR
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, column_range, spans
from mpimine._utils.tuning import tuning
from mpimine.dbscan.algorithm.labelling import Density, Labelling, describe_partitions
from mpimine.dbscan.kernels._pair_joiner import PairJoiner

MOST_UNEVEN = 1.2  # a rank's points over the mean; with more, they are shared out afresh
LOOK_GROWTH = 4
SAVED_AT_ONCE = 32  # arrays of open pairs
NO_LABEL = np.iinfo(np.int32).max


def cluster_by_gemm(
    team: Team, points: Array, cells: KMeansCells, radius_tests: list[RadiusTest], density: Density
) -> Iterator[Labelling]:
    """Label this rank's packed points for each of the ascending radius tests. Collective."""
    with team.phase("partition"):
        limits = [test.limit for test in radius_tests]  # a suggested eps is in no option
        team.checkpoints.depend_on(points, whole(density.weights), limits)
        route, weights = _even_out(team, len(points)), whole(density.weights)
        if route:
            points = route.send(points)
            weights = None if weights is None else route.send(weights)
        search = GemmSearch(team, points, cells, radius_tests)
        if weights is not None:
            weights = send_to_all(team, weights)[search.global_indices]
        density = Density(weights, density.threshold)
        states = [
            GlobalState(index, density, search.global_indices) for index in range(len(radius_tests))
        ]
        partitions = _describe_ranks(team, points, radius_tests[0].dimensions)
    with team.phase("find cores"):
        are_kept = _count_pairs(team, search, states)
        for state in states:
            state.pool_weights(team)

    def open_pairs(step: str) -> Generator[tuple[GlobalState, Array]]:
        if are_kept:
            yield from ((state, pairs) for state in states for pairs in state.open_pairs)
            return
        with _resumed(team, step, search, states) as saved:
            for pairs in _scan(search, states, saved):
                yield from ((state, pairs) for state in states)

    with team.phase("cluster"), closing(open_pairs("cluster")) as stream:
        for state, pairs in stream:
            state.joiner.join(pairs)
    with team.phase("merge"):
        counts = [state.number_clusters(team) for state in states]
    with team.phase("label"), closing(open_pairs("label")) as stream:
        for state, pairs in stream:
            state.joiner.claim(pairs, state.labels)
    for state, count in zip(states, counts, strict=True):
        with team.phase("label"):
            labels, is_core = state.own_answers(team, search)
            if route:
                labels, is_core = route.reply(labels), route.reply(is_core)
        yield Labelling(labels, is_core, count, partitions)


class GlobalState:
    """What a rank knows of all ranks' points for one eps. Its arrays go by sorted index."""

    def __init__(self, radius_test_index: int, density: Density, global_indices: Array) -> None:
        self._global_indices = global_indices
        self._found = np.zeros(len(global_indices), np.int64)
        self._forest = np.arange(len(global_indices), dtype=np.int32)
        self.labels = np.full(len(global_indices), NO_LABEL, np.int32)
        self.joiner = PairJoiner(
            radius_test_index, whole(density.weights), density.threshold, self._found, self._forest
        )
        self.open_pairs: list[Array] = []
        self.has_all_pairs = True  # whether no open pair was dropped for want of memory
        self.saved_pairs = 0  # so many arrays of them are in the checkpoint

    def arrays(self) -> dict[str, Array]:
        """The arrays that a scan changes, by name."""
        return {"found": self._found, "forest": self._forest, "labels": self.labels}

    def pool_weights(self, team: Team) -> None:
        """Add up the ranks' weights, so that each knows which points are core. Collective."""
        self._found[:] = team.allreduce(self._found)

    def number_clusters(self, team: Team) -> int:
        """Pool the forests, label the core points, and return the number of clusters."""
        sorted_indices = np.arange(len(self._forest), dtype=np.int32)

        def join(forest: Array, other: Array) -> Array:
            unite_pairs(forest, sorted_indices, other)
            return flatten(forest)

        self._forest[:] = fold(team, self._forest, join)
        roots = self.joiner.roots(sorted_indices)
        cores = np.flatnonzero(roots >= 0)
        representatives = np.full(len(sorted_indices), len(sorted_indices))
        np.minimum.at(representatives, roots[cores], self._global_indices[cores])
        distinct, self.labels[cores] = np.unique(representatives[roots[cores]], return_inverse=True)
        return len(distinct)

    def own_answers(self, team: Team, search: GemmSearch) -> tuple[Array, Array]:
        """Pool the labels. Returns those of the rank's own points, and which of them are core."""
        sorted_indices = np.empty_like(search.own.sorted_indices)
        sorted_indices[search.own_rows] = search.own.sorted_indices
        labels = team.allreduce(self.labels, MPI.MIN)[sorted_indices].astype(np.int64)
        labels[labels == NO_LABEL] = -1
        return labels, self.joiner.roots(sorted_indices) >= 0


def _count_pairs(team: Team, search: GemmSearch, states: list[GlobalState]) -> bool:
    """Go through all pairs. Returns whether every rank could keep those that stay open."""
    spare = team.workspace.rows_for(Share.WAITING, PAIR.itemsize, tuning.dbscan_most_open_pairs)

    def keep(state: GlobalState, pairs: Array) -> None:
        nonlocal spare
        spare -= len(pairs)
        state.has_all_pairs &= spare >= 0
        if len(pairs) and state.has_all_pairs:
            state.open_pairs.append(pairs)

    with _resumed(team, "find cores", search, states) as saved:
        for piece in saved.appended():
            keep(states[piece["eps"]], piece["pairs"].view(PAIR))
        for state in states:
            state.saved_pairs = len(state.open_pairs)
            state.has_all_pairs &= bool(saved.restored.get("has all pairs", True))
        for pairs in _scan(search, states, saved):
            for state in states:
                keep(state, state.joiner.count(pairs))
    return not team.max(not all(state.has_all_pairs for state in states))


@contextmanager
def _resumed(
    team: Team, step: str, search: GemmSearch, states: list[GlobalState]
) -> Iterator[SavedSearch]:
    """The checkpoint of one scan, with the states as it has them."""
    with team.checkpoints.search(step, search.global_indices, search.block_products()) as saved:
        if saved.restored:
            for name, array in _arrays_of(states).items():
                array[:] = saved.restored.pop(name)
        yield saved


def _arrays_of(states: list[GlobalState]) -> dict[str, Array]:
    return {
        f"{name} {index}": array
        for index, state in enumerate(states)
        for name, array in state.arrays().items()
    }


def _save(saved: SavedSearch, states: list[GlobalState], blocks_done: int) -> None:
    """Save the states whole, and append the open pairs that are new."""

    def new_pairs() -> Iterator[dict[str, Any]]:
        for index, state in enumerate(states):
            for span in spans(state.saved_pairs, len(state.open_pairs), SAVED_AT_ONCE):
                yield {"eps": index, "pairs": np.concatenate(state.open_pairs[span])}
            state.saved_pairs = len(state.open_pairs)

    has_all_pairs = all(state.has_all_pairs for state in states)
    facts: dict[str, Any] = {"blocks": blocks_done, "has all pairs": has_all_pairs}
    saved.save(facts | _arrays_of(states), new_pairs())


def _scan(search: GemmSearch, states: list[GlobalState], saved: SavedSearch) -> Iterator[Array]:
    """Arrays of neighbouring pairs, from the block at which the checkpoint was saved. Collective.

    The caller must put each array into the states before it asks for the next.
    """
    first, products = int(saved.restored.get("blocks", 0)), search.block_products()
    # The ranks wait for each other to agree on a save, so they don't after every small block.
    axes = search.own.values.shape[1]
    stages = np.cumsum(products) * axes // (tuning.gemm_work_between_checks * saved.ranks)
    may_save = np.diff(stages, prepend=0) > 0
    with progress.counting(products.sum()) as work:
        work.resume(products[:first].sum())
        for block, candidates in enumerate(search.candidates_by_block(first), first):
            for rows in candidates:
                yield from _pairs_among(search, rows, states[0].joiner)
            work.advance(products[block])
            if may_save[block] and saved.is_due():
                _save(saved, states, block + 1)
    size = sum(array.nbytes for array in _arrays_of(states).values())
    size += sum(pairs.nbytes for state in states for pairs in state.open_pairs[state.saved_pairs :])
    if saved.is_due_at_end(size):
        _save(saved, states, len(products))


def _pairs_among(
    search: GemmSearch, candidates: CandidateRows, joiner: PairJoiner
) -> Iterator[Array]:
    """Arrays of neighbouring pairs. It skips core points that are known to be of one cluster.

    `joiner` is that of the smallest radius test. What holds for that test holds for all.
    """
    # Each look, from the block's own cell outwards, shows better what the next can skip.
    left, size = candidates.own_rows, tuning.dbscan_first_look
    while len(left) and len(candidates.rows):
        look = replace(candidates, own_rows=left[-size:])
        left, size = left[:-size], size * LOOK_GROWTH
        for rows, own_rows in _unsettled(look, search.own.sorted_indices, joiner):
            yield from filter(len, search.pairs(look.visitors, rows, own_rows))


def _unsettled(
    candidates: CandidateRows, own_sorted_indices: Array, joiner: PairJoiner
) -> list[tuple[Array, Array]]:
    """The candidates as (rows, own rows), less the pairs within the visitors' main cluster."""
    rows, own_rows = candidates.rows, candidates.own_rows
    roots = joiner.roots(candidates.visitors.sorted_indices[rows])
    root = np.sort(roots)[len(roots) // 2]
    if root < 0:
        return [(rows, own_rows)]
    is_within = joiner.roots(own_sorted_indices[own_rows]) == root
    return [(rows, own_rows[~is_within]), (rows[roots != root], own_rows[is_within])]


def _even_out(team: Team, count: int) -> Route | None:
    """A way to equal shares of the points, in the same order, unless they are about equal."""
    starts = team.offsets(count)
    if np.diff(starts).max() <= MOST_UNEVEN * starts[-1] / team.size:
        return None
    return Route(team, np.arange(*starts[team.rank : team.rank + 2]) * team.size // starts[-1])


def _describe_ranks(team: Team, points: Array, dimensions: int) -> dict[str, Array]:
    """Each rank's points count as one partition."""
    own = [(np.concatenate(column_range(points)), len(points), team.rank)] if len(points) else []
    everyone = [box for of_rank in team.allgather(own) for box in of_rank]
    boxes, sizes, owners = map(np.array, zip(*everyone, strict=True))
    return describe_partitions(boxes, sizes, owners, dimensions)
