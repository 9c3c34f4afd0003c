"""Stored nested clusters. With its points and spanning tree, the result is a model."""

import numpy as np

from mpimine._clustering import layout as clustering
from mpimine._clustering.layout import AXES, ROWS
from mpimine._data.points.passthrough import numbered_rows, with_free_names
from mpimine._framework.job import Rows
from mpimine._framework.layout import Contents, Dataset, Dimension, ResultLayout, Stored, by_entry
from mpimine._memory.columns import whole
from mpimine._utils.arrays import Array
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.algorithm.selection import Selection
from mpimine.hdbscan.algorithm.spanning import LINK, SpanningTree
from mpimine.hdbscan.result import Model, NestedClusters

TOTALS = clustering.TOTALS | {"tree_weight": float | int, "counts": dict}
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


def pack(result: NestedClusters) -> Contents:
    """The condensed tree, and this rank's rows, clusters and share of the model."""
    contents = clustering.pack_clustering(result)
    contents.totals |= {"tree_weight": result.tree_weight, "counts": result.counts}
    by_row = result.probabilities, result.outlier_scores, result.last_clusters, result.last_levels
    contents.values |= by_entry(BY_ROW, by_row)
    contents.values |= by_entry(HIERARCHY, vars(result.hierarchy).values())
    contents.values |= by_entry(SELECTION, vars(result.selection).values())
    if model := result.model:
        rank = result.comm.rank if result.comm else 0
        links = model.tree.links(rank)
        contents.values |= by_entry(POINTS, [model.coordinates, model.masses, model.global_indices])
        contents.values |= by_entry(EDGES, (links[name] for name in LINK.names or ()))
        contents.share = (contents.share() | {"rank": rank, "starts": model.tree.starts}).copy
    return contents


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
        model=_model(stored, points) if POINTS[0] in stored else None,
    )
    if not _within(whole(result.labels), -1, len(result.selection)):
        raise ValueError("its labels are out of range")
    return result


def hierarchy_in(stored: Stored) -> Hierarchy:
    """All of the condensed tree's clusters."""
    return Hierarchy(*stored.read(HIERARCHY))


def selection_in(stored: Stored) -> Selection:
    """The chosen clusters."""
    return Selection(*stored.read(SELECTION))


def _model(stored: Stored, points: int) -> Model:
    """With this rank's next `points`. It refuses the damage that the kernels would trip over."""
    stored.claim(_points, points)
    if share := stored.share:
        starts = share["starts"]
    else:
        stored.require_size(_vertices, stored.size(_points))
        stored.require_size(_edges, stored.size(_points) - 1)
        starts = stored.team.offsets(len(stored.own(_vertices)))
    coordinates, masses, global_indices = stored.read(POINTS)
    first, second, levels = stored.read(EDGES)
    is_sound = all(_within(numbers, 0, starts[-1]) for numbers in (global_indices, first, second))
    if not (is_sound and _within(levels, 0, np.inf) and np.isfinite(coordinates).all()):
        raise ValueError("its model has values that are out of range")
    links = np.empty(len(levels), LINK)
    for name, values in zip(LINK.names or (), (first, second, levels), strict=True):
        links[name] = values
    if share:
        tree = SpanningTree.of_own_links(share["rank"], starts, links)
    else:
        tree = SpanningTree.of_links(stored.team, starts, links)
    return Model(coordinates, masses, tree, global_indices)


def _within(values: Array, least: float, stop: float) -> bool:
    return bool(((least <= values) & (values < stop)).all())


def rows(result: NestedClusters) -> Rows:
    """This rank's rows for CSV and Parquet."""
    answers = {
        "label": result.labels,
        "probability": result.probabilities,
        "outlier_score": result.outlier_scores,
    }
    return numbered_rows(
        result.first_row, with_free_names(result.kept, {"row", *answers}) | answers
    )


LAYOUT = ResultLayout(
    result_type=NestedClusters,
    totals=TOTALS,
    entries=[*clustering.ENTRIES, *BY_ROW, *HIERARCHY, *SELECTION, *POINTS, *EDGES],
    pack=pack,
    unpack=unpack,
)
