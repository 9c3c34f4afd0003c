"""A synthetic decision table, whose rows are drawn with replacement from a few objects."""

import numpy as np

from mpimine._io.write.inputs import StoredTable
from mpimine.generate.chunks import Chunks, resampled

OBJECTS = 107
ATTRIBUTES = 12


def synthetic_table(chunks: Chunks) -> StoredTable:
    """Draw this rank's rows of the table."""
    return resampled(small_table(chunks.seed), chunks)


def small_table(seed: int) -> StoredTable:
    """Make the objects. Three attributes determine their decision, and these are the core.

    For each of the three, some pair of objects differs in that attribute alone.
    """
    rng = np.random.default_rng(seed)
    objects = rng.integers(0, 3, (OBJECTS, ATTRIBUTES), np.uint8)
    deciding = rng.choice(ATTRIBUTES, 3, replace=False)
    for row, attribute in enumerate(deciding):
        objects[row] = objects[-1]
        objects[row, attribute] = (objects[row, attribute] + 1) % 3
    columns = [*objects.T, (objects[:, deciding].sum(axis=1) % 3).astype(np.uint8)]
    names = [f"a{number + 1}" for number in range(ATTRIBUTES)] + ["decision"]
    return StoredTable(
        names, [column.dtype for column in columns], OBJECTS, lambda: iter([columns])
    )
