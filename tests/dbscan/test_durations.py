"""--min-duration: the points' durations, and stays in logs of any rate."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from mpimine.dbscan import DBSCAN
from tests.support.examples import examples
from tests.support.launching import share
from tests.support.scenes import RANKS, SEEDS, in_scratch, scenes

RECIPE = {"eps": "50m", "metric": "haversine", "group_by": "user", "time": "time"}
RECIPE |= {"time_eps": "10min", "min_duration": "5min"}
METRES_IN_A_DEGREE = 111_195
STAY, WALK = 1200, 2000 / 1.4  # in seconds


def durations(comm, scene, radius, workspace):
    from mpimine._mpi.team import Team
    from mpimine._neighbors.radius import RadiusTest
    from mpimine.dbscan.algorithm.durations import doubled_durations

    with Team(comm) as team:
        point_set, _ = in_scratch(team, scene.share(comm), workspace)
        radius_test = RadiusTest.of(scene.geometry(), radius, point_set, scene.time_eps)
        return doubled_durations(team, point_set, radius_test)[:]


@examples(0.25)
@given(scenes([1, 3, 60, 400]), SEEDS, RANKS, st.sampled_from([None, {"available_bytes": 200_000}]))
def test_consecutive_neighbours_share_their_interval(on_ranks, scene, seed, ranks, workspace):
    count = len(scene.grid)
    times = np.random.default_rng(seed).integers(-count, count, count)
    scene = replace(scene, unit=1.0, times=times, time_eps=4)
    distances, wanted = scene.distances(scene), np.zeros(count)
    radius = np.median(distances[np.isfinite(distances)]) + 0.01
    groups = np.zeros(count) if scene.groups is None else scene.groups
    for before, after in pairwise(np.lexsort([times, groups])):
        if distances[before, after] <= radius:
            wanted[[before, after]] += times[after] - times[before]
    found = on_ranks(ranks, durations, scene, radius, workspace)
    assert np.concatenate(found).tolist() == wanted.tolist()


def logs():
    """Each user stays 20 minutes, walks 2 km, and stays again. Fixes are off by about 10 metres."""
    rng, end = np.random.default_rng(5), 2 * STAY + WALK
    every = {f"{step} s": np.arange(0, end, step) for step in (1, 5, 15, 30, 60)}
    every["uneven"] = np.cumsum(rng.choice([1, 1, 1, 1, 2, 10, 60], 3000))
    every["dense on the way"] = np.union1d(every["60 s"], np.arange(STAY, STAY + WALK))
    for name in ("1 s", "60 s"):  # of 9 minutes on the way, and 4 in a stay
        is_lost = (abs(every[name] - 1900) < 270) | (abs(every[name] - 500) < 120)
        every[f"{name} with gaps"] = every[name][~is_lost]
    frames = []
    for user, seconds in every.items():
        seconds = seconds[seconds < end]
        metres = rng.normal(0, 10, (2, len(seconds)))
        metres[0] += np.interp(seconds, [STAY, STAY + WALK], [0, 2000])
        latitude, longitude = metres / METRES_IN_A_DEGREE
        columns = {"time": seconds, "latitude": latitude, "longitude": longitude}
        frames.append(pd.DataFrame(columns).assign(user=user))
    return pd.concat(frames).sample(frac=1, random_state=0, ignore_index=True)


def labels_of(comm, frame, options):
    rows = share(comm, np.arange(len(frame)))
    return DBSCAN(angles="degrees", comm=comm, **RECIPE | options).fit_predict(frame.iloc[rows])


def test_two_stays_and_a_walk_are_two_clusters_at_every_rate(on_ranks):
    frame = logs()
    frame["label"] = np.concatenate(on_ranks(3, labels_of, frame, {}))
    assert frame["label"].tolist() == on_ranks(1, labels_of, frame.iloc[:, :4], {})[0].tolist()
    for user, log in frame[frame["label"] >= 0].groupby("user"):
        stays = log.groupby("label")["time"].agg(["min", "max"]).sort_values("min").to_numpy()
        wanted = [[0, STAY], [STAY + WALK, 2 * STAY + WALK]]
        np.testing.assert_allclose(stays, wanted, atol=120, err_msg=user)
    assert frame["label"].max() + 1 == 2 * frame["user"].nunique()


def notes_on(comm, frame, group_by):
    options = RECIPE | {"group_by": group_by, "angles": "degrees", "replicated": True}
    return DBSCAN(comm=comm, **options).fit(frame).result_.notes


def test_a_log_that_mixes_travellers_gets_a_note(on_ranks):
    seconds = np.arange(40) * 30
    frame = pd.DataFrame({"time": seconds, "lat": 0, "lon": seconds % 60, "user": seconds % 60})
    assert "several travellers" in " ".join(on_ranks(3, notes_on, frame, None)[0])
    assert "several travellers" not in " ".join(on_ranks(3, notes_on, frame, "user")[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None, "time_eps": None}, "needs the points' times"),
        ({"min_duration": "21min"}, "at most twice time_eps"),
        ({"min_samples": 8}, "leave out min_samples"),
        ({"eps": ["50m", "80m"]}, "takes one eps"),
    ],
)
def test_what_does_not_go_with_a_duration_is_refused(on_ranks, options, message):
    with pytest.raises(UserError, match=message):
        on_ranks(1, labels_of, pd.DataFrame(), options)
