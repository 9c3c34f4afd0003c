"""`ReductSelector` and `RuleClassifier` among scikit-learn's tools."""

import numpy as np
import pytest

from tests.support.launching import share


def failed_checks(comm, name):
    from mpi4py import MPI
    from sklearn.utils.estimator_checks import check_estimator

    import mpimine

    kind = mpimine.core.ReductSelector if name == "selector" else mpimine.induce.RuleClassifier
    outcomes = check_estimator(kind(comm=MPI.COMM_SELF), on_fail=None, on_skip=None)
    return {o["check_name"]: repr(o["exception"]) for o in outcomes if o["status"] == "failed"}


@pytest.mark.parametrize("name", ["selector", "classifier"])
def test_scikit_learns_checks_pass(on_ranks, name):
    assert on_ranks(1, failed_checks, name) == [{}]


def mixed_frame():
    import pandas as pd

    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.integers(0, 5, 240),
            "colour": rng.choice(["red", "blue", None], 240),
            "y": rng.choice([0.5, 1.5, np.nan], 240),
        }
    )
    return X, np.where(X["colour"].isna() ^ (X["y"] > 1), "yes", "no")


def cross_validated(comm):
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    from mpimine.core import ReductSelector
    from mpimine.induce import RuleClassifier

    X, y = mixed_frame()
    pipeline = make_pipeline(ReductSelector(comm=comm), RuleClassifier(comm=comm))
    scores = [*cross_val_score(pipeline, X, y, cv=2), *cross_val_score(pipeline, X.values, y, cv=2)]
    pipeline.set_output(transform="pandas").fit(X, y)
    return scores, list(pipeline[:-1].get_feature_names_out()), pipeline[-1].result_.attributes


def test_a_pipeline_takes_numbers_text_and_missing_values(on_ranks):
    assert on_ranks(1, cross_validated) == [([1.0] * 4, ["colour", "y"], ["colour", "y"])]


def fitted_on_shares(comm):
    from mpimine.core import ReductSelector
    from mpimine.induce import RuleClassifier

    X = np.array([[0, 0, 5], [0, 1, 5], [1, 0, 5], [1, 1, 5], [1, 1, 5]])
    y, weights = np.array([30, 4, 4, 10, 30]), np.array([1, 1, 1, 1, 0])
    own = [share(comm, part) for part in (X, y, weights)]
    model, selector = RuleClassifier(comm=comm).fit(*own), ReductSelector(comm=comm).fit(*own)
    return (
        model.predict(X).tolist(),
        model.predict_proba(X[:1]).tolist(),
        model.score(X, y),
        tuple(model.explain(X[3:4])[0]),
        selector.transform(X[1:2]).tolist(),
    )


def test_each_rank_gives_its_own_rows_and_gets_the_whole_model(on_ranks):
    rule = ({"x0": "1", "x1": "1"}, "10", 1, 1)
    wanted = ([30, 4, 4, 10, 10], [[0, 0, 1]], 0.8, rule, [[0, 1]])
    assert on_ranks(4, fitted_on_shares) == [wanted] * 4


def fitted_with_a_label(comm, name, labels, options):
    from mpimine.core import ReductSelector
    from mpimine.induce import RuleClassifier

    X, y = mixed_frame()
    X.insert(0, name, labels)
    own = share(comm, X), share(comm, y)
    selector = ReductSelector(comm=comm, **options).fit(*own)
    model = RuleClassifier(comm=comm, **options).fit(*own)
    assert selector.n_features_in_ == model.n_features_in_ == 4
    assert model.score(X, y) == 1
    assert selector.transform(X).shape[1] == selector.support_.sum()
    assert selector.result_.notes[:1] == model.result_.notes[:1]
    return list(selector.get_feature_names_out()), model.result_.attributes, model.result_.notes


@pytest.mark.parametrize(
    ("name", "labels"),
    [("Unnamed: 0", range(240)), ("index", range(240)), ("id", [f"M{n}" for n in range(240)])],
)
def test_row_labels_and_ids_are_left_out_unless_they_are_named(on_ranks, name, labels):
    kept, attributes, notes = on_ranks(3, fitted_with_a_label, name, labels, {})[0]
    assert (kept, attributes) == (["colour", "y"], ["noise", "colour", "y"])
    assert repr(name) in notes[0]
    named = {"columns": [name, "noise"], "discretize": "none"}
    assert on_ranks(3, fitted_with_a_label, name, labels, named)[0][:2] == ([name], [name, "noise"])


def warnings_of_a_fragmented_frame(comm):
    import warnings

    import pandas as pd

    from mpimine.induce import RuleClassifier

    columns = np.random.default_rng(0).integers(0, 3, (120, 40))
    X = pd.concat([pd.Series(c, name=f"c{at}") for at, c in enumerate(columns)], axis=1)
    X.index = [0, 1] * 20
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        score = RuleClassifier(comm=comm).fit(X, columns[3]).score(X, columns[3])
    return score, [str(warning.message) for warning in caught]


def test_a_frame_of_many_blocks_draws_no_warning(on_ranks):
    assert on_ranks(1, warnings_of_a_fragmented_frame) == [(1.0, [])]
