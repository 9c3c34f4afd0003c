"""Long work tells its share done and its time left, even while a kernel holds Python's lock."""

import ctypes
import io
import os
import re
import signal
import sys
import time
from contextlib import redirect_stderr
from inspect import signature
from unittest.mock import patch

import numpy as np
import pytest

import mpimine
from mpimine._framework.estimates import linear_seconds
from mpimine._io.columns.schema import rows_in
from mpimine._io.sources import open_table
from mpimine._mpi import clock
from mpimine._mpi.team import Team
from mpimine._native import _status
from mpimine._native.progress import Progress, progress
from mpimine._utils.tuning import tuning
from mpimine.core.options import CoreOptions
from tests.cli.test_faults import faulty, struck
from tests.framework.test_options import TAKERS
from tests.support.launching import SAMPLES, finish, sample_arguments


def test_counts_nest_and_a_phase_drops_those_left_open():
    with progress.phase("count"):
        with progress.counting(10) as work:
            work.advance(2)
            with work.doing(4):
                shares = [progress.publish() for _ in progress.over("ab")]
            with progress.counting(5) as ignored:
                ignored.advance(4)
                shares.append(progress.publish())
        left_open = progress.over("ab")
        next(left_open)
    assert shares == pytest.approx([0.2, 0.4, 0.6])
    assert progress.publish() == -1


def test_a_line_comes_while_python_is_locked(capfd):
    sleep_locked = ctypes.PyDLL(None).usleep
    lines = ""
    with (
        tuning.replaced(progress_first_seconds=0),
        progress.shown(as_bar=False, age=0),
        progress.phase("mine"),
        progress.counting(100) as work,
    ):
        work.reach(37)
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1000)  # so that no thread of Python's could have printed it
        for _ in range(200):
            if not lines:
                sleep_locked(100_000)
                lines = capfd.readouterr().err
        sys.setswitchinterval(interval)
    assert re.fullmatch(r"\[ +[\d.]+ s\] mine: 37%, about \d+ s left\n", lines)


def test_resumed_work_says_nothing_of_the_time_left():
    with progress.phase("resume"), progress.counting(10) as work:
        time.sleep(0.01)
        work.resume(7)
        time.sleep(0.2)
        assert "70%, time left not yet known" in _status.line(False)
    assert "resume: working, for" in _status.line(False)


def with_bar(comm, asked):
    with redirect_stderr(io.StringIO()) as notebook:
        fitted = mpimine.dbscan.DBSCAN(0.35, progress=asked, comm=comm).fit(SAMPLES / "points.csv")
        fitted.predict(np.zeros((1, 2)), replicated=True)
    return notebook.getvalue().count("100%")


def test_only_rank_0_draws_a_bar_and_only_if_asked(on_ranks):
    assert on_ranks(2, with_bar, True) == [2, 0]
    assert on_ranks(2, with_bar, False) == [0, 0]


def test_all_that_takes_ranks_takes_progress():
    keywords = {name: signature(public).parameters for name, public in TAKERS.items()}
    assert [name for name, its in keywords.items() if "comm" in its and "progress" not in its] == []


def counted_phases(comm, job, keywords):
    """The phases in which the share done was seen to grow."""
    publish, grown = Progress.publish, set()

    def watched(self):
        if (share := publish(self)) > 0:
            grown.add(self._phase)
        return share

    name = sample_arguments(job)[0]
    Progress.publish = watched
    try:
        with redirect_stderr(io.StringIO()):
            made = TAKERS[keywords.pop("call")]
            keywords |= {"progress": True, "comm": comm}
            made(**keywords).fit(name) if isinstance(made, type) else made(name, **keywords)
    finally:
        Progress.publish = publish
    return grown


@pytest.mark.parametrize(
    ("job", "call", "keywords", "phases"),
    [
        ("core", "find_reduct", {}, {"read", "compare", "reduct"}),
        ("induce", "decision_rules", {}, {"read", "cover"}),
        (
            "rules",
            "association_rules",
            {"min_count": 20, "method": "prefix"},
            {"read", "count items", "recode", "mine", "make rules", "sort rules"},
        ),
        ("dbscan", "DBSCAN", {"eps": 0.35}, {"read", "find cores", "cluster", "label"}),
    ],
)
def test_the_long_phases_count_their_work(on_ranks, job, call, keywords, phases):
    keywords = keywords | {"call": f"mpimine.{job}.{call}"}
    rounds = ("itemset_shortest_round", "itemset_walk_seconds", "progress_first_seconds")
    assert on_ranks(2, counted_phases, job, keywords, tuned=dict.fromkeys(rounds, 0))[0] >= phases


@pytest.mark.parametrize("phase", ["compare", "write"])
def test_a_stopped_job_says_what_was_stopped_and_kept(launcher, tmp_path, monkeypatch, phase):
    monkeypatch.chdir(tmp_path)
    process = launcher.start(launcher.python(2, *faulty("stall", phase)))
    os.kill(struck()["process"], signal.SIGTERM)
    said = finish(process).stderr
    assert f"stopped by SIGTERM in `{phase}`" in said
    assert "No result was written. No work is kept" in said


def test_an_estimate_gives_a_time_or_says_that_it_cannot(mpimine):
    assert mpimine("itemsets", "--estimate", "--json").json["estimated_seconds"] > 0
    assert "time can't be known" in mpimine("itemsets", "--estimate", "--top-k=9", ranks=1).stdout
    assert mpimine("core", "--estimate", "--json").json["estimated_seconds"] > 0
    assert mpimine("core", "--estimate", "--reduct", "--json").json["estimated_seconds"] is None


def timed_by_count(comm, path):
    """A clock on which a sample takes 0.2 s to open, and a row 20 µs. Returns the samples' rows."""
    rows = []

    def work(team, sample):
        table = open_table(team, sample, CoreOptions())
        rows.append(team.sum(sum(map(rows_in, table.blocks([0])))))

    def now():
        return 0.2 * len(rows) + 2e-5 * sum(rows)

    with (
        patch.multiple(clock, perf_counter=now, process_time=now),
        patch.object(clock.Clock, "waited"),
        Team(comm) as team,
    ):
        return linear_seconds(team, [path], work), rows


@pytest.mark.parametrize("whole", [3000, 1_000_000])
def test_a_timed_sample_grows_until_its_fixed_cost_is_small(on_ranks, tmp_path, whole):
    np.save(tmp_path / "in.npy", np.zeros((whole, 2), np.uint8))
    tuned = {"input_sample_cells": 1}
    (seconds, rows), other = on_ranks(2, timed_by_count, tmp_path / "in.npy", tuned=tuned)
    assert (seconds, rows) == other
    assert seconds == pytest.approx(0.2 + 2e-5 * whole, rel=0.5)
    assert rows[0] < rows[-1] <= 100_000


def test_a_jobs_report_is_not_called_writing(mpimine):
    assert "s] report\n" in mpimine("core", "--report=page.html", ranks=1).stderr
