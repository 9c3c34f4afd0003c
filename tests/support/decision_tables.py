"""Small decision tables for property tests, and ways to run the jobs on them."""

import warnings
from collections import Counter
from math import log2

import numpy as np
from hypothesis import strategies as st

from tests.support.launching import share

RANKS = st.integers(1, 4)
# Thresholds so low that small tables take the paths meant for large ones.
LARGE_PATHS = {
    "table_least_narrowing_ranks": 2,
    "table_least_hashed_rows": 0,
    "table_least_single_share": 0,
    "table_light_rows": 0,
    "table_pass_hashes": 8,
    "table_pass_rows": 4,
    "table_least_message_rows": 0,
    "table_most_counts": 64,
    "table_trial_rows": 2,
    "table_wide_columns": 0,
}


def blocks_of(rows):
    """Tables in memory are read so many rows at a time."""
    return {"input_block_bytes": 0, "frame_fewest_block_rows": rows}


def spilling(available_bytes):
    """A rank has only so many bytes for its data, and reads a few rows at a time."""
    budget = {"budget_safe_share": 0, "budget_least_available_bytes": available_bytes}
    return budget | blocks_of(4) | {"table_trial_rows": 2}


PATHS = st.sampled_from([{}, LARGE_PATHS, spilling(400), spilling(1500)])


@st.composite
def tables(draw, most_attributes=6, most_rows=45, heaviest=2**55):
    """Rows and weights. Rows are near copies, so many pairs differ in one attribute or none."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, width = draw(st.integers(1, most_rows)), draw(st.integers(1, most_attributes)) + 1
    values = draw(st.integers(2, 5))
    differs = rng.random((rows, width)) < draw(st.sampled_from([1, 2, 9])) / width
    table = np.where(
        differs, rng.integers(0, values, (rows, width)), rng.integers(0, values, width)
    )
    table[:, -1] = rng.integers(0, draw(st.sampled_from([2, 3, 1])), rows)
    weights = np.ones(rows, int)
    if draw(st.booleans()):
        weights[1:] = rng.integers(0, draw(st.sampled_from([4, heaviest])), rows - 1)
    return (table * draw(st.sampled_from([1, -3, 2**60]))).tolist(), weights.tolist()


def weighted(rows, weights):
    """One matrix, and the options that name its last two columns."""
    return np.column_stack([rows, weights]), {"decision": len(rows[0]) - 1, "weight": len(rows[0])}


def own_share(comm, table):
    """This rank's rows of a matrix, a frame or a dict of columns; a path as it is."""
    if isinstance(table, dict):
        return {name: share(comm, column) for name, column in table.items()}
    return share(comm, table) if hasattr(table, "__len__") else table


def summary_of(comm, table, options):
    from mpimine.core import find_core

    return find_core(own_share(comm, table), comm=comm, **options).summary()


def core_of(on_ranks, ranks, table, tuned=None, **options):
    """The core's summary, which must be the same on every rank."""
    first, *others = on_ranks(ranks, summary_of, table, options, tuned=tuned)
    assert all(other == first for other in others)
    return first


def weighted_core(on_ranks, ranks, rows, weights, tuned, **options):
    table, weight = weighted(rows, weights)
    return core_of(on_ranks, ranks, table, tuned, **weight, **options)


def warnings_of(comm, function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(comm, *arguments)
    return "\n".join(str(warning.message) for warning in caught)


def classes_of(rows, weights, attributes):
    """The objects of each decision, in each class of the attributes."""
    classes = {}
    for row, weight in zip(rows, weights, strict=True):
        if weight:
            classes.setdefault(tuple(row[a] for a in attributes), Counter())[row[-1]] += weight
    return classes


def information(rows, weights, attributes):
    """About the decision, in bits."""

    def entropy(chosen):
        classes = classes_of(rows, weights, chosen).values()
        return sum(n * log2(own.total() / n) for own in classes for n in own.values()) / sum(
            weights
        )

    return entropy([]) - entropy(attributes)
