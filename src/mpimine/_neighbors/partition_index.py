"""A rank's partitions as k-d trees, and the index that tells every rank where all partitions lie.

A *partition* is one of the regions of partition.py, or a piece of one: --max-points cuts a region
down, and its first and last group are set apart.
"""

from collections.abc import Iterator

import numpy as np

from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._split import split_at, split_points
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition import Partitioner
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, column_range, joined
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

MOST_PARTITIONS = 25_000  # points over --max-points; every rank holds every partition's box

PointsWithIds = tuple[Array, Array]  # packed points, and their ids
Outline = tuple[Array, int]  # a partition's box, (1, 2 * width), and its size


@record(frozen=True)
class PartitionIndex:
    """Where all ranks' partitions lie, in rank order. None is empty."""

    numbers: range  # of this rank's partitions among all
    boxes: Array  # (all partitions, 2 * width): the lower corner, then the upper one
    sizes: Array
    owners: Array

    @staticmethod
    def of(team: Team, outlines: list[Outline], radius_test: RadiusTest) -> "PartitionIndex":
        """From this rank's partitions. Collective."""
        own = joined([box for box, _ in outlines], float, 2 * radius_test.width)
        # Bytes and lists are many times quicker to unpickle than arrays.
        boxes, sizes = zip(*team.allgather((own.tobytes(), [n for _, n in outlines])), strict=True)
        counts = list(map(len, sizes))
        first = sum(counts[: team.rank])
        return PartitionIndex(
            numbers=range(first, first + len(outlines)),
            boxes=np.frombuffer(b"".join(boxes)).reshape(-1, own.shape[1]).copy(),
            sizes=np.array([size for of_rank in sizes for size in of_rank], np.int64),
            owners=np.repeat(np.arange(team.size), counts),
        )


@record(frozen=True)
class LocalPartitions(PartitionIndex):
    """The partition index, together with the trees of this rank's partitions, all in memory."""

    partitioner: Partitioner
    trees: list[Tree]

    @classmethod
    def build(
        cls,
        team: Team,
        partitioner: Partitioner,
        regions: list[Array],
        radius_test: RadiusTest,
        max_points: int | None = None,
    ) -> "LocalPartitions":
        """Collective. It takes over `regions`, the packed points that the partitioner sent here."""
        if max_points:
            require_few_partitions(team.sum(sum(partitioner.sizes)), max_points)
        ids = np.arange(sum(partitioner.sizes), dtype=np.uint32)
        pieces = zip(regions, np.split(ids, np.cumsum(partitioner.sizes)[:-1]), strict=True)
        is_alone = team.size == 1
        trees = [
            tree for piece in pieces for tree in trees_of(piece, radius_test, max_points, is_alone)
        ]
        partition_index = PartitionIndex.of(team, list(map(outline_of, trees)), radius_test)
        return cls(**vars(partition_index), partitioner=partitioner, trees=trees)

    def zeros(self, dtype: type) -> list[Array]:
        """An array by tree index for each tree. They are views of one, which gets large pages."""
        sizes = [len(tree) for tree in self.trees]
        return np.split(np.zeros(sum(sizes), dtype), np.cumsum(sizes, dtype=int))[:-1]


def require_few_partitions(points: int, max_points: int) -> None:
    """Refuse a --max-points that is too small for so many points."""
    if points > MOST_PARTITIONS * max_points:
        raise UserError(
            f"--max-points {max_points} would make over {MOST_PARTITIONS:,} partitions, the limit; "
            "raise it"
        )


def tree_of(points: Array, radius_test: RadiusTest, by_space: bool = False) -> Tree:
    """A k-d tree that takes over the array of packed points. A point's id is its row."""
    return Tree(
        points, np.arange(len(points), dtype=np.uint32), radius_test.column_scales, by_space
    )


def trees_of(
    region: PointsWithIds, radius_test: RadiusTest, max_points: int | None, is_alone: bool
) -> list[Tree]:
    """A tree for each partition of a region. The trees take over the region's arrays.

    `is_alone` says that there is no other region.
    """
    pieces = [region]
    if radius_test.has_groups and not is_alone:
        pieces = list(_set_end_groups_apart(region, radius_test))
    if max_points:
        pieces = [
            partition for piece in pieces for partition in _cut_down(piece, max_points, radius_test)
        ]
    return [Tree(points, ids, radius_test.column_scales) for points, ids in pieces if len(ids)]


def outline_of(tree: Tree) -> Outline:
    """A partition's entry in the partition index: its box and its number of points."""
    return tree.node_boxes()[:1].copy(), len(tree)


def _halves(piece: PointsWithIds, cut: int) -> tuple[PointsWithIds, PointsWithIds]:
    points, ids = piece
    return (points[:cut], ids[:cut]), (points[cut:], ids[cut:])


def _set_end_groups_apart(piece: PointsWithIds, radius_test: RadiusTest) -> Iterator[PointsWithIds]:
    """Only its first and last group can reach beyond a region, and each needs a box of its own."""
    groups = piece[0][:, radius_test.dimensions]
    if len(groups) and (first := groups.min()) < (last := groups.max()):
        for bound in (np.nextafter(first, np.inf), last):
            lower, piece = _halves(piece, split_at(*piece, radius_test.dimensions, bound))
            yield lower
    yield piece


def _cut_down(
    piece: PointsWithIds, max_points: int, radius_test: RadiusTest
) -> Iterator[PointsWithIds]:
    """Halve a piece until it has at most `max_points` points, or all are identical."""
    points, ids = piece
    if len(ids) <= max_points or np.array_equal(*column_range(points)):
        yield piece
        return
    for half in _halves(piece, split_points(points, ids, radius_test.column_scales)):
        yield from _cut_down(half, max_points, radius_test)
