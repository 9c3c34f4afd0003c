"""A search that is stopped goes on from its checkpoint, and never from a wrong one."""

import json
import shutil
import signal
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import mpimine
from mpimine._mpi.checkpoints import SavedSearch, Suspended
from mpimine._mpi.team import Team
from tests.support.launching import HERE, SAMPLES, share
from tests.support.stopping import at_chance, killed_at

NEVER = 0  # as a chance
# Rounds of one node each, and blocks of a few points, so that a small search has many chances.
TUNED = {
    "itemset_shortest_round": 0,
    "itemset_longest_round": 0,
    "itemset_walk_seconds": 0,
    "gemm_least_values": 0,
    "gemm_block_points": 16,
    "gemm_work_between_checks": 1,
    "dbscan_break_even": 0,
    "hdbscan_gemm_break_even": 0,
    "hdbscan_gemm_batch_values": 3000,
    "hdbscan_gemm_pause_work": 200_000,
}
# So many bytes for data, whatever the ranks hold from earlier tests.
SMALL_BUDGET = {"budget_safe_share": 0, "budget_least_available_bytes": 190 << 20}
# So little memory that the items are mined in passes.
TIGHT = SMALL_BUDGET | {"itemsets.algorithm.plan.STREAM_BYTES": 6000}


def baskets(seed=0):
    holds = np.random.default_rng(seed).random((60, 14)) < 0.6
    return [[f"item {item}" for item in np.flatnonzero(row)] for row in holds]


def points(seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(6, 40))[random.integers(6, size=400)] + random.normal(
        scale=0.2, size=(400, 40)
    )


def answer(comm, job, seed, keywords):
    if job == "dbscan":
        keywords = {"eps": 1.45, "min_samples": 4} | keywords
        fitted = mpimine.dbscan.DBSCAN(comm=comm, **keywords).fit(share(comm, points(seed)))
        return [labels.tolist() for labels in fitted.sweep_labels_.values()]
    if job == "hdbscan":  # rounded, so that many edges tie
        fitted = mpimine.hdbscan.HDBSCAN(comm=comm, **keywords)
        result = fitted.fit(share(comm, points(seed).round())).result_
        columns = fitted.labels_, fitted.outlier_scores_, result.model.tree.links(comm.rank)
        return [column.tolist() for column in columns]
    mine = mpimine.rules.association_rules if job == "rules" else mpimine.itemsets.frequent_itemsets
    keywords = {"method": "prefix"} | ({} if "top_k" in keywords else {"min_count": 12}) | keywords
    return mine(share(comm, baskets(seed)), comm=comm, **keywords).to_pandas().to_csv()


def attempt(comm, job, chance, keywords, seed):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        found, chances = killed_at(chance, lambda: answer(comm, job, seed, keywords))
    return found, chances, " ".join(str(warning.message) for warning in said)


@pytest.fixture
def run(on_ranks, tmp_path):
    """Returns all ranks' answers, the chances for a checkpoint that it met, and the warnings."""

    def run(job, chance=NEVER, ranks=2, seed=0, tuned=None, **keywords):
        keywords = {"checkpoint": tmp_path, "checkpoint_every": 0} | keywords
        outcomes = on_ranks(
            ranks, attempt, job, chance, keywords, seed, tuned=TUNED | (tuned or {})
        )
        return [found for found, *_ in outcomes], *outcomes[0][1:]

    return run


def plain(run, job, **more):
    return run(job, checkpoint=None, checkpoint_every=60, **more)[:2]


@pytest.mark.parametrize(
    ("job", "ranks", "more"),
    [
        ("itemsets", 1, {}),
        ("itemsets", 3, {}),
        ("itemsets", 2, {"target": "closed"}),
        ("itemsets", 1, {"target": "maximal"}),
        ("itemsets", 3, {"target": "maximal", "min_length": 3}),
        ("itemsets", 2, {"top_k": 40}),
        ("itemsets", 2, {"tuned": TIGHT}),
        ("rules", 2, {"min_confidence": 0.8}),
        ("dbscan", 1, {}),
        ("dbscan", 3, {"eps": [1.4, 1.5], "tuned": SMALL_BUDGET}),
        ("dbscan", 2, {"tuned": {"dbscan_most_open_pairs": 50}}),  # which takes three scans
        ("hdbscan", 1, {}),  # first among the core distances, and then in a round of the join
        ("hdbscan", 3, {"min_samples": 1}),
        ("hdbscan", 2, {"tuned": {"hdbscan_gemm_both_ways_share": -1}}),
    ],
)
def test_a_job_that_is_killed_twice_does_only_the_rest(run, tmp_path, job, ranks, more):
    expected, whole = plain(run, job, ranks=ranks, **more)
    assert whole > 20
    for _ in range(2):
        assert run(job, whole * 7 // 20, ranks, **more)[0] == [None] * ranks
    found, rest, said = run(job, NEVER, ranks, **more)
    assert found == expected
    assert rest < whole / 2 and not said
    assert list(tmp_path.iterdir()) == []


def test_the_passes_may_differ_from_those_of_the_checkpoint(run):
    expected, whole = plain(run, "itemsets")
    run("itemsets", whole // 3)
    run("itemsets", whole // 3, tuned=TIGHT)
    found, rest, _ = run("itemsets")
    assert found == expected and rest < whole * 2 / 3


@pytest.mark.parametrize(
    ("job", "other"),
    [
        ("itemsets", {"seed": 1}),
        ("itemsets", {"max_length": 3}),
        ("itemsets", {"ranks": 3}),
        ("itemsets", {"tuned": {"_framework.runner.__version__": "0"}}),
        ("dbscan", {"seed": 1}),
        ("dbscan", {"min_samples": 5}),
        ("hdbscan", {"seed": 1}),
    ],
)
def test_another_jobs_checkpoint_is_neither_used_nor_cleared(run, tmp_path, job, other):
    (tmp_path / "notes.txt").touch()
    run(job, 15)
    before = sorted(tmp_path.rglob("*"))
    found, chances, said = run(job, **other)
    assert (found, chances) == plain(run, job, **other)
    assert "another input, options, version or rank count" in said
    assert sorted(tmp_path.rglob("*")) == before


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def shorten(path):
    path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("manifest", flip),
        ("manifest", shorten),
        ("*rank1*.state", flip),
        ("*rank0*.state", Path.unlink),
        ("*rank1.log", flip),
        ("*rank0.log", shorten),
    ],
)
def test_a_damaged_checkpoint_is_not_used(run, tmp_path, name, damage):
    run("itemsets", 15)
    (path,) = tmp_path.rglob(name)
    damage(path)
    found, chances, said = run("itemsets")
    assert (found, chances) == plain(run, "itemsets")
    assert "damaged" in said


def test_a_folder_that_fails_does_not_end_the_job(run, tmp_path):
    run("itemsets", 5)
    (search,) = tmp_path.glob("*/*")
    (search / "manifest").unlink()
    (search / "manifest").mkdir()
    found, _, said = run("itemsets")
    assert found == plain(run, "itemsets")[0] and "goes on without saving" in said


def test_work_that_saves_nothing_says_so(run):
    assert "SON, unlike method='prefix', saves no state" in run("itemsets", method="son")[2]
    assert "k-d trees" in run("dbscan", max_points=100)[2]
    assert "k-d trees" in run("hdbscan", metric="manhattan")[2]
    assert "checkpoint_every has no effect" in run("dbscan", checkpoint=None)[2]


def terminated(comm, folder):
    """The last rank gets a SIGTERM, for which the program has a handler of its own."""
    handled = []
    earlier = signal.signal(signal.SIGTERM, lambda number, _: handled.append(number))

    def strike():
        if comm.rank == comm.size - 1:
            signal.raise_signal(signal.SIGTERM)

    try:
        with at_chance(15, strike), pytest.raises(Suspended, match="is kept"):
            answer(comm, "dbscan", 0, {"checkpoint": folder})
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return handled


def test_in_python_a_sigterm_saves_and_then_reaches_the_program(on_ranks, run, tmp_path):
    assert on_ranks(2, terminated, tmp_path, tuned=TUNED) == [[signal.SIGTERM]] * 2
    expected, whole = plain(run, "dbscan")
    assert run("dbscan")[:2] == (expected, whole - 15)


@pytest.mark.parametrize(
    ("job", "name", "every"),
    [
        ("dbscan", "SIGTERM", 60),
        ("hdbscan", "SIGTERM", 60),
        ("itemsets", "SIGUSR1", 60),
        ("itemsets", "SIGKILL_IN_SAVE", 0),
    ],
)
def test_a_command_goes_on_after_a_signal_to_one_rank(launcher, mpimine, job, name, every):
    np.save("in.npy", points())
    Path("in.dat").write_text("\n".join(" ".join(item[5:] for item in row) for row in baskets()))
    words = {
        "dbscan": ["in.npy", "--eps=1.45", "--min-samples=4"],
        "hdbscan": ["in.npy"],
        "itemsets": ["in.dat", "--min-count=12", "--method=prefix", "--memory=400M"],
    }[job]
    saving = [*words, "-o", "out.csv", "--checkpoint=saves", f"--checkpoint-every={every}"]
    tuned = json.dumps(TUNED)

    def command(chance, *words):
        script = HERE / "stopping.py"
        return launcher.run(launcher.python(2, script, name, 1, chance, tuned, job, *words))

    stopped = command(12, *saving)
    assert stopped.returncode != 0 and not Path("out.csv").exists()
    if every:
        assert stopped.returncode == 128 + getattr(signal, name)
        assert stopped.stderr.count(f"stopped by {name}") == 1
        assert "The checkpoint in saves is kept" in stopped.stderr
    assert json.loads(command(NEVER, *saving, "--json").stdout)["resumed"] is True
    assert list(Path("saves").iterdir()) == []
    assert mpimine(job, *words, "-o", "whole.csv", "--json").json["resumed"] is False
    assert Path("out.csv").read_text() == Path("whole.csv").read_text()


def test_a_job_without_checkpoints_says_so_and_a_bad_folder_is_refused(mpimine):
    assert "saves no state" in mpimine("core", "--checkpoint=saves", ranks=1).stderr
    refused = mpimine("itemsets", f"--checkpoint={SAMPLES}/baskets.csv", status=2)
    assert "can't keep checkpoints" in refused.stderr and "is no folder" in refused.stderr


def test_a_checkpoint_among_the_inputs_is_refused(mpimine):
    """The next run would take its files for parts of the input."""
    Path("parts").mkdir()
    Path("parts/one.dat").write_text("1 2\n1 3\n")
    words = ["itemsets", "parts", "--min-count=1"]
    refused = mpimine(*words, "--checkpoint=parts/saves", status=2)
    assert "would be read as a part of the input" in refused.stderr
    assert not Path("parts/saves").exists()
    mpimine(*words, "--checkpoint=parts/.saves", ranks=1)


def son_for_all_baskets(team, recoded, *_):
    return team.sum(recoded.streams.baskets) == len(baskets())


def never_son(*_):
    return False


def test_a_search_of_some_baskets_is_not_taken_for_that_of_all(run):
    """Rules with a required item search twice, and the budget may change either's method."""
    rules = {"consequent": "item 3", "min_confidence": 0.5, "method": "auto", "max_results": 250}
    method = "itemsets.algorithm.methods.suits_son"
    expected, chances = plain(run, "rules", tuned={method: son_for_all_baskets}, **rules)
    assert run("rules", chances - 1, tuned={method: son_for_all_baskets}, **rules)[0] == [None] * 2
    assert run("rules", tuned={method: never_son}, **rules)[0] == expected


def compared(comm, folder, chance, period):
    # With the same first items in every basket, any two halves get the same plan.
    numbered = enumerate([*"abcd", *basket[:4]] for basket in baskets())
    rows = [(n, item, n // period % 2) for n, basket in numbered for item in basket]
    table = dict(zip(["order", "item", "shop"], zip(*rows, strict=True), strict=True))
    keywords = {"basket_column": "order", "item_column": "item", "compare": "shop == 1"}
    keywords |= {"min_count": 8, "method": "prefix", "checkpoint": folder, "checkpoint_every": 0}

    def mine():
        return mpimine.itemsets.frequent_itemsets(table, comm=comm, **keywords).to_pandas().to_csv()

    with warnings.catch_warnings(action="ignore"):
        return killed_at(chance, mine)


def test_the_same_baskets_in_other_groups_are_another_input(on_ranks, tmp_path):
    ((expected, whole),) = on_ranks(1, compared, tmp_path, NEVER, 3, tuned=TUNED)
    on_ranks(1, compared, tmp_path, whole // 3, 1, tuned=TUNED)
    assert on_ranks(1, compared, tmp_path, NEVER, 3, tuned=TUNED) == [(expected, whole)]


def test_a_job_that_ends_by_another_method_clears_its_checkpoint(run, tmp_path):
    method = "itemsets.algorithm.methods.suits_son"
    run("itemsets", 15, method="auto", tuned={method: never_son})
    assert list(tmp_path.iterdir())
    run("itemsets", method="auto", tuned={method: son_for_all_baskets})
    assert list(tmp_path.iterdir()) == []


def beside_a_twin(comm, folder, step):
    """An identical job ends and clears the folder, just after this job's first such step."""
    original, calls = getattr(SavedSearch, step), []

    def and_clear(*arguments):
        outcome = original(*arguments)
        if not calls:
            calls.append(comm.Barrier())
            for job in folder.iterdir() if comm.rank == 0 else ():
                shutil.rmtree(job)
            comm.Barrier()
        return outcome

    with patch.object(SavedSearch, step, and_clear):
        return attempt(comm, "itemsets", NEVER, {"checkpoint": folder, "checkpoint_every": 0}, 0)


@pytest.mark.parametrize("step", ["restore", "save"])
def test_an_identical_job_may_clear_the_folder_meanwhile(on_ranks, run, tmp_path, step):
    run("itemsets", 15)
    outcomes = on_ranks(2, beside_a_twin, tmp_path, step, tuned=TUNED)
    assert [found for found, *_ in outcomes] == plain(run, "itemsets")[0]
    assert "its earlier files are gone" in outcomes[0][2]


def test_a_schedulers_warning_does_not_stop_a_search_that_cannot_save(
    launcher, monkeypatch, tmp_path
):
    """A job script would requeue it for ever."""
    monkeypatch.chdir(tmp_path)
    Path("in.dat").write_text("\n".join(" ".join(item[5:] for item in row) for row in baskets()))
    words = ["itemsets", "in.dat", "--min-count=12", "--method=prefix", "--checkpoint=saves"]

    def command():
        script = HERE / "stopping.py"
        return launcher.run(launcher.python(2, script, "SIGUSR1", 1, 5, json.dumps(TUNED), *words))

    assert command().returncode == 128 + signal.SIGUSR1
    (manifest,) = Path("saves").rglob("manifest")
    manifest.unlink()
    manifest.mkdir()
    done = command()
    assert done.returncode == 0 and "goes on without saving" in done.stderr


def outcome_at_start(comm, folder):
    with Team(comm) as team:
        team.checkpoints.open(team, folder, 60, "itemsets", "")
        return team.checkpoints.outcome()


def test_a_job_that_has_not_resumed_yet_does_not_deny_the_checkpoint(on_ranks, run, tmp_path):
    assert on_ranks(2, outcome_at_start, tmp_path) == ["No work is kept"] * 2
    run("itemsets", 15)
    assert all("is left as it was" in said for said in on_ranks(2, outcome_at_start, tmp_path))
