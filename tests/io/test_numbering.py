"""Every job's result names the files that it came from, each with its first row."""

import json

import h5py
import pytest

from mpimine._framework.registry import find_job
from mpimine._framework.runner import run_job
from mpimine._mpi.team import Team
from tests.support.reading import read


def run_and_save(comm, name, paths, options, output):
    job = find_job(name)
    with Team(comm) as team:
        result = run_job(team, job, paths, job.options(**options))
    result.save(output)
    return result.inputs


def stored_inputs(path):
    with h5py.File(path) as file:
        return json.loads(file.attrs["inputs"])


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("core", {"reduct": True}),
        ("induce", {}),
        ("itemsets", {}),
        ("rules", {}),
        ("rules", {"consequent": ["milk"]}),
        ("dbscan", {"save_cores": True}),
        ("hdbscan", {"save_model": True}),
    ],
)
def test_a_result_and_what_it_predicts_list_their_own_files(on_ranks, tmp_path, name, more):
    sample = find_job(name).sample
    text = sample.path.read_text()
    rows = len(text.splitlines()) - (name not in ("itemsets", "rules"))
    parts = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for part in parts:
        part.write_text(text)
    model, output = tmp_path / "model.h5", tmp_path / "output.h5"

    expected = [{"path": str(parts[0]), "first_row": 0}, {"path": str(parts[1]), "first_row": rows}]
    selecting = {"rule_most_unselected": 1, "rule_most_share": 1}  # for the rules' --consequent
    found = on_ranks(2, run_and_save, name, parts, sample.options | more, model, tuned=selecting)
    assert found == [expected] * 2
    assert stored_inputs(model) == expected
    if name != "itemsets":  # which can't be applied
        on_ranks(2, run_and_save, "apply", [model, parts[1]], {}, output)
        assert stored_inputs(output) == [{"path": str(parts[1]), "first_row": 0}]


def test_a_file_that_is_given_twice_counts_twice(on_ranks, tmp_path):
    twice, once = tmp_path / "a.csv", tmp_path / "b.csv"
    twice.write_text("x,y\n1,2\n3,4\n")
    once.write_text("x,y\n5,6\n")
    seen = read(on_ranks, [twice, once, twice])
    assert [entry["first_row"] for entry in seen.inputs] == [0, 2, 3]
    assert seen.numbers == [0, 1, 2, 3, 4]
    assert "given 2 times" in seen.notes
