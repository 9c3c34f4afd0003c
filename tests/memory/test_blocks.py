"""Blocks keep to their bytes however uneven the rows are, and steps run in passes."""

import doctest
import weakref

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import _memory
from mpimine._memory import columns
from mpimine._memory.blocks import block_spans, column_spans, joined_blocks
from mpimine._memory.passes import in_passes
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace


def test_the_packages_example_runs():
    failed, attempted = doctest.testmod(_memory)
    assert (failed, attempted > 0) == (0, True)


@given(st.lists(st.sampled_from([0, 1, 7, 40, 900]), max_size=80), st.integers(1, 30))
def test_blocks_cover_the_rows_and_keep_to_both_bounds(sizes, most_rows):
    rows = range(min(2, len(sizes)), len(sizes))
    blocks = list(block_spans(rows, lambda span: sum(sizes[span]), 100, most_rows))
    assert [row for span in blocks for row in range(span.start, span.stop)] == list(rows)
    assert all(sum(sizes[span]) <= 100 or len(sizes[span]) == 1 for span in blocks)
    assert all(0 < len(sizes[span]) <= most_rows for span in blocks)


def test_one_huge_row_leaves_the_other_blocks_large():
    sizes = [1] * 1000 + [10**6]
    assert len(list(block_spans(range(1001), lambda span: sum(sizes[span]), 500))) == 3


def test_a_shared_dictionary_is_not_counted_for_each_row():
    cells = pa.DictionaryArray.from_arrays(np.zeros(100, np.int8), ["x" * 5000])
    assert list(column_spans(pa.chunked_array([cells]), most_bytes=1000)) == [slice(0, 100)]


@pytest.mark.parametrize(
    "seen_as",
    [
        lambda column: column,
        lambda column: columns.mapped(lambda cells: cells, column),
        lambda column: columns.window(column, slice(20_000, None)),
    ],
)
def test_pieces_stay_small_where_text_grows_long(seen_as):
    workspace = Workspace(available_bytes=32 * 100_000)
    texts = pa.array(["a"] * 50_000 + ["b" * 5000] * 300)
    column = seen_as(columns.SpilledColumn.of(workspace, [texts]))
    pieces = [cells for (cells,) in columns.pieces(column)]
    assert max(cells.nbytes for cells in pieces) < 2 * workspace.bytes_for(Share.PIECE)
    assert [cell for cells in pieces for cell in cells.to_pylist()] == texts[
        -len(column) :
    ].to_pylist()


def test_small_blocks_are_joined_in_order():
    blocks = [(np.arange(size),) for size in (0, 2, 3, 9, 0, 1)]
    joined = [rows.tolist() for (rows,) in joined_blocks(blocks, 5)]
    assert joined == [[0, 1, 0, 1, 2], list(range(9)), [0]]


@pytest.mark.parametrize(("available", "most_held"), [(1, 10**9), (10**9, 1), (10**9, 10**9)])
def test_tables_wait_beside_arrays(available, most_held):
    workspace = Workspace(available_bytes=available)
    partitions = SpillPartitions(workspace, most_held=most_held)
    table, raw = pa.table({"name": ["tea", None, "jam"]}), np.arange(5, dtype=np.uint8)
    partitions.append(table[1:], raw)
    assert partitions.rows[0] == 2
    assert (workspace.spilled_bytes > 0) == (1 in (available, most_held))
    ((found, found_raw),) = partitions.drain()
    assert (found, found_raw.tolist(), workspace.held_bytes) == (table[1:], raw.tolist(), 0)


def test_a_pass_starts_only_once_the_last_answer_is_free():
    answers = []

    def step(number):
        assert all(answer() is None for answer in answers)
        rows = np.full(3, number)
        answers.append(weakref.ref(rows))
        return rows

    assert list(map(np.sum, in_passes(step, 3))) == [0, 3, 6]
