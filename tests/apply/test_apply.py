"""What `apply` does for every kind of model, tried with one that echoes its input."""

import pickle
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from inspect import signature
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mpimine
from mpimine import UserError
from mpimine.apply.applier import Applier
from mpimine.itemsets import frequent_itemsets, job
from tests.support.launching import share

CELLS = pa.table(
    {
        "text": ["é", None, "", "=1+1", "a,b"],
        "a/b": [1, None, 3, 2**60, 5],
        "float": [0.5, None, 1.5, 2.5, 3.5],
        "flag": [True, False, None, True, True],
        "list": pa.array([["a"], [], None, ['"', "c"], ["d"]], pa.large_list(pa.string())),
        "time": [datetime(2024, 1, day, 3, tzinfo=UTC) for day in range(1, 6)],
        "day": [date(2024, 1, 1), None, None, None, None],
        "price": [Decimal("1.10")] * 5,
    }
)
NUMBERED = CELLS.add_column(0, "row", pa.array(range(5)))


class Echo(Applier):
    takes = ("keep",)
    numbered = "row"

    def rows(self, source):
        self.rows_read = len(source)
        rows = source.add_column(0, "row", pa.array(range(len(source)), pa.int64()))
        yield from [rows[:1], rows[1:]]

    def totals(self):
        return {"echoed": self.team.sum(self.rows_read)}


def echo(comm, folder, options):
    model = frequent_itemsets([["a"]], min_count=1, replicated=True, comm=comm)
    model.save(folder / "model.h5")
    with patch.object(job, "JOB", replace(job.JOB, applier=Echo)):
        applied = mpimine.apply(folder / "model.h5", share(comm, CELLS), comm=comm, **options)
    applied.save(folder / "rows.h5")
    pickle.loads(pickle.dumps(applied)).save(folder / "rows.parquet")
    return applied.to_pandas(), applied.summary(), str(applied)


def reopened(comm, path):
    applied = mpimine.load(path, comm=comm)
    return pa.concat_tables(applied.blocks()), applied.summary(), str(applied)


@pytest.mark.parametrize(("ranks", "held_bytes"), [(1, 10**6), (4, 1)])
def test_rows_keep_their_order_numbers_and_types(on_ranks, tmp_path, ranks, held_bytes):
    tuned = {"apply_most_held_bytes": held_bytes}
    frame, summary, text = on_ranks(ranks, echo, tmp_path, {}, tuned=tuned)[0]
    assert frame.equals(NUMBERED.to_pandas())
    assert summary == {"model": "itemsets", "echoed": 5}
    assert text.startswith("echoed: 5\n5 rows:")
    assert pq.read_table(tmp_path / "rows.parquet").to_pylist() == NUMBERED.to_pylist()
    shares = on_ranks(3, reopened, tmp_path / "rows.h5")
    assert pa.concat_tables(rows for rows, _, _ in shares) == NUMBERED
    assert shares[-1][1:] == (summary, text)


def test_another_models_option_is_refused(on_ranks, tmp_path):
    with pytest.raises(UserError, match="top doesn't apply to a model of `itemsets`"):
        on_ranks(2, echo, tmp_path, {"top": 3})


def estimate(comm, output_bytes):
    model = frequent_itemsets([["a"]], min_count=1, replicated=True, comm=comm)
    with (
        patch.object(job, "JOB", replace(job.JOB, applier=Echo)),
        patch.object(Echo, "output_bytes", lambda *_: output_bytes),
    ):
        return mpimine.apply(model, None, estimate=True, comm=comm)


def test_an_estimate_shares_the_output_out_and_says_if_it_is_unknown(on_ranks):
    few, many, unknown = (on_ranks(2, estimate, size)[0] for size in (100, 10**10, None))
    assert (few.scratch_bytes, many.scratch_bytes, many.unknown) == (0, 5 * 10**9, None)
    assert many.memory_bytes < 2 * few.memory_bytes
    assert "output" in unknown.unknown


def apply_huge_model(comm):
    model = frequent_itemsets([["a"]], min_count=1, replicated=True, comm=comm)
    with (
        patch.object(job, "JOB", replace(job.JOB, applier=Echo)),
        patch.object(Echo, "working_bytes", 70 << 30),
    ):
        mpimine.apply(model, None, memory="64G", comm=comm)


def test_a_model_that_outgrows_the_budget_is_refused_before_the_data_is_read(on_ranks):
    with pytest.raises(UserError, match=r"the model must fit in memory.*Give memory='7.G'"):
        on_ranks(2, apply_huge_model)


def apply_to_nothing(comm, model):
    mpimine.apply(
        model or frequent_itemsets([["a"]], min_count=1, replicated=True, comm=comm), [], comm=comm
    )


@pytest.mark.parametrize(
    ("model", "says"),
    [
        (None, "`itemsets`, which is not a model"),
        ([1], "not this list"),
        (__file__, "no saved result"),
    ],
    ids=["itemsets", "list", "text file"],
)
def test_what_is_no_model_is_refused(on_ranks, model, says):
    with pytest.raises(UserError, match=says):
        on_ranks(2, apply_to_nothing, model)


def test_the_package_has_the_functions_signature():
    assert signature(mpimine.apply) == signature(mpimine.apply.apply)
