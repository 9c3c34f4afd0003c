"""Make one cluster of the pieces that different parts have found, and number the clusters.

A cluster goes by its *founder*, the lowest serial among its core points, until the very end.
Founders in ascending order are numbered from 0, the order in which scikit-learn meets the clusters.
Two founders that turn out to be of one cluster are *aliases*.
"""

from collections.abc import Callable

import numpy as np

from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.exchange import Exchange, Items
from mpimine._neighbors.kernels._forest import flatten, unite_pairs
from mpimine._neighbors.parts import Atlas, tree_of
from mpimine._utils.arrays import Array, joined
from mpimine.dbscan.algorithm.marked import Marked, distinct_of
from mpimine.dbscan.algorithm.sites import Site
from mpimine.dbscan.algorithm.visits import (
    require_few_ghosts,
    send_ghosts,
    some_at_a_time,
    visit,
)
from mpimine.dbscan.kernels._join import join_parts
from mpimine.dbscan.kernels._part import Part
from mpimine.dbscan.kernels._patches import PATCH, cores_under, find_patches, screen_patches

NO_FOUNDERS, NO_INDEXES = np.empty(0, np.int64), np.empty(0, np.int32)
ALIAS_BYTES = 110  # on rank 0, while it joins them
FOUNDER_BYTES = 100  # while a stretch is numbered


class Meeting:
    """A part's clusters and those of some visitors, as the elements of one forest."""

    def __init__(self, host: Marked, visitors_founders: Array) -> None:
        distinct, places = np.unique(visitors_founders, return_inverse=True)
        self._founders = np.append(host.clusters, distinct)
        self.visitors_marks = (len(host.clusters) + places).astype(np.int32)
        self.forest = np.arange(len(self._founders), dtype=np.int32)

    def aliases(self) -> Array:
        """(n, 2): the founders that were joined."""
        roots = flatten(self.forest)
        moved = np.flatnonzero(roots != np.arange(len(roots), dtype=np.int32))
        return np.column_stack([self._founders[moved], self._founders[roots[moved]]])


def find_aliases(
    team: Team, atlas: Atlas, ball: Ball, sites: list[Site], most_ghosts: float
) -> Array:
    """Pairs of founders, (n, 2). Collective.

    Patches visit first, as _patches.pyx describes. Only where their scouts leave a doubt do their
    core points follow.
    """
    aliases: list[Array] = []
    points, boxes = np.empty((0, ball.width)), np.empty((0, 2 * ball.width))
    # A patch's box, its scout, the scout's founder, the part that sent it, and the patch itself:
    scouts = Exchange(
        team, atlas.owners, boxes, points, NO_FOUNDERS, NO_INDEXES, np.empty(0, PATCH)
    )
    wanted = Exchange(team, atlas.owners, NO_INDEXES)  # the nodes whose core points must follow
    cores = Exchange(team, atlas.owners, points, NO_FOUNDERS)  # a core point, and its founder

    def screen(site: Site, host: Marked, items: Items) -> None:
        its_boxes, its_scouts, founders, senders, patches = items
        meeting = Meeting(host, founders)
        marks = meeting.visitors_marks
        is_wanted = screen_patches(host.part, its_boxes, its_scouts, marks, meeting.forest)
        is_wanted |= patches["is_uniform"] == 0  # a scout speaks for one cluster only
        wanted.send(senders[is_wanted], patches["node"][is_wanted])
        aliases.append(meeting.aliases())

    def join(site: Site, host: Marked, items: Items) -> None:
        its_cores, founders = items
        meeting, visitors = Meeting(host, founders), Part(tree_of(its_cores, ball), ball)
        visitors.mark(meeting.visitors_marks[visitors.tree.ids])
        join_parts(host.part, visitors, meeting.forest)
        aliases.append(meeting.aliases())

    for site in sites:
        _send_scouts(scouts, site, atlas, most_ghosts)
    visit(sites, scouts, screen)
    del scouts
    wanted.deliver()
    for site in sites:
        _send_cores(cores, site, atlas, most_ghosts, wanted)
    visit(sites, cores, join)
    return joined(aliases, np.int64, 2)


def _hosts_of(site: Site) -> Array:
    """Of two parts, only one visits the other: the earlier or the later, so that all host alike."""
    near = site.reach
    return near[(near > site.number) == ((near + site.number) % 2 == 1)]


def _send_scouts(exchange: Exchange, site: Site, atlas: Atlas, most_ghosts: float) -> None:
    if not len(hosts := _hosts_of(site)):
        return
    marked = site.load()
    boxes = marked.part.tree.node_boxes()
    for some in some_at_a_time(hosts, len(boxes), exchange):
        patches, counts = find_patches(marked.part, atlas.boxes[some])
        require_few_ghosts(
            exchange.sent + len(patches), most_ghosts / 3
        )  # a patch is as three points
        addresses = np.repeat(some, counts)
        for span in exchange.spans(len(patches)):
            sent = patches[span].copy()
            scouts = marked.part.tree.points_at(sent["scout"].copy())
            founders = marked.clusters_at(sent["scout"])
            exchange.send(addresses[span], boxes[sent["node"]], scouts, founders, site.number, sent)


def _send_cores(
    exchange: Exchange, site: Site, atlas: Atlas, most_ghosts: float, wanted: Exchange
) -> None:
    if not wanted.count(site.number):
        return
    marked = site.load()
    is_chosen = np.zeros(len(marked.part), bool)
    for (nodes,) in wanted.batches(site.number):
        is_chosen |= cores_under(marked.part, nodes)
    hosts = _hosts_of(site)
    send_ghosts(
        exchange,
        marked.part,
        is_chosen,
        hosts,
        atlas,
        most_ghosts,
        lambda at: (marked.clusters_at(at),),
    )


def resolve(team: Team, aliases: Array) -> Callable[[Array], Array]:
    """Rank 0 joins the aliases. Returns the way from founders to the true ones. Collective."""
    what = "the list of clusters that cross from one partition to another"
    team.workspace.require(
        team.sum(len(aliases)) * ALIAS_BYTES, what, "cluster fewer points at once"
    )
    gathered = send_to(team, aliases)

    def join() -> tuple[Array, Array]:
        named, elements = np.unique(gathered.T.ravel(), return_inverse=True)
        forest = np.arange(len(named), dtype=np.int32)
        unite_pairs(forest, *np.split(elements.astype(np.int32), 2))
        true = named[flatten(forest)]
        return named[true != named], true[true != named]

    false, true = team.on_root(join)

    def true_founders(founders: Array) -> Array:
        if not len(false):
            return founders
        at = np.searchsorted(false, founders).clip(max=len(false) - 1)
        return np.where(false[at] == founders, true[at], founders)

    return true_founders


def number_clusters(
    team: Team, atlas: Atlas, sites: list[Site], true_founders: Callable[[Array], Array]
) -> int:
    """Replace founders by labels, and return how many there are. Collective.

    The serials are cut into equal *stretches*, and each rank numbers the founders in some of them.
    """
    points, workspace = int(atlas.sizes.sum()), team.workspace
    counts = [len(site.founders()) for site in sites]
    are_many = not workspace.fits(team.sum(sum(counts)) * FOUNDER_BYTES, Share.STEP)
    passes = workspace.passes_for(points // team.size * FOUNDER_BYTES) if are_many else 1
    length = points // (passes * team.size) + 1
    # A true founder, the part that asks, and its mark there:
    asked = Exchange(team, np.arange(team.size).repeat(passes), NO_FOUNDERS, NO_INDEXES, NO_INDEXES)
    for site in sites:
        founders = site.founders()
        for span in asked.spans(len(founders)):
            true = true_founders(founders[span])
            asked.send(true // length, true, site.number, np.arange(span.start, span.stop))
    asked.deliver()

    # A mark, its cluster's number among those that one rank numbered, and that rank:
    told = Exchange(team, atlas.owners, NO_INDEXES, NO_FOUNDERS, NO_INDEXES)
    own_count = 0
    for stretch in range(team.rank * passes, (team.rank + 1) * passes):
        founders, senders, marks = asked.take(stretch)
        distinct, numbers = distinct_of(founders)
        told.send(senders, marks, numbers + own_count, team.rank)
        own_count += len(distinct)
    told.deliver()

    first_labels = team.offsets(own_count)
    for site, count in zip(sites, counts, strict=True):
        labels = np.empty(count, np.int64)
        for marks, numbers, ranks in told.batches(site.number):
            labels[marks] = first_labels[ranks] + numbers
        site.keep_labels(labels)
    return int(first_labels[-1])
