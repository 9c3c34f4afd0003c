"""The DBSCAN job, step by step. `engine.py` has the clustering itself."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from mpimine._clustering.catalogue import describe_clusters
from mpimine._clustering.passes import without_small
from mpimine._clustering.result import plotted_sample
from mpimine._data.points.groups import group_numbers
from mpimine._data.points.passthrough import chosen
from mpimine._data.points.points import Points, read_points
from mpimine._data.points.space import Scaling, Space
from mpimine._io.sources import open_table
from mpimine._memory.columns import LongColumn, count_where, mapped, pieces
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._neighbors.point_set import PointSet
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm import memory_needs
from mpimine.dbscan.algorithm.engine import cluster
from mpimine.dbscan.algorithm.k_distances import k_distances, knee
from mpimine.dbscan.algorithm.labelling import Labelling
from mpimine.dbscan.options import DbscanOptions, microseconds_in
from mpimine.dbscan.result import NOISE, Clusters, CorePoints, EpsSweep

ROW_BYTES = 10  # of a row's label and flags, or of its group's number


def run_dbscan(
    team: Team, source: Any, options: DbscanOptions, sample_weight: Any = None
) -> Clusters:
    """Read the points and cluster them. Collective."""
    if options.swept() and options.clusters:
        team.warn(f"of a sweep, --clusters describes only the first eps, {options.swept()[0]}")
    with team.phase("read"):
        points = read(team, source, options, sample_weight)
        options = options.settled(len(points.axes.names))
        points = _where_they_fit(team, points, options)
        give_back_memory()
        scaling = Scaling.of(team, points.coordinates) if options.standardize else None
        space = Space.of(asdict(options), scaling)
        numbers = group_numbers(team, points) if points.roles.groups else None
        point_set = PointSet(mapped(space.embed, points.coordinates), numbers, points.times)
        weights = _core_weights(team, points, options)
        time_eps = microseconds_in(options.time_eps)
        if points.times is not None and time_eps:
            _warn_if_all_at_once(team, points.times, time_eps)

    extras, suggested = {}, None
    if options.suggest_eps:
        with team.phase("suggest eps"):
            curve = k_distances(team, point_set, space.geometry, options.min_samples, time_eps)
            extras["k_distances"], suggested = curve, knee(curve)
    distances = options.distances() or [knee(extras["k_distances"])]

    labellings = cluster(
        team,
        point_set,
        space.geometry,
        distances,
        options.min_samples,
        weights=weights,
        time_eps=time_eps,
        max_points=options.max_points,
    )
    del point_set, numbers

    with team.phase("describe"):
        for index, found in enumerate(labellings):
            labellings[index] = _large_enough(team, found, options.min_cluster_size)
        first = labellings[0]
        flags = mapped(_flags, first.labels, first.is_core)
        extras |= {f"partitions/{name}": values for name, values in first.partitions.items()}
        result = Clusters(
            team,
            parameters=asdict(options) | {"eps": distances[0]},
            axes=points.axes,
            scaling=scaling,
            first_row=points.table.numbering.own.start,
            labels=points.for_rows(first.labels, -1),
            flags=points.for_rows(flags, NOISE),
            is_filtered=points.is_filtered,
            kept=points.kept,
            catalogue=describe_clusters(
                team, points, space.geometry, first.labels, first.is_core, first.count
            ),
            cores=_cores(points, first.is_core) if options.save_cores else None,
            sweep=_sweep(team, points, options, labellings) if options.swept() else None,
            suggested_eps=suggested,
            extras=extras | plotted_sample(team, points, first.labels),
        )
        result.inputs = points.table.numbering.inputs
        return result


def read(team: Team, source: Any, options: DbscanOptions, sample_weight: Any = None) -> Points:
    """The points, in scratch on a rank that can't hold its own. Collective."""
    table = open_table(team, source, options)
    return read_points(
        team, table, options, sample_weight, options.group_by, options.time, may_spill=True
    )


def memory_needed(points: Points, scale: float, options: DbscanOptions) -> int:
    """The bytes that this rank needs to work in memory, with `scale` times its points."""
    count, as_read = int(len(points.coordinates) * scale), points.coordinates[:0]
    embedded = Space.of(vars(options), None).embed(as_read)
    copied = embedded.shape[1] if options.standardize or embedded is not as_read else 0
    has_groups = bool(points.roles.groups)
    width = embedded.shape[1] + has_groups + (points.times is not None)
    own = points.nbytes * scale + count * embedded.itemsize * (copied + has_groups)
    return int(own + memory_needs.memory_needed(count, width, max(len(options.distances()), 1)))


def scratch_needed(points: Points, scale: float) -> int:
    """What `scale` times this rank's rows take in scratch, beside the engine's own."""
    rows = len(points.table.numbering.own)
    has_gaps = points.is_point is not None
    is_left = points.table.can_reread and points.table.rows is not None and not has_gaps
    copied = points.nbytes - (points.coordinates.nbytes if is_left else 0)
    return int(scale * (copied + rows * ROW_BYTES * (has_gaps + len(points.roles.groups))))


def _where_they_fit(team: Team, points: Points, options: DbscanOptions) -> Points:
    """In memory on all ranks, or else in scratch on all."""
    if team.workspace.fits(team.max(memory_needed(points, 1, options))):
        return points.in_memory()
    return points.in_scratch(team.workspace)


def _core_weights(team: Team, points: Points, options: DbscanOptions) -> LongColumn | None:
    """The weights that decide which points are core."""
    if points.weights is None or options.mass is not None:
        return None
    is_friends_of_friends = options.min_samples == 1 and options.min_cluster_size > 1
    if is_friends_of_friends and team.max(count_where(lambda some: some < 1, points.weights)):
        team.note(
            "a point that weighs under 1 is not core by itself; for friends-of-friends, "
            "give the column as --mass in place of --weight"
        )
    return points.weights


def _warn_if_all_at_once(team: Team, times: LongColumn, time_eps: int) -> None:
    """Then --time has no effect. Collective."""
    own = [(int(some.min()), int(some.max())) for (some,) in pieces(times) if len(some)]
    ends = [end for ranges in team.allgather(own) for pair in ranges for end in pair]
    if ends and max(ends) - min(ends) <= time_eps:
        team.warn("--time has no effect: all times lie within --time-eps of each other")


def _large_enough(team: Team, found: Labelling, least: int) -> Labelling:
    if least == 1:
        return found
    labels, count = without_small(team, found.labels, found.count, least)
    is_core = mapped(lambda was_core, some: was_core & (some >= 0), found.is_core, labels)
    return replace(found, labels=labels, is_core=is_core, count=count)


def _flags(labels: Array, is_core: Array) -> Array:
    """`NOISE`, `BORDER` or `CORE`, which are 0, 1 and 2."""
    return np.add(labels >= 0, is_core, dtype=np.uint8)


def _cores(points: Points, is_core: LongColumn) -> CorePoints:
    names = points.table.names
    return CorePoints(
        mapped(partial(np.asarray, dtype=float), chosen(points.coordinates, is_core)),
        {names[column]: chosen(points.cells(column), is_core) for column in points.roles.groups},
        None if points.times is None else chosen(points.times, is_core),
    )


def _sweep(team: Team, points: Points, options: DbscanOptions, found: list[Labelling]) -> EpsSweep:
    sweep = EpsSweep({}, [])
    numbering = points.table.numbering
    for word, eps, labelling in zip(options.swept(), options.distances(), found, strict=True):
        clustered = team.sum(count_where(lambda some: some >= 0, labelling.labels))
        noise = numbering.total - numbering.filtered - clustered
        sweep.labels[word] = points.for_rows(labelling.labels, -1)
        sweep.counts.append({"eps": eps, "clusters": labelling.count, "noise": noise})
    return sweep
