"""The bytes of memory and scratch that clustering takes. `width` is that of a packed point."""

from mpimine._memory.workspace import Share, Workspace

LEAST_TILE_POINTS = 16
MOST_TILE_POINTS = 1 << 22  # larger ones are no quicker


def memory_needed(points: int, width: int, eps_count: int = 1) -> int:
    """The bytes that a rank needs beside its points, to cluster them by trees in memory."""
    return points * (16 * width + 16 + 9 * eps_count)


def memory_for_copies(points: int, width: int) -> int:
    """The bytes that --assign-noise or --min-duration adds to that, in memory or in scratch."""
    return points * (16 * width + 40)


def memory_for_products(points: int, total: int, width: int, eps_count: int) -> int:
    """A rank holds its own points, their float32 copies, and a few numbers for all `total`."""
    return points * (12 * width + 200) + total * (56 + 20 * eps_count)


def scratch_needed(points: int, width: int, eps_count: int) -> int:
    """A rank's peak with tiles: the sorted points, and for each eps the boundaries and labels."""
    return points * (8 * width + 4 + eps_count * (2 * width + 8))


def memory_for_tile(points: int, width: int) -> int:
    """The bytes of a tile, with its tree, its boundary's tree and a few numbers for each point."""
    return points * (18 * width + 68)


def tile_points(workspace: Workspace, width: int) -> int:
    """The most points that a tile is meant to hold."""
    fitting = workspace.rows_for(Share.STEP, memory_for_tile(1, width), MOST_TILE_POINTS)
    return max(fitting, LEAST_TILE_POINTS)
