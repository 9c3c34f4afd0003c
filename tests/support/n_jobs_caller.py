"""A plain process that calls with `n_jobs`. Each scene is a function, and asserts what it sees.

    python n_jobs_caller.py SCENE ...

Like many a script, it has no guard for `__main__`.
"""

import io
import logging
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import variants
from mpi4py import MPI
from scipy import sparse

import mpimine
from mpimine._framework.n_jobs.pool import Pool, keeper
from mpimine._utils.tuning import tuning
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from mpimine.itemsets import frequent_itemsets

RANKS = 2
POINTS = variants.POINTS[variants.XY].to_numpy()
# These variants travel just as one of the others does.
ALIKE = """core core_entropy selector decision_rule classifier_numbers itemsets itemsets_closed rule
rules_table rules_of_frame rules_by_support recommendations dbscan_unfitted dbscan_periodic
dbscan_globe dbscan_result hdbscan_result"""
vars(tuning).update(
    n_jobs_least_values=1, n_jobs_least_items=1, n_jobs_least_array_bytes=64, n_jobs_slot_bytes=256
)
calls = []
call = Pool.call
Pool.call = lambda *arguments: calls.append(1) or call(*arguments)


def on_ranks(function, *arguments, **keywords):
    """The function's answer, which must have come from ranks."""
    earlier = len(calls)
    answer = function(*arguments, **keywords)
    assert len(calls) > earlier, f"{function} stayed in the process"
    return answer


def labels(n_jobs=RANKS, points=POINTS, **options):
    return DBSCAN(0.6, min_samples=3, n_jobs=n_jobs, **options).fit_predict(points).tolist()


def descendants(process):
    tasks = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(word) for task in tasks for word in task.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def ranks():
    launcher = keeper._pool._launcher.pid
    return [p for p in descendants(launcher) if Path(f"/proc/{p}/exe").samefile(sys.executable)]


def with_n_jobs(public):
    def given_n_jobs(*arguments, **keywords):
        return public(*arguments, n_jobs=RANKS, **keywords)

    return given_n_jobs


def facts(thing):
    seen = variants.observed(thing)
    if isinstance(seen, dict):
        seen.get("parameters", {}).pop("n_jobs", None)
    result = getattr(thing, "result_", thing)
    return seen, getattr(result, "parameters", None), getattr(result, "notes", None)


def every_variant():
    """Each kind of result equals one rank's. Of the spread kinds, so do pickles and files."""
    makers = variants.variants(MPI.COMM_WORLD)
    del makers["dbscan_estimate"]  # which is for the ranks that make it
    for name in ALIKE.split():
        del makers[name]
    alone = {name: make() for name, make in makers.items()}
    for name, public in list(vars(variants).items()):
        if hasattr(public, "options_class") and "n_jobs" in signature(public).parameters:
            setattr(variants, name, with_n_jobs(public))
    variants.mpimine = type("Package", (), {"apply": staticmethod(with_n_jobs(mpimine.apply))})
    for name, make in makers.items():
        made = on_ranks(make)
        wanted = facts(alone[name])
        assert facts(made) == wanted, name
        if name in ("rules", "dbscan_groups", "hdbscan", "applied_labels"):
            assert facts(pickle.loads(pickle.dumps(made))) == wanted, name
            loaded = []
            for each in (made, alone[name]):
                getattr(each, "result_", each).save("saved.h5")
                loaded.append(facts(mpimine.load("saved.h5")))
            assert loaded[0] == loaded[1], name


def every_kind_of_data():
    wanted, frame = labels(None), pd.DataFrame(POINTS, columns=["x", "y"])
    frame.to_csv("points.csv", index=False)
    for points in [
        np.asfortranarray(POINTS),
        np.repeat(POINTS, 2, axis=1)[:, ::2],
        POINTS.tolist(),
        frame,
        dict(frame),
        pa.record_batch(frame),
        {name: pa.array(column) for name, column in frame.items()},
        sparse.coo_array(POINTS),
        "points.csv",
    ]:
        assert on_ranks(labels, points=points) == wanted, type(points)
    assert on_ranks(labels, points=iter(POINTS)) == labels(None, iter(POINTS)) == wanted
    assert on_ranks(labels, points=np.zeros((1, 2))) == [-1]  # and one rank has no row
    assert on_ranks(labels, points=np.zeros((6, 2))) == [0] * 6  # all shares are the same
    many = np.tile(POINTS, (5, 1))  # whose columns take more than all slots
    assert on_ranks(labels, points=np.asfortranarray(many)) == labels(None, many)
    weights = variants.POINTS["w"].tolist()
    alone = DBSCAN(0.3).fit(POINTS, sample_weight=weights)
    shared = on_ranks(DBSCAN(0.3, n_jobs=RANKS).fit, POINTS, sample_weight=weights)
    assert shared.labels_.tolist() == alone.labels_.tolist()
    assert on_ranks(shared.predict, POINTS + 0.1).tolist() == alone.predict(POINTS + 0.1).tolist()
    selector = variants.ReductSelector().set_params(n_jobs=RANKS).fit(variants.X, variants.Y)
    selector.mine_ = "kept"
    on_ranks(selector.fit, variants.X.to_numpy(), variants.Y)
    assert (selector.mine_, hasattr(selector, "feature_names_in_")) == ("kept", False)
    trees = [HDBSCAN(4, n_jobs=n_jobs).fit(frame) for n_jobs in (None, RANKS)]
    assert facts(HDBSCAN(9).fit(trees[0])) == facts(HDBSCAN(9).fit(trees[1]))
    assert on_ranks(HDBSCAN(2, 1, n_jobs=RANKS).fit, [[0.0]]).spanning_tree().empty

    # Only the second share shows what the commas mean, and that the long numbers are among floats.
    ids = [2**53 + 1] * 50 + [0.5] * 50
    table = {"x": range(100), "kg": ["1,500"] * 50 + ["2,5"] * 50, "id": ids}
    for n_jobs in (None, RANKS):
        model = DBSCAN(2, columns=["x"], keep=["kg"], n_jobs=n_jobs).fit(table)
        assert model.cluster_table()["mean kg"].tolist() == [2]
        found = frequent_itemsets({"id": ids}, 0.5, layout="table", n_jobs=n_jobs)
        assert f"id={2**53 + 1}" in found.item_names

    flags = np.array([[item in basket for item in range(8)] for basket in variants.BASKETS])
    for make in [
        lambda: map(set, variants.WORDS),
        lambda: [[*basket, 1.0, True] for basket in variants.BASKETS],
        lambda: pd.Series(variants.WORDS),
        lambda: sparse.csc_matrix(flags),
        lambda: pd.DataFrame(flags).add_prefix("p"),
    ]:
        found = on_ranks(frequent_itemsets, make(), min_count=5, n_jobs=RANKS)
        assert repr(list(found)) == repr(list(frequent_itemsets(make(), min_count=5)))


def what_reaches_the_caller():
    labels()
    started = ranks()
    holed = np.where(np.arange(36)[:, None] == 30, np.nan, POINTS)
    refusals = []
    for n_jobs in (None, RANKS):
        with pytest.raises(mpimine.UserError) as refusal:
            labels(n_jobs, holed)
        refusals.append(str(refusal.value))
    assert refusals[0] == refusals[1]
    with pytest.warns(UserWarning, match="leaf_size has no effect") as caught:
        on_ranks(labels, leaf_size=3)
    assert [warning.filename for warning in caught] == [__file__]

    log, table = io.StringIO(), {"id": range(100), "a": [0, 1] * 50, "d": [0, 1] * 50}
    logging.basicConfig(stream=log, level=logging.INFO, format="%(message)s")
    with redirect_stderr(io.StringIO()) as shown:
        notes = on_ranks(find_core, table, n_jobs=RANKS, progress=True).notes
    assert notes
    assert log.getvalue().splitlines() == notes == find_core(table).notes
    assert "100%" in shown.getvalue()

    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    on_ranks(labels, clusters="clusters.csv")
    assert Path("clusters.csv").exists()
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(labels, [RANKS] * 3)) == [labels(None)] * 3
    with tuning.replaced(n_jobs_held_share=0):
        in_scratch = on_ranks(DBSCAN(0.6, n_jobs=RANKS).fit, variants.POINTS[variants.XY])
    assert not in_scratch.labels_.base.flags.owndata
    assert facts(in_scratch) == facts(DBSCAN(0.6).fit(variants.POINTS[variants.XY]))
    assert on_ranks(labels, memory="400M") == labels(None)
    assert ranks() == started


def what_stays_in_the_process():
    class Item:
        pass

    earlier, item = len(calls), Item()
    with pytest.warns(UserWarning, match="n_jobs has no effect.*Item"):
        assert list(frequent_itemsets([[item]] * 3, 0.5, n_jobs=RANKS)) == [((item,), 3)]
    with tuning.replaced(n_jobs_least_values=100), warnings.catch_warnings(action="error"):
        assert labels() == labels(None)
    for wrong in (0, 1.5, "all"):
        with pytest.raises(mpimine.UserError, match="n_jobs must be"):
            labels(wrong)
    assert len(calls) == earlier


def slow_call(meanwhile):
    """A call of many minutes, during which a thread does something with the ranks' ids."""
    labels()
    started = ranks()

    def wait_until_in(folder):
        while not all(Path(f"/proc/{rank}/cwd").samefile(folder) for rank in started):
            time.sleep(0.01)

    wait_until_in("/")  # where idle ranks are
    threading.Thread(target=lambda: wait_until_in(".") or meanwhile(started)).start()
    rng = np.random.default_rng(0)
    frequent_itemsets(rng.random((300, 150)) < 0.9, min_count=30, target="maximal", n_jobs=RANKS)


def interrupted():
    with pytest.raises(KeyboardInterrupt):
        slow_call(lambda _: os.kill(os.getpid(), signal.SIGINT))
    assert not [p for p in descendants(os.getpid()) if b"n_jobs" in command_of(p)]


def command_of(process):
    return Path(f"/proc/{process}/cmdline").read_bytes()


def rank_killed():
    with pytest.raises(RuntimeError, match="a rank of n_jobs was killed"):
        slow_call(lambda started: os.kill(started[1], signal.SIGKILL))
    assert not [p for p in descendants(os.getpid()) if b"n_jobs" in command_of(p)]


def caller_killed():
    """The test looks for the processes that this prints. A forked child must not keep them."""

    def die(_):
        launcher = keeper._pool._launcher.pid
        print(launcher, *descendants(launcher), flush=True)
        if not os.fork():
            Path("fifo").read_text()  # until the test has looked
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)

    os.mkfifo("fifo")
    slow_call(die)


for scene in sys.argv[1:]:
    globals()[scene]()
