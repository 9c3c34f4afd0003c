"""A minimum spanning tree of all ranks' points, as the ranks hold it.

A point's *tree index* is its number in its rank's k-d tree. Its *vertex* is that plus the number of
points on lower ranks. An edge's *height* is the mutual reachability of its ends a and b:

    max(distance(a, b), core distance of a, core distance of b)

Heights are reduced distances while the tree is being built, and in the metric's own unit after.
"""

from typing import Self

import numpy as np

from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

EDGE = np.dtype([("first", "i4"), ("second", "i4"), ("height", "f8")])  # between two tree indices
LINK = np.dtype([("first", "i8"), ("second", "i8"), ("height", "f8")])  # between two vertices

# A rank's reply to a point that asks for its lowest edge to another component. `height` is that of
# the lowest edge that was seen, or infinite; `partner` and `label` are the tree index and component
# of its far end. No edge from the point to another component on that rank is below `lower_bound`.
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

    @classmethod
    def of_own_links(cls, rank: int, starts: Array, links: Array) -> Self:
        """The reverse of `links`."""
        ends = np.stack([links["first"], links["second"]])
        is_inner = ((starts[rank] <= ends) & (ends < starts[rank + 1])).all(axis=0)
        return cls(starts, as_links(links[is_inner], -starts[rank]).astype(EDGE), links[~is_inner])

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
