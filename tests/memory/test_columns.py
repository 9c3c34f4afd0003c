"""Columns that lie in scratch, against the arrays that they stand for."""

import pickle
from itertools import pairwise

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from mpimine._memory import columns
from mpimine._memory.columns import SpilledColumn
from mpimine._memory.passes import PassAssignment
from mpimine._memory.workspace import Workspace

SEEDS = st.integers(0, 2**32)
COUNTS = st.sampled_from([0, 1, 90])


def in_scratch(column, rng):
    """In blocks of any size, some empty, with room for pieces of a few rows."""
    cuts = [0, *sorted(rng.integers(0, len(column) + 1, 6)), len(column)]
    blocks = (column[start:stop] for start, stop in pairwise(cuts))
    return SpilledColumn.of(Workspace(available_bytes=5000), blocks)


@given(SEEDS, COUNTS, st.integers(0, 99), st.integers(0, 99))
def test_a_slice_is_the_arrays(seed, count, start, stop):
    rng = np.random.default_rng(seed)
    points = rng.random((count, 3))
    names = pa.array([str(row) if row % 7 else None for row in range(count)], pa.string())
    assert np.array_equal(in_scratch(points, rng)[start:stop], points[start:stop])
    assert in_scratch(names, rng)[start:stop].to_pylist() == names.to_pylist()[start:stop]


@given(SEEDS, COUNTS, st.booleans())
def test_steps_give_the_same_in_memory_and_beyond(seed, count, is_lazy):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 9, count)
    column = in_scratch(values, rng) if is_lazy else values
    sums = columns.mapped(np.add, column, columns.counting(column, 5))
    assert pickle.loads(pickle.dumps(sums)).tolist() == (values + 5 + np.arange(count)).tolist()
    odd = columns.rewritten(lambda some: some[some % 2 == 1], column)
    assert columns.whole(odd).tolist() == values[values % 2 == 1].tolist()
    assert columns.count_where(lambda some: some > 4, column) == (values > 4).sum()
    assert columns.rows_at(column, np.arange(0, count, 4)).tolist() == values[::4].tolist()
    assert (len(list(columns.pieces(column))) > 1) == (is_lazy and count > 1)


@given(SEEDS, COUNTS, st.integers(1, 4))
def test_a_deal_parts_rows_and_puts_answers_back(seed, count, passes):
    rng = np.random.default_rng(seed)
    pass_of_row, rows = rng.integers(0, passes + 1, count), np.arange(count)
    deal = PassAssignment(Workspace(), in_scratch(pass_of_row, rng), passes)
    wanted = [rows[pass_of_row == pass_number].tolist() for pass_number in range(passes)]
    assert [part[:].to_pylist() for part in deal.split(in_scratch(pa.array(rows), rng))] == wanted
    merged = deal.merge(deal.split(rows))
    assert merged[:].tolist() == np.where(pass_of_row < passes, rows, -1).tolist()
