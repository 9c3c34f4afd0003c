"""Pickles are stored data: they name nothing that may move, and those of a release still open."""

import copy
import io
import json
import pickle
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pytest

import mpimine
from mpimine.dbscan import DBSCAN
from tests.support.launching import ROOT
from tests.support.variants import POINTS, XY, assert_still_holds, observed, variants

OLD = ROOT / "tests/released/19a2da9/pickles"
SEEN = json.loads((OLD / "seen.json").read_text())


class NamesNoted(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


def round_trips(comm):
    """By variant: what it tells before and after, and the names of ours in its pickle."""
    warnings.simplefilter("ignore")
    found = {}
    for name, make in variants(comm).items():
        if comm.size > 1 and name in ("rules_of_frame", "rules_by_support"):
            continue  # only rank 0 would have the frame
        thing = make()
        reader = NamesNoted(pickle.dumps(thing))
        again = reader.load()
        assert (type(again), repr(again).split(" at 0x")[0]) == (
            type(thing),
            repr(thing).split(" at 0x")[0],
        ), name
        if hasattr(thing, "get_params"):
            _, (_, _, (_, state)) = thing.__reduce__()
            assert not [key for key in state["attributes"] if key.startswith("_")], name
        ours = {each for each in reader.names if each.startswith(("mpimine", "mpi4py"))}
        found[name] = observed(thing), observed(again), ours
    return found


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_pickle_names_only_the_lasting_entry_and_gives_all_back(on_ranks, ranks):
    for found in on_ranks(ranks, round_trips):
        for name, (before, after, ours) in found.items():
            assert after == before, name
            assert ours <= {"mpimine._restore"}, name


def old_pickles_opened(comm):
    """What each tells: from pickle, from joblib, and pickled anew."""
    warnings.simplefilter("ignore")
    found = {}
    for name, by_joblib in joblib.load(OLD / "all.joblib").items():
        thing = pickle.loads((OLD / f"{name}.pickle").read_bytes())
        reader = NamesNoted(pickle.dumps(thing))
        found[name] = [observed(each) for each in (thing, by_joblib, reader.load())]
        assert {each for each in reader.names if "mpimine" in each} <= {"mpimine._restore"}, name
    return found


def test_the_pickles_of_a_release_open_whole(on_ranks):
    (found,) = on_ranks(1, old_pickles_opened)
    assert found.keys() == SEEN.keys()
    for name, answers in found.items():
        for answer in answers:
            assert_still_holds(answer, SEEN[name], name)


def test_an_old_pickle_opens_before_anything_is_imported():
    script = "import pickle, sys; print(len(pickle.load(open(sys.argv[1], 'rb')).to_pandas()))"
    words = [sys.executable, "-c", script, OLD / "rules.pickle"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert int(done.stdout) == SEEN["rules"]["summary"]["rules"] > 0


def test_old_programs_do_not_run_by_the_old_names():
    with pytest.raises(ImportError):
        exec("from mpimine.parallel.tape import Tape")
    with pytest.raises(ImportError):
        exec("import mpimine.parallel.team")


class Subclass(DBSCAN):
    """A user's own."""


def subclass_copied(comm):
    model = Subclass(0.6, columns=XY, comm=comm).fit(POINTS)
    model._users_own = 7
    again = pickle.loads(pickle.dumps(model))
    assert np.array_equal(again.predict(POINTS), model.predict(POINTS))
    assert copy.copy(model.result_).labels is model.result_.labels
    return type(again).__name__, again._users_own, again.comm is comm


def test_a_subclass_keeps_its_class_and_attributes(on_ranks):
    assert on_ranks(1, subclass_copied) == [("Subclass", 7, True)]


def test_a_later_version_is_refused():
    with pytest.raises(mpimine.UserError, match="newer mpimine"):
        mpimine._restore("rules.Rule", 2, ())
