"""The search for edges between components by matrix products, in two ways.

In one of Boruvka's rounds, a point asks all ranks for an edge below its component's lowest. That is
cheap while few points need to ask. But where whole clusters lie about equally far apart, nearly all
points would ask in every round, and each pair would be multiplied from both sides.

So once the components are few and many points wait, one *full search* takes each pair of points
from one side. Two components have a *limit*: their minimax height over the known edges, which is
the least height that a path between them must reach. An edge that isn't below its limit would be
the highest of a cycle, and the tree can do without it. The full search finds the others, and so the
remaining rounds only choose among known edges.
"""

from collections.abc import Iterator

import numpy as np
from mpi4py import MPI

from mpimine._mpi.checkpoints import Arrays, SavedSearch
from mpimine._mpi.shuffle import send_to_all
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._neighbors.kernels._screen import Float32Points
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.algorithm.gemm_index import GemmIndex, Pause, packed_from_all
from mpimine.hdbscan.algorithm.joining import CandidateEdges
from mpimine.hdbscan.algorithm.spanning import ANSWER, LINK
from mpimine.hdbscan.kernels._gemm_edges import (
    askers_below_limits,
    askers_of_block,
    lower_answers,
    lower_limits,
    minimax_heights,
)

FIRST_STRIDE = 64
TABLES = 4  # of (components, components) values, that the full search holds at once


def first_state(vertices: Array, cores: Array) -> Arrays:
    """The state of a `GemmSearcher` in which each point is a component."""
    return {
        "cores": cores,
        "labels": vertices.astype(np.int32),
        "lower_bounds": cores.copy(),  # on each point's edges to other components
        "has_asked": np.zeros(len(cores), bool),  # in this search
        "stride": np.array(FIRST_STRIDE),  # the next batch takes one in so many, at most
        "is_full_search": np.array(False),
    }


class GemmSearcher:
    """A `joining.Searcher` whose fragments are single points. `first_state` has its `state`."""

    def __init__(self, team: Team, index: GemmIndex, state: Arrays, saved: SavedSearch) -> None:
        self._team, self._index, self._state, self._saved = team, index, state, saved
        self.labels, self._cores = state.pop("labels"), state["cores"]
        self._lower_bounds = state["lower_bounds"]
        halves = np.minimum(self._cores * (index.cells.scale**2 / 2), 2.0**100).astype(np.float32)
        self._half_cores = np.nextafter(halves, np.float32(0))
        self._block_starts = np.array([block.start for block in index.blocks], int)
        self._least_cores = np.minimum.reduceat(self._cores, self._block_starts)

    def relabel(self, new_labels: Array) -> None:
        self.labels = new_labels[self.labels]

    def search(self, candidates: CandidateEdges, lowest: Array) -> None:
        team, state = self._team, self._state

        def pause() -> None:
            if self._saved.is_due():
                self._saved.save(state | vars(candidates) | {"labels": self.labels})

        if not state["is_full_search"]:
            for askers in self._batches(lowest):
                # Before the first batch, a component with no known edge has all its points waiting.
                if state["stride"] < FIRST_STRIDE and self._is_full_search_quicker(lowest):
                    state["is_full_search"][...] = True
                    break
                self._lower_bounds[askers] = self._ask(askers, candidates, lowest, pause)
            state["has_asked"][:], state["stride"][...] = False, FIRST_STRIDE
        if state["is_full_search"]:
            self._search_fully(candidates, len(lowest), pause)
            np.minimum(lowest, team.allreduce(candidates.lowest(len(lowest)), MPI.MIN), out=lowest)
            # No point needs to ask again.
            self._lower_bounds[:], state["is_full_search"][...] = np.inf, False

    def _waiting(self, ceilings: Array) -> Array:
        """The points yet to ask that may have an edge below their component's ceiling."""
        may_gain = self._lower_bounds < ceilings[self.labels]
        return np.flatnonzero(may_gain & ~self._state["has_asked"])

    def _batches(self, ceilings: Array) -> Iterator[Array]:
        """The waiting points, while the caller lowers the `ceilings`. Collective."""
        has_asked, stride = self._state["has_asked"], self._state["stride"]
        with progress.counting(0, f"{len(ceilings):,} components") as work:
            while most := self._team.max(len(waiting := self._waiting(ceilings))):
                # A few go first, or a large component would send all for want of a bound.
                step = max(int(stride), -(-most // self._index.batch(8)))
                askers, work.total = waiting[::step], work.done + most
                yield askers
                has_asked[askers], stride[...] = True, max(stride // 8, 1)
                work.advance(-(-most // step))

    def _is_full_search_quicker(self, lowest: Array) -> bool:
        """Whether its tables fit, and this round alone may cost a good part of it. Collective."""
        index = self._index
        many = tuning.hdbscan_gemm_full_search_share * index.starts[-1]
        fits = TABLES * len(lowest) ** 2 <= index.batch_values
        return bool(fits and self._team.sum(len(self._waiting(lowest))) > many)

    def _from_all(self, askers: Array) -> tuple[Float32Points, Array, Array, Array, Array]:
        """All ranks' askers: the points, their vertices, labels, cells and cores. Collective."""
        index = self._index
        own = index.starts[self._team.rank] + askers
        more = own, self.labels[askers], index.own_cells[askers], self._cores[askers]
        packed = packed_from_all(self._team, index.points_at(askers), *more)
        vertices, labels, cells = packed[:, -4:-1].T.astype(np.int32, order="C")
        return index.cells.to_float32(packed), vertices, labels, cells, packed[:, -1].copy()

    def _ask(self, askers: Array, candidates: CandidateEdges, lowest: Array, pause: Pause) -> Array:
        """Search all ranks from some points of each, and return their new lower bounds.

        An edge stays on the rank that finds it.
        """
        team, index = self._team, self._index
        queries, vertices, labels, cells, cores = self._from_all(askers)
        answers = np.zeros(len(queries), ANSWER)
        answers["height"] = answers["lower_bound"] = np.inf
        least = np.minimum.reduceat(self.labels, self._block_starts)
        shared = np.where(least == np.maximum.reduceat(self.labels, self._block_starts), least, -1)
        known = self._cores, self._half_cores, self.labels, lowest, answers
        for number, bounds in index.bounds(queries, cells, pause):
            block = self._least_cores[number], shared[number]
            rows = askers_of_block(bounds, *block, labels, lowest, answers)
            first = index.blocks[number].start
            for tile, some in index.products(queries, rows, index.blocks[number]):
                lower_answers(tile, queries, some, cores, labels, index.own, first, *known)

        candidates.add(vertices, labels, answers, np.full(len(labels), index.starts[team.rank]))
        # An edge bounds its far side too, as it would after a restart from the candidates.
        np.minimum.at(lowest, answers["label"], answers["height"])
        agreed = team.allreduce(np.concatenate([answers["lower_bound"], lowest]), MPI.MIN)
        lowest[:] = agreed[len(answers) :]
        return agreed[np.searchsorted(vertices, index.starts[team.rank] + askers)]

    def _search_fully(self, candidates: CandidateEdges, components: int, pause: Pause) -> None:
        """Add edges until all ranks' candidates hold a minimum spanning tree of the components."""

        def agreed_limits(heights: Array) -> Array:
            return minimax_heights(self._team.allreduce(np.minimum(heights, heights.T), MPI.MIN))

        limits = np.full((components, components), np.inf)
        np.minimum.at(limits, tuple(candidates.sides.T), candidates.links["height"])
        limits = agreed_limits(limits)
        highest = limits.max(axis=1)
        block_labels = [np.unique(self.labels[block]) for block in self._index.blocks]
        for askers in self._batches(highest):
            links, sides = self._ask_for_all(askers, limits, block_labels, pause)
            limits = agreed_limits(limits)
            highest[:] = limits.max(axis=1)
            is_needed = links["height"] == limits[tuple(sides.T)]
            candidates.extend(links[is_needed], sides[is_needed])

    def _ask_for_all(
        self, askers: Array, limits: Array, block_labels: list[Array], pause: Pause
    ) -> tuple[Array, Array]:
        """Search all ranks from some points of each, for edges below the `limits`, and lower those.

        `block_labels` has the components in each block. Returns the edges that this rank found, as
        `LINK`s, and the components of their ends.
        """
        team, index = self._team, self._index
        queries, vertices, labels, cells, cores = self._from_all(askers)
        indices = send_to_all(team, askers)
        ends = np.full((*limits.shape, 2), -1, np.int32)
        known = self._cores, self._half_cores, self.labels
        for number, bounds in index.bounds(queries, cells, pause):
            block = index.blocks[number]
            block_limits = limits[:, block_labels[number]].max(axis=1)
            block_limits[block_limits <= self._least_cores[number]] = 0  # out of its reach
            rows = askers_below_limits(bounds, cores, labels, block_limits, indices, block.start)
            for tile, some in index.products(queries, rows, block):
                asking = tile, queries, some, cores, labels
                lower_limits(*asking, index.own, block.start, *known, block_limits, limits, ends)

        is_found = ends[:, :, 0] >= 0
        (rows, partners), links = ends[is_found].T, np.empty(np.count_nonzero(is_found), LINK)
        links["first"], links["second"] = vertices[rows], index.starts[team.rank] + partners
        links["height"] = limits[is_found]
        return links, np.argwhere(is_found).astype(np.int32)
