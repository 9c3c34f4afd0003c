"""The splitter of text, against Python's own `csv`."""

import csv
import io
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine._io.csv._cells import by_column
from mpimine._io.csv._quotes import scan
from mpimine._io.csv.rows import split_rows
from mpimine._native.keys import Keys
from tests.support.examples import examples

pytestmark = pytest.mark.kernels

PARTS = [",", ",", " ", '"', "\n", "\r\n", "\t", "a", "é", "\N{NO-BREAK SPACE}", "a long word"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=40).map("".join)


def rows_of(text, delimiter, **how):
    rows = split_rows(text.encode(), delimiter, **how)
    return [rows.row(index) for index in range(len(rows))]


def csv_rows(text):
    records = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    rows = [[cell.strip() for cell in cells] for cells in records]
    return [cells for cells in rows if any(cells)]


@examples(4)
@given(TEXTS)
def test_cells_are_those_of_the_csv_module_wherever_a_record_ends(text):
    assert rows_of(text, ",") == csv_rows(text)
    assert rows_of(text, ",", keep_empty=False) == [list(filter(None, r)) for r in csv_rows(text)]
    data = text.encode()
    for end in scan(data, ord(","), b"", False)[:2]:
        assert csv_rows(data[:end].decode()) + csv_rows(data[end:].decode()) == csv_rows(text)


@given(st.text(" \t\nab", max_size=40))
def test_a_run_of_blanks_is_one_delimiter(text):
    assert rows_of(text, " ") == [line.split() for line in text.splitlines() if line.strip()]


def test_every_unicode_blank_is_trimmed_and_nothing_else():
    marks = [
        chr(code) for code in range(1, min(0x3100, sys.maxunicode)) if chr(code) not in ',"\r\n'
    ]
    cells = [f"{mark}x{mark}" for mark in marks]
    assert rows_of(",".join(cells), ",") == [[cell.strip() for cell in cells]]


def test_a_quote_in_a_comment_opens_no_cell():
    text = '//,"\na,"\n//"\n'
    assert rows_of(text, ",", comment=b"//") == [["a", "//"]]
    assert scan(text.encode(), ord(","), b"//", False) == (5, len(text), False)


def test_short_rows_give_empty_cells():
    rows = split_rows(b"a,more than a word\nb\nc,d,e", ",")
    picked = by_column(
        rows.text, rows.bounds, rows.offsets[:-1], rows.offsets[1:], np.array([1, 0])
    )
    assert Keys(*picked).texts() == ["more than a word", "", "d", "a", "b", "c"]
