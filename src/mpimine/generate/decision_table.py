"""A synthetic decision table: a few cases, drawn again and again."""

import numpy as np

from mpimine._io.write.inputs import StoredTable
from mpimine.generate.chunks import Chunks, resampled

CASES = 107
ATTRIBUTES = 12


def synthetic_table(chunks: Chunks) -> StoredTable:
    """This rank's rows."""
    return resampled(small_table(chunks.seed), chunks)


def small_table(seed: int) -> StoredTable:
    """Cases whose decision three attributes settle, each with a pair that only it tells apart."""
    rng = np.random.default_rng(seed)
    cases = rng.integers(0, 3, (CASES, ATTRIBUTES), np.uint8)
    deciding = rng.choice(ATTRIBUTES, 3, replace=False)
    for row, attribute in enumerate(deciding):
        cases[row] = cases[-1]
        cases[row, attribute] = (cases[row, attribute] + 1) % 3
    columns = [*cases.T, (cases[:, deciding].sum(axis=1) % 3).astype(np.uint8)]
    names = [f"a{number + 1}" for number in range(ATTRIBUTES)] + ["decision"]
    return StoredTable(names, [column.dtype for column in columns], CASES, lambda: iter([columns]))
