"""Parquet as Spark and Hive write it, and vectors that were exported as text."""

from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mpimine import UserError
from mpimine.dbscan import DBSCAN
from tests.support.reading import convert, read


def test_int96_times_reach_past_2262(on_ranks, tmp_path):
    times = [datetime(9999, 12, 31), datetime(2020, 1, 1, 0, 0, 0, 5), datetime(1500, 1, 1)]
    path = tmp_path / "t.parquet"
    how = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"until": times}), path, **how)
    seen = read(on_ranks, path, originals="until", where=["until > 2025-01-01"])
    assert (seen.numbers, seen.originals[0].to_pylist()) == ([0], times)


def test_nulls_in_an_older_layout_of_lists_are_missing(on_ranks, tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"v": [[1, None], None, [3, 4]]}), path, store_schema=False)
    path.write_bytes(path.read_bytes().replace(b"\x04list", b"\x04bags"))
    assert read(on_ranks, path).rows == [[1, None], [None, None], [3, 4]]


def test_sparks_dense_and_sparse_vectors(on_ranks, tmp_path):
    def written(*vectors):
        fields = ("type", "size", "indices", "values")
        cells = [vector and dict(zip(fields, vector, strict=True)) for vector in vectors]
        table = pa.table({"id": range(len(cells)), "v": cells})
        pq.write_table(table, tmp_path / "t.parquet", row_group_size=3)
        return tmp_path / "t.parquet"

    path = written(None, (0, 3, [2], [5.0]), (1, None, None, [1.0, 2, 3]), (0, 3, [], []))
    assert read(on_ranks, path, columns="v").rows == [[None] * 3, [0, 0, 5], [1, 2, 3], [0, 0, 0]]
    with pytest.raises(UserError, match="indices don't fit"):
        read(on_ranks, written((0, 3, [3], [5.0])))
    assert read(on_ranks, written((0, 1 << 18, [3], [5.0])), columns="id").rows == [[0]]


def cluster(comm, path, options):
    model = DBSCAN(1, min_samples=2, missing="noise", comm=comm, **options).fit(path)
    return model.labels_.tolist()


@pytest.mark.parametrize("form", ["[{}, {}]", "[ {}\n {} ]", "({},{})", "{{{},{}}}"])
def test_a_vector_in_a_cell_is_one_only_as_coordinates(on_ranks, tmp_path, form):
    cells = [form.format(*pair) for pair in [(0, "1."), (0.5, "1e0"), (-9, 9)]] + [""]
    path = tmp_path / "t.csv"
    path.write_text("name,v\n" + "".join(f'n{n},"{cell}"\n' for n, cell in enumerate(cells)))
    for source, options in (
        (path, {"columns": "v"}),
        (convert(on_ranks, path)[0], {"keep": "name"}),
    ):
        assert sum(on_ranks(3, cluster, source, options), []) == [0, 0, -1, -1]  # noqa: RUF017
    assert read(on_ranks, path).names == ["name", "v"]
    for cell, cause in (("[1, 2, 3]", "unequal length"), ("[1, ..., 3]", "is not one")):
        path.write_text(f'name,v\na,"{cells[0]}"\nb,"{cell}"\n')
        with pytest.raises(UserError, match=cause):
            on_ranks(3, cluster, path, {"columns": "v"})
