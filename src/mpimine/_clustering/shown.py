"""Labels and the catalogue as a workbook and a notebook show them."""

from mpimine._clustering.result import Clustering
from mpimine._clustering.summary import SHOWN_AXES
from mpimine._framework.registry import find_job
from mpimine._io.write.shown import ShownTable
from mpimine._neighbors.units import unit_of

ROW_MEANINGS = {
    "row": "the row of the input, counted from 0 and without the header",
    "label": "the row's cluster; -1 is none",
    "nearest": "the row's cluster, or for noise that of the nearest clustered point",
}
MEANINGS_BY_JOB = {
    "dbscan": {"kind": "core is in a dense place, border beside one, and noise in no cluster"},
    "hdbscan": {
        "probability": "how firmly the point belongs to its cluster",
        "outlier_score": "from 0 to 1: how much sparser it is than its cluster's densest part",
    },
}
CLUSTER_MEANINGS = {
    "label": "the cluster's number",
    "size": "the number of its points",
    "core": "the number of its core points",
    "radius": "the root mean square distance of its points from its centre",
    "representative": "the row of the input, counted from 0, that is nearest to its centre",
}


def shown_labels(result: Clustering) -> ShownTable:
    """In the input's order."""
    own = MEANINGS_BY_JOB[result.job]
    rows = find_job(result.job).rows(result)
    return ShownTable(rows, shares=own.keys() & {"probability"}, meanings=ROW_MEANINGS | own)


def shown_clusters(result: Clustering) -> ShownTable:
    """The largest first."""
    details = ["lower", "upper", "weighted centre"]
    details += ["centre"] * (len(result.columns) > SHOWN_AXES)
    hidden = {f"{detail} {axis}" for detail in details for axis in result.columns}
    if "weight" not in result.catalogue.arrays:
        hidden.add("weight")
    meanings = dict(CLUSTER_MEANINGS)
    if unit := unit_of(result.parameters):
        meanings["radius"] += f", in {unit}"
    return ShownTable(
        result.catalogue.blocks(),
        ranking=[("size", "descending")],
        meanings=meanings,
        is_detail=hidden.__contains__,
    )
