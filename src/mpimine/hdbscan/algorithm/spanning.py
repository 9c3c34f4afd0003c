"""A minimum spanning tree of all ranks' points, as the ranks hold it.

The points lie in an order that keeps neighbours together. A point's *tree index* is its place on
its rank, and its *vertex* its place among all ranks'. An edge's *height* is the largest of its
ends' reduced distance and their core reduced distances, and becomes its *distance* once that is put
in the metric's own unit.
"""

from typing import Self

import numpy as np

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

EDGE = np.dtype([("first", "i4"), ("second", "i4"), ("height", "f8")])  # between two tree indices
LINK = np.dtype([("first", "i8"), ("second", "i8"), ("height", "f8")])  # between two vertices

# A rank's reply to a point that asks for its lowest edge to another label: the lowest that was
# seen, which may be infinite, with its far end's tree index and label; and a lower bound under all
# of them.
ANSWER = np.dtype([("height", "f8"), ("lower_bound", "f8"), ("partner", "i4"), ("label", "i4")])


@record
class SpanningTree:
    """This rank's share of the edges."""

    starts: Array  # each rank's first vertex, and then the number of all
    inner: Array  # of `EDGE`: those with both ends on this rank
    crossing: Array  # of `LINK`: some of those with their ends on two ranks

    @classmethod
    def of_links(cls, team: Team, starts: Array, links: Array) -> Self:
        """From any share of the edges, as `LINK`s. Collective."""
        first_ranks, second_ranks = (
            np.searchsorted(starts, links[end], side="right") - 1 for end in ("first", "second")
        )
        is_inner = first_ranks == second_ranks
        own = Route(team, first_ranks[is_inner]).send(links[is_inner])
        own["first"] -= starts[team.rank]
        own["second"] -= starts[team.rank]
        return cls(starts, own.astype(EDGE), links[~is_inner])

    def links(self, rank: int) -> Array:
        """All of this share, as `LINK`s."""
        return np.concatenate([as_links(self.inner, self.starts[rank]), self.crossing])


def as_links(edges: Array, first_vertex: int) -> Array:
    """`EDGE`s of the rank whose vertices start there, as `LINK`s."""
    links = edges.astype(LINK)
    links["first"] += first_vertex
    links["second"] += first_vertex
    return links


def take(records: Array, places: Array) -> Array:
    """`records[places]` for an index or a mask. NumPy's own indexing goes field by field."""
    return records.compress(places) if places.dtype == bool else records.take(places)
