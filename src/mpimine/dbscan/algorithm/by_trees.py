"""DBSCAN in a partition of space, with a k-d tree for each part: see docs/dbscan-method.md.

Each step takes up one part at a time, and parts talk by post. So the steps are the same whether
the parts are all in memory or wait in scratch.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpimine._memory.columns import LongColumn
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.parts import tree_of
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm import merging
from mpimine.dbscan.algorithm.labelling import Labelling, describe_partitions
from mpimine.dbscan.algorithm.layouts import Layout
from mpimine.dbscan.algorithm.marked import Marked
from mpimine.dbscan.algorithm.sites import Site
from mpimine.dbscan.algorithm.visits import send_ghosts, visit
from mpimine.dbscan.kernels._join import join_cores, plant_forest
from mpimine.dbscan.kernels._part import Part
from mpimine.dbscan.kernels._search import find_lacking, lower_verdicts

NO_INDEXES = np.empty(0, np.int32)


def cluster_by_trees(
    team: Team, layout: Layout, balls: list[Ball], threshold: int, most_ghosts: float
) -> Iterator[Labelling]:
    """Label the points for each ball. They grow, so each starts from the last's clusters."""
    atlas = layout.atlas
    places = describe_partitions(atlas.boxes, atlas.sizes, atlas.owners, balls[0].dimensions)
    for ball in balls:
        sites = layout.sites(ball)
        for site, number in zip(sites, atlas.numbers, strict=True):
            site.number = number
        search = Search(team, layout, ball, threshold, most_ghosts)
        with team.phase("find cores"):
            for site in sites:
                search.weigh_neighbours(site)
        with team.phase("ghosts"):
            search.answer_ghosts()
        with team.phase("cluster"):
            for site in sites:
                search.join_cores(site)
        with team.phase("merge"):
            aliases = merging.find_aliases(team, atlas, ball, sites, most_ghosts)
            count = merging.number_clusters(team, atlas, sites, merging.resolve(team, aliases))
        with team.phase("label"):
            labelling = Labelling.of(search.judge(count), count, places)
        yield labelling


class Search:
    """The steps for one ball, in their order."""

    def __init__(
        self, team: Team, layout: Layout, ball: Ball, threshold: int, most_ghosts: float
    ) -> None:
        self._team, self._layout, self._atlas = team, layout, layout.atlas
        self._ball, self._threshold, self._most_ghosts = ball, threshold, most_ghosts
        ghost = np.empty((0, ball.width)), NO_INDEXES, NO_INDEXES  # a point, its part and position
        self._ghosts = self._exchange(*ghost)
        self._found = self._exchange(NO_INDEXES, np.empty(0, np.int64))  # a position, and a weight
        self._befriended = self._exchange(*ghost)  # those that may have found a core point

    def _exchange(self, *empty: Array) -> Exchange:
        return Exchange(self._team, self._atlas.owners, *empty)

    def weigh_neighbours(self, site: Site) -> None:
        """Find the weight that each point lacks to be core, within its own part.

        Those that lack some go as ghosts to the parts near them, to find more.
        """
        marked = site.start(self._ball, self._threshold)
        part, lacking = marked.part, np.zeros(len(marked.part), np.int64)
        find_lacking(part, part, lacking, marked.marks if len(marked.clusters) else None)
        lacking = lacking.astype(np.min_scalar_type(-self._threshold - 1))
        near = part.boxes_in_reach(self._atlas.boxes)
        site.reach = near[near != site.number]
        site.keep_lacking(lacking)
        send_ghosts(
            self._ghosts,
            part,
            lacking > 0,
            site.reach,
            self._atlas,
            self._most_ghosts,
            lambda positions: (site.number, positions),
        )

    def answer_ghosts(self) -> None:
        """Tell each ghost's part what weight it found here. Collective."""

        def answer(site: Site, host: Marked, ghosts: Items) -> None:
            points, senders, positions = ghosts
            visitors = Part(tree_of(points, self._ball), self._ball)
            lacking = np.zeros(len(visitors), np.int64)
            find_lacking(visitors, host.part, lacking)
            # A core point may weigh nothing.
            has_found = (lacking < self._threshold) | (host.part.weights is not None)
            at = np.flatnonzero(has_found).astype(np.int32)
            senders, positions = senders[visitors.tree.ids[at]], positions[visitors.tree.ids[at]]
            self._found.send(senders, positions, self._threshold - lacking[at])
            self._befriended.keep(site.number, visitors.tree.points_at(at), senders, positions)

        visit(self._layout.sites(self._ball), self._ghosts, answer)
        del self._ghosts
        self._found.deliver()

    def join_cores(self, site: Site) -> None:
        """Find the clusters within the part, and name them by their founders there."""
        marked, lacking = site.load(), site.take_lacking().astype(np.int64, copy=False)
        for positions, found in self._found.batches(site.number):
            np.subtract.at(lacking, positions, found)
        plant_forest(marked.marks, lacking, len(marked.clusters))
        del lacking
        site.keep_joined(marked, join_cores(marked.part, marked.marks))

    def judge(self, cluster_count: int) -> LongColumn:
        """A verdict for each point that this rank gave. Collective."""
        del self._found
        dtype = np.int32 if cluster_count < 2**30 else np.int64
        offers = self._exchange(NO_INDEXES, np.empty(0, dtype))  # a position, and a verdict

        def offer(site: Site, host: Marked, ghosts: Items) -> None:
            points, senders, positions = ghosts
            visitors = Part(tree_of(points, self._ball), self._ball)
            verdicts = host.judge(visitors, np.empty(len(points), dtype))
            is_claimed = verdicts >= 0
            offers.send(senders[is_claimed], positions[is_claimed], verdicts[is_claimed])

        visit(self._layout.sites(self._ball), self._befriended, offer)
        del self._befriended
        offers.deliver()
        return self._layout.verdicts(self._ball, partial(_judge_site, offers), dtype)


def _judge_site(offers: Exchange, site: Site, verdicts: Array) -> None:
    marked = site.load()
    marked.judge(marked.part, verdicts)
    for positions, offered in offers.batches(site.number):
        lower_verdicts(verdicts, marked.part.tree.ids[positions], offered)
