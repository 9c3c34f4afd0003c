"""`DBSCAN` as scikit-learn and Python expect an estimator to be."""

import copy
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

from mpimine import UserError
from mpimine.dbscan import DBSCAN

POINTS = np.array([[0, 10], [0.1, 10.1], [5, 0], [5, 0.1]])


def failed_checks(comm):
    from mpi4py import MPI
    from sklearn.utils.estimator_checks import check_estimator

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outcomes = check_estimator(DBSCAN(comm=MPI.COMM_SELF), on_fail=None)
    return {each["check_name"] for each in outcomes if each["status"] == "failed"}


def test_only_the_two_documented_checks_fail(on_ranks):
    assert on_ranks(1, failed_checks) == [{"check_fit1d", "check_all_zero_sample_weights_error"}]


def test_scikit_learn_is_not_imported(launcher):
    program = "from mpimine.dbscan import DBSCAN; import sys; DBSCAN().fit([[0]]).predict([[0]])"
    done = launcher.run([sys.executable, "-c", f"{program}; print('sklearn' in sys.modules)"])
    assert done.stdout == "False\n", done.stderr


def predicted(comm, data, columns, new, reading):
    model = DBSCAN(min_samples=2, columns=columns, comm=comm).fit(data)
    return model.predict(new, **reading).tolist()


WIDER = np.column_stack([POINTS, [7] * 4])
FRAME = pd.DataFrame(POINTS, columns=["x", "y"])


@pytest.mark.parametrize(
    ("data", "columns", "new"),
    [
        (POINTS, [1, 0], POINTS),
        (POINTS, [1, 0], FRAME),
        (FRAME, ["y", "x"], POINTS),
        (FRAME, None, FRAME[["y", "x"]].assign(note="other")),
        (WIDER, [1, 0], WIDER),
        (WIDER, [1, 0], POINTS[:, ::-1]),
    ],
)
def test_predict_takes_the_axes_that_fit_took(on_ranks, data, columns, new):
    assert on_ranks(1, predicted, data, columns, new, {}) == [[0, 0, 1, 1]]


def test_predict_refuses_other_columns(on_ranks):
    with pytest.raises(UserError, match="X has 3 features"):
        on_ranks(1, predicted, POINTS, None, WIDER, {})
    with pytest.raises(UserError, match="'y' is not a column"):
        on_ranks(1, predicted, FRAME, None, FRAME.rename(columns={"y": "z"}), {})


def test_predict_takes_the_reading_keywords(on_ranks, tmp_path):
    path = tmp_path / "new.txt"
    path.write_text("y|x\n10,1|0\n0,1|5\n0|5,1\n", "utf-16")
    reading = {"delimiter": "|", "decimal": ",", "encoding": "utf-16", "where": "y > 0"}
    assert on_ranks(1, predicted, FRAME, None, path, reading) == [[0, 1, -1]]


def labels_and_warnings(comm, options):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model = DBSCAN(min_samples=1, comm=comm, **options).fit([[0, 0], [1, 1]])
    return model.labels_.tolist(), [str(each.message).split()[0] for each in said]


@pytest.mark.parametrize(
    ("options", "distance"),
    [
        ({"metric": "l1"}, 2),
        ({"metric": "cityblock"}, 2),
        ({"metric": "l2"}, 1.415),
        ({"metric": "minkowski"}, 1.415),
        ({"metric": "minkowski", "p": 1}, 2),
        ({"metric": "minkowski", "metric_params": {"p": np.inf}}, 1),
    ],
)
def test_scikit_learns_names_of_metrics(on_ranks, options, distance):
    for eps, wanted in [(distance, [0, 0]), (distance - 0.01, [0, 1])]:
        assert on_ranks(1, labels_and_warnings, options | {"eps": eps}) == [(wanted, [])]


def test_keywords_that_change_nothing_say_so(on_ranks):
    options = {"algorithm": "ball_tree", "leaf_size": 9, "p": 1}
    assert on_ranks(1, labels_and_warnings, options) == [([0, 1], list(options))]


def copied(comm):
    half = comm.Split(comm.rank % 2)
    model = DBSCAN(min_samples=3, comm=half).fit(POINTS + half.rank / 100)
    model.predict(POINTS)
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    return [each.predict(POINTS).tolist() for each in copies]


def test_a_model_on_a_split_communicator_pickles_and_copies(on_ranks):
    assert on_ranks(4, copied) == [[[0, 0, 1, 1]] * 2] * 4
