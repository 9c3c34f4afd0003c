import json
import os
import subprocess
import sys

import pandas as pd


def sweep(folder, *words):
    command = [
        sys.executable,
        "-m",
        "mpimine.scaling",
        "dbscan",
        "--rows=3000",
        "--sizes=3",
        "-o",
        folder,
        *words,
    ]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_sweep_goes_on_where_it_stopped_and_checks_its_answers(tmp_path):
    options = ["--ranks=3", "--repeats=1"]
    assert sweep(tmp_path, *options).returncode == 0
    table = pd.read_csv(tmp_path / "scaling.csv")
    assert table[["ranks", "size"]].to_numpy().tolist() == [
        [1, 1],
        [3, 1],
        [1, 1],
        [3, 3],
        [3, 1],
        [3, 3],
    ]
    assert list(table["oversubscribed"]) == list(table["ranks"] > len(os.sched_getaffinity(0)))
    assert (table.filter(like="share of").sum(axis=1) - 1).abs().max() < 0.01
    assert abs(table["ratio"][1] - table["seconds"][0] / table["seconds"][1]) < 0.001
    assert {path.stem for path in tmp_path.glob("*.png")} == {"speedup", "scaleup", "sizeup"}

    run = tmp_path / "runs/ranks3-size1-run1.json"
    run.unlink()
    assert sweep(tmp_path, *options).stderr.count("run 1 of 1") == 1

    run.write_text(json.dumps(json.loads(run.read_text()) | {"answer": "another"}))
    done = sweep(tmp_path, *options)
    assert (done.returncode, "differ" in done.stderr) == (1, True)

    done = sweep(tmp_path, *options, "--", "--eps=1")
    assert (done.returncode, "other data or options" in done.stderr) == (2, True)
