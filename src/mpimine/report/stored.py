"""Pick rows from stored datasets of any length, in bounded memory."""

import h5py
import numpy as np

from mpimine._utils.arrays import Array, spans


def highest_rows(count: int, *keys: h5py.Dataset) -> Array:
    """The rows that are highest by the first dataset, then the next; the earliest among equals."""
    rows, values = np.empty(0, np.int64), np.empty((len(keys), 0))
    for span in spans(0, len(keys[0]), 1 << 18):
        block = np.array([key[span] for key in keys], float)
        rivals = (
            np.flatnonzero(block[0] >= values[0, -1])
            if len(rows) == count
            else np.arange(block.shape[1])
        )
        rows, values = np.append(rows, span.start + rivals), np.hstack([values, block[:, rivals]])
        best = np.lexsort(-values[::-1])[:count]
        rows, values = rows[best], values[:, best]
    return rows


def rows_of(dataset: h5py.Dataset, rows: Array) -> Array:
    """`dataset[rows]`, for rows in any order. h5py takes only ascending ones."""
    ascending, back = np.unique(rows, return_inverse=True)
    return dataset[ascending][back] if len(rows) else dataset[:0]
