"""The memory that the job takes. All of it must fit: nothing goes to scratch."""

from mpimine._data.points.points import Points
from mpimine._data.points.space import Space
from mpimine._mpi.team import Team
from mpimine._neighbors.metrics import SQUARES
from mpimine._neighbors.radius import LEAST_GEMM_DIMENSIONS
from mpimine._utils.tuning import tuning
from mpimine.hdbscan.options import HdbscanOptions

AXIS_BYTES = 10  # that a rank adds for each coordinate of its points
GEMM_AXIS_BYTES = 20  # where products may serve: a tree, and the points on their way out of it
CLUSTER_BYTES = 250  # for each cluster of the condensed tree, which every rank holds
CLUSTERS_PER_PIECE = 0.35  # of the points over M, as in smooth data
SCORED_BYTES, SCORED_AXIS_BYTES = 60, 16  # that the validity adds for a point, and for each axis
MODEL_GROWTH = 2.4  # over its file
UNKNOWN = "the number of clusters in the tree, which every rank holds; a typical one is counted"


def memory_needed(team: Team, points: Points, scale: float, options: HdbscanOptions) -> int:
    """The bytes that the fullest rank needs, with `scale` times the points. Collective."""
    total, as_read = team.sum(len(points.coordinates)) * scale, points.coordinates[:0]
    space = Space.of(vars(options.settled(as_read.shape[1])), None)
    embedded = space.embed(as_read)
    is_copied = options.standardize or embedded is not as_read
    axis_bytes = AXIS_BYTES + embedded.itemsize * is_copied
    if space.geometry.norm == SQUARES and embedded.shape[1] >= LEAST_GEMM_DIMENSIONS:
        axis_bytes = GEMM_AXIS_BYTES
    own = total / team.size * (tuning.hdbscan_point_bytes + axis_bytes * embedded.shape[1])
    if options.is_scored:
        scored = SCORED_BYTES + 8 * len(options.sizes) + SCORED_AXIS_BYTES * embedded.shape[1]
        own += total / team.size * scored
    clusters = CLUSTERS_PER_PIECE * total / max(min(options.sizes), options.k)
    return int(team.max(points.nbytes) * scale + own + clusters * CLUSTER_BYTES)


def memory_for_model(team: Team, file_bytes: int) -> int:
    """The bytes that a rank needs for a new selection from a saved model of this size."""
    return int(MODEL_GROWTH * file_bytes / team.size)
