"""Stored nested clusters. With its points and spanning tree, the result is a model."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import chain

import numpy as np

from mpimine._clustering import layout as clustering
from mpimine._clustering.layout import AXES, ROWS
from mpimine._data.points.options import PointOptions
from mpimine._data.points.passthrough import numbered_rows, with_free_names
from mpimine._framework.job import Rows
from mpimine._framework.layout import (
    Contents,
    Dataset,
    DatasetRows,
    Dimension,
    ResultLayout,
    Stored,
    Stream,
    by_entry,
    check_parameters,
)
from mpimine._memory.columns import whole
from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._forest import flatten, unite_pairs
from mpimine._neighbors.partition import MOST_POINTS
from mpimine._utils.arrays import Array, spans
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.algorithm.selection import Selection
from mpimine.hdbscan.algorithm.spanning import EDGE, LINK, SpanningTree, as_links
from mpimine.hdbscan.options import HdbscanOptions, SelectionOptions
from mpimine.hdbscan.result import Model, NestedClusters

TOTALS = clustering.TOTALS | {
    "tree_weight": float | int,
    "counts": {"points": int},
    "validity": float | int | None,
}
_tree_clusters, _chosen = Dimension("clusters of the tree"), Dimension("chosen clusters")
_points, _vertices, _edges = (
    Dimension(f"{name} in its model", spread=True) for name in ("points", "vertices", "edges")
)

BY_ROW = [
    Dataset("probabilities", np.float64, ROWS),
    Dataset("outlier_scores", np.float64, ROWS),
    Dataset("condensed_tree/last_cluster", np.int32, ROWS),
    Dataset("condensed_tree/last_level", np.float64, ROWS),
]
HIERARCHY = [  # in the order of the fields of `Hierarchy`
    Dataset("condensed_tree/parent", np.int32, _tree_clusters, large=True),
    Dataset("condensed_tree/birth", np.float64, _tree_clusters, large=True),
    Dataset("condensed_tree/end", np.float64, _tree_clusters, large=True),
    Dataset("condensed_tree/size", np.int64, _tree_clusters, large=True),
    Dataset("condensed_tree/stability", np.float64, _tree_clusters, large=True),
    Dataset("condensed_tree/first_point", np.int64, _tree_clusters, large=True),
]
SELECTION = [  # in the order of the fields of `Selection`
    Dataset("selection/clusters", np.int64, _chosen, indexes=_tree_clusters, large=True),
    Dataset("selection/reaches", np.float64, _chosen, large=True),
]
POINTS = [
    Dataset("model/points", np.floating, _points, AXES, optional=True),
    Dataset("model/masses", np.number, _points, optional=True),
    Dataset("model/serials", np.int64, _vertices, optional=True),  # each vertex's point
]
EDGES = [  # in the order of the fields of `LINK`
    Dataset("model/first", np.int64, _edges, optional=True),
    Dataset("model/second", np.int64, _edges, optional=True),
    Dataset("model/level", np.float64, _edges, optional=True),
]
# The same as one rank's `EDGE`s. No file or pickle has it: it passes to the caller of `n_jobs`.
PACKED_EDGES = Dataset("packed edges", np.int32, _edges, EDGE.itemsize // 4)


def pack(result: NestedClusters) -> Contents:
    """The condensed tree, and this rank's rows, clusters and share of the model."""
    contents = clustering.pack_clustering(result)
    contents.totals |= {"tree_weight": result.tree_weight, "counts": result.counts}
    if result.validity is not None:
        contents.totals["validity"] = result.validity
    by_row = result.probabilities, result.outlier_scores, result.last_clusters, result.last_levels
    contents.values |= by_entry(BY_ROW, by_row)
    contents.values |= by_entry(HIERARCHY, vars(result.hierarchy).values())
    contents.values |= by_entry(SELECTION, vars(result.selection).values())
    if model := result.model:
        rank = result.comm.rank if result.comm else 0
        contents.values |= by_entry(POINTS, [model.coordinates, model.masses, model.global_indices])
        contents.streams.append(_edge_stream(model.tree, rank))
        contents.share = (contents.share() | {"rank": rank, "starts": model.tree.starts}).copy
    return contents


def _edge_stream(tree: SpanningTree, rank: int) -> Stream:
    """This rank's edges, with their ends as vertices."""
    sizes = {_edges: len(tree.inner) + len(tree.crossing)}
    cut = list(spans(0, len(tree.inner), tuning.write_block_rows))

    def blocks(_: Sequence[Dataset]) -> Iterator[DatasetRows]:
        inner = (as_links(tree.inner[span], tree.starts[rank]) for span in cut)
        for links in chain(inner, [tree.crossing]):
            yield by_entry(EDGES, (links[name] for name in LINK.names or ()))

    def packed_blocks(_: Sequence[Dataset]) -> Iterator[DatasetRows]:
        for span in cut:
            words = _words(tree.inner[span]).copy()
            for end in (0, 1):
                words[:, end] += tree.starts[rank]
            yield {PACKED_EDGES: words}
        yield {PACKED_EDGES: _words(tree.crossing.astype(EDGE))}

    return Stream(
        EDGES, sizes, blocks, (EDGES, lambda: Stream([PACKED_EDGES], sizes, packed_blocks))
    )


def _words(edges: Array) -> Array:
    """A view of `EDGE`s as rows of int32, which NumPy copies far faster than records."""
    return edges.view(np.int32).reshape(-1, EDGE.itemsize // 4)


def check(stored: Stored) -> None:
    """Refuse parameters that no tree could have had. A new selection takes over all of them."""
    clustering.check_clustering(stored)
    required = [field.name for field in fields(SelectionOptions)]
    required += ["min_samples", "standardize", "decimal", "missing_words"]
    others = [field.name for field in fields(PointOptions)]
    check_parameters(stored.parameters, HdbscanOptions, required, others)
    if not isinstance(stored.parameters["min_cluster_size"], int):
        raise ValueError("its parameter 'min_cluster_size' is no number")
    least = stored.parameters["min_samples"]
    if not isinstance(least, int) or least > stored.totals["counts"]["points"]:
        raise ValueError("its parameter 'min_samples' is out of range")


def unpack(stored: Stored) -> NestedClusters:
    """The reverse of `pack`, with a slab of the rows, the catalogue and the model. Collective."""
    probabilities, outlier_scores, last_clusters, last_levels = stored.read(BY_ROW)
    points = int(np.count_nonzero(last_clusters >= 0))
    result = clustering.unpack_clustering(
        NestedClusters,
        stored,
        probabilities=probabilities,
        outlier_scores=outlier_scores,
        last_clusters=last_clusters,
        last_levels=last_levels,
        hierarchy=hierarchy_in(stored),
        selection=selection_in(stored),
        tree_weight=stored.totals["tree_weight"],
        validity=stored.totals.get("validity"),
        model=_model(stored, points) if POINTS[0] in stored else None,
    )
    if stored.is_fresh:
        return result
    if not _within(whole(result.labels), -1, len(result.selection)):
        raise ValueError("its labels are out of range")
    if not _within(last_clusters, -1, len(result.hierarchy)):
        raise ValueError("its points' last clusters are out of range")
    return result


def hierarchy_in(stored: Stored) -> Hierarchy:
    """All of the condensed tree's clusters."""
    tree = Hierarchy(*stored.read(HIERARCHY))
    parents, children = tree.parent[1:], np.arange(1, len(tree))
    if not len(tree) or tree.parent[0] != -1 or not ((parents >= 0) & (parents < children)).all():
        raise ValueError("its condensed tree is no tree")  # in which a parent comes first
    if not _within(tree.size, 1, stored.totals["counts"]["points"] + 1):
        raise ValueError("the sizes in its condensed tree are out of range")
    return tree


def selection_in(stored: Stored) -> Selection:
    """The chosen clusters."""
    return Selection(*stored.read(SELECTION))


def _model(stored: Stored, points: int) -> Model | None:
    """With this rank's next `points`. It refuses the damage that the kernels would trip over."""
    stored.claim(_points, points)
    if stored.is_fresh:  # the shares of all ranks, now on one
        if points > MOST_POINTS:  # one rank can't hold their tree
            return None
        coordinates, masses, global_indices = stored.read(POINTS)
        edges = stored.node(PACKED_EDGES.path).reshape(-1).view(EDGE)
        tree = SpanningTree(np.array([0, points]), edges, np.empty(0, LINK))
        return Model(coordinates, masses, tree, global_indices)
    if share := stored.share:
        starts = share["starts"]
    else:
        stored.require_size(_vertices, stored.size(_points))
        stored.require_size(_edges, stored.size(_points) - 1)
        starts = stored.team.offsets(len(stored.own(_vertices)))
    coordinates, masses, global_indices = stored.read(POINTS)
    first, second, levels = stored.read(EDGES)
    is_sound = all(_within(numbers, 0, starts[-1]) for numbers in (global_indices, first, second))
    is_sound &= masses is None or bool(np.isfinite(masses).all())
    if not (is_sound and _within(levels, 0, np.inf)):
        raise ValueError("its model has values that are out of range")
    clustering.check_points(stored, coordinates)
    links = np.empty(len(levels), LINK)
    for name, values in zip(LINK.names or (), (first, second, np.abs(levels)), strict=True):
        links[name] = values  # without -0.0, since heights are sorted by their bits
    if share:
        tree = SpanningTree.of_own_links(share["rank"], starts, links)
    else:
        tree = SpanningTree.of_links(stored.team, starts, links)
    # Checksums vouch for a tree, and one rank's share of several is none.
    if not stored.checksums and len(starts) == stored.team.size + 1:
        _check_spanning_tree(stored.team, tree)
        _check_permutation(stored.team, starts, global_indices)
    return Model(coordinates, masses, tree, global_indices)


def _check_spanning_tree(team: Team, tree: SpanningTree) -> None:
    """Refuse edges that are not n - 1 which connect the n vertices. Collective.

    Each rank joins its own vertices into components, and the edges between ranks must join those.
    """
    start, stop = tree.starts[team.rank : team.rank + 2]
    roots = _roots(stop - start, tree.inner["first"], tree.inner["second"])
    is_root = roots == np.arange(len(roots), dtype=np.int32)
    component_starts = team.offsets(int(np.count_nonzero(is_root)))
    crossing = np.concatenate(team.allgather(tree.crossing))
    ends = np.stack([crossing["first"], crossing["second"]])
    is_own = (start <= ends) & (ends < stop)
    components = np.zeros_like(ends)
    own = np.searchsorted(np.flatnonzero(is_root), roots[ends[is_own] - start])
    components[is_own] = component_starts[team.rank] + own
    is_apart = _roots(component_starts[-1], *team.allreduce(components)).any()
    if is_apart or team.sum(len(tree.inner)) + len(crossing) != tree.starts[-1] - 1:
        raise ValueError("its spanning tree is no tree")


def _roots(count: int, first: Array, second: Array) -> Array:
    """For each of `count` vertices, the lowest that these edges connect it to."""
    forest = np.arange(count, dtype=np.int32)
    unite_pairs(forest, first.astype(np.int32), second.astype(np.int32))
    return flatten(forest)


def _check_permutation(team: Team, starts: Array, global_indices: Array) -> None:
    """Refuse vertices that don't stand for each point once. Collective."""
    route = Route(team, np.searchsorted(starts, global_indices, side="right") - 1)
    is_seen = np.zeros(len(global_indices), bool)
    is_seen[route.send(global_indices) - starts[team.rank]] = True
    if not is_seen.all():
        raise ValueError("its vertices don't match its points")


def _within(values: Array, least: float, stop: float) -> bool:
    return bool(((least <= values) & (values < stop)).all())


def rows(result: NestedClusters) -> Rows:
    """This rank's rows for CSV and Parquet."""
    answers = {
        "label": result.labels,
        "probability": result.probabilities,
        "outlier_score": result.outlier_scores,
    } | result.further_columns
    return numbered_rows(
        result.first_row, with_free_names(result.kept, {"row", *answers}) | answers
    )


LAYOUT = ResultLayout(
    result_type=NestedClusters,
    totals=TOTALS,
    entries=[*clustering.ENTRIES, *BY_ROW, *HIERARCHY, *SELECTION, *POINTS, *EDGES],
    pack=pack,
    unpack=unpack,
    check=check,
)
