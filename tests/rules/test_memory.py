"""Rules and their model within a budget: the same files, and early refusals."""

import re

import h5py
import numpy as np
import pytest

import mpimine
from mpimine import UserError
from mpimine.rules import association_rules
from tests.support.launching import share
from tests.support.rule_references import SPILLING

BASKETS = [
    [f"i{item}" for item in np.flatnonzero(row)]
    for row in np.random.default_rng(3).random((50, 7)) < 0.6
]


def save(comm, folder, options):
    """Returns whether this rank's rules wait in scratch, and the summary."""
    folder.mkdir(exist_ok=True)
    rules = association_rules(share(comm, BASKETS), comm=comm, min_count=2, **options)
    for name in ("rules.h5", "rules.csv"):
        rules.save(folder / name)
    applied = mpimine.apply(folder / "rules.h5", share(comm, BASKETS), comm=comm)
    applied.save(folder / "next.csv")
    return rules.own._tables._file is not None, str(rules).splitlines()[2:]


@pytest.mark.parametrize(
    "options",
    [{}, {"sort": "lift"}, {"sort": "confidence", "top_rules": 300}, {"consequent": "i3"}],
    ids=str,
)
def test_rules_that_go_through_scratch_give_the_same_files(on_ranks, tmp_path, options):
    options = {"min_confidence": 0.1, **options}
    free, tight = tmp_path / "free", tmp_path / "tight"
    was_spilled, summary = on_ranks(1, save, free, options)[0]
    assert not was_spilled
    assert on_ranks(3, save, tight, options, tuned=SPILLING)[0] == (True, summary)
    for name in ("rules.csv", "next.csv"):
        assert (tight / name).read_bytes() == (free / name).read_bytes()
    with h5py.File(free / "rules.h5") as wanted, h5py.File(tight / "rules.h5") as found:
        for name in ("itemset_rows", "antecedent/offsets", "consequent/items", "lift"):
            np.testing.assert_array_equal(found["rules"][name], wanted["rules"][name])


def recommend(comm, memory):
    rules = association_rules(share(comm, BASKETS), comm=comm, min_count=2, memory=memory)
    return len(mpimine.apply(rules, share(comm, BASKETS), comm=comm, memory=memory))


@pytest.mark.parametrize(
    ("constant", "says"),
    [
        ("rule_itemset_bytes", r"the index of \d+ itemsets must fit"),
        ("rule_suggestion_bytes", "the index of the rules must fit"),
    ],
)
def test_an_index_that_cannot_fit_names_a_budget_that_works(on_ranks, constant, says):
    tuned = {constant: 1 << 30}
    with pytest.raises(UserError, match=says) as refusal:
        on_ranks(2, recommend, "2G", tuned=tuned)
    enough = re.search(r"memory='(\w+)'", str(refusal.value))[1]
    assert on_ranks(2, recommend, enough, tuned=tuned)[0]


def estimates(comm, folder):
    own = share(comm, BASKETS)
    rules = association_rules(own, comm=comm, min_count=2)
    rules.save(folder / "rules.h5")
    many = mpimine.apply(rules, own * 40, comm=comm)
    return (
        association_rules(own, comm=comm, min_count=2, estimate=True),
        association_rules(folder / "rules.h5", comm=comm, estimate=True),
        mpimine.apply(rules, own * 40, comm=comm, estimate=True),
        comm.allreduce(sum(block.nbytes for block in many.blocks())) / comm.size,
    )


def test_estimates_say_what_they_cannot_know_and_size_the_output(on_ranks, tmp_path):
    tuned = {"apply_most_held_bytes": 0}
    of_baskets, of_itemsets, of_apply, output = on_ranks(2, estimates, tmp_path, tuned=tuned)[0]
    assert "the itemsets" in of_baskets.unknown and "the rules" in of_baskets.unknown
    assert of_itemsets.unknown.startswith("the rules")
    assert of_apply.scratch_bytes == pytest.approx(output, rel=0.05)


def block_lengths(comm, path):
    rules = association_rules(BASKETS, comm=comm, min_count=2, min_confidence=0.1)
    rules.save(path)
    return [list(map(len, each.own.blocks())) for each in (rules, mpimine.load(path))]


def test_the_tuned_block_size_reaches_made_and_loaded_rules(on_ranks, tmp_path):
    path = tmp_path / "rules.h5"
    (((total,), _),) = on_ranks(1, block_lengths, path)
    for lengths in on_ranks(1, block_lengths, path, tuned={"rule_block_rules": 40})[0]:
        assert (max(lengths), sum(lengths)) == (40, total) and total > 400
