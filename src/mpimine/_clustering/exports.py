"""Clusters for other tools: labelled laser scans, and the catalogue on a map."""

from pathlib import Path

import numpy as np

from mpimine._clustering.result import Clustering
from mpimine._data.points.axes import degrees_among, east_and_north
from mpimine._data.points.options import PointOptions
from mpimine._io.diagnostics.inputs import require_degrees
from mpimine._io.files import find_files
from mpimine._memory.columns import count_where
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

LAS_SUFFIXES = (".las", ".laz")


def check_las_output(
    team: Team, options: PointOptions, inputs: list[Path], output: Path | None
) -> None:
    """Refuse, before the work, a LAS result of inputs that can't give one. Collective."""
    suffix = output.suffix.lower() if output else None
    if suffix not in LAS_SUFFIXES:
        return
    from mpimine._io.write.las import check_las

    if options.keep and not options.clusters:
        team.warn(f"--keep has no effect: a {suffix} result has all of the input's dimensions")
    added = ["label", "nearest"] if vars(options)["assign_noise"] else ["label"]
    check_las(team, [file.path for file in find_files(team, inputs)], added)


def write_las(team: Team, result: Clustering, path: Path, suffix: str) -> None:
    """The input's points, with their labels. Collective."""
    from mpimine._io.write import las

    if result.sweep:
        team.warn(f"of a sweep, a {suffix} file gets only the first value's labels")
    labels = {"label": result.labels}
    if result.nearest is not None:
        labels["nearest"] = result.nearest
    tiles = [Path(file["path"]) for file in result.inputs]
    las.write_las(team, path, tiles, labels, compressed=suffix == ".laz")


def write_geojson(team: Team, result: Clustering, path: Path) -> None:
    """The catalogue, with each cluster at its centre. Collective."""
    from mpimine._io.write.geojson import write_geojson

    if len(result.columns) == 1:
        raise UserError("GeoJSON needs two coordinates; write --clusters as .csv or .parquet")
    given = result.parameters
    shown = east_and_north(result.columns, given["metric"])
    axes = [result.columns[axis] for axis in shown]
    are_named = given["metric"] == "haversine" or bool(degrees_among(result.columns))
    in_radians = given.get("angles") == "radians"
    limits = [360 if are_named else 180, 90]  # a longitude may count from 0 to 360

    def are_outside(corners: Array) -> Array:
        return np.abs(corners[:, shown]) > limits

    corners = (result.catalogue.arrays[side] for side in ("lower", "upper"))
    outside = team.sum(sum(count_where(are_outside, corner) for corner in corners))
    require_degrees(team, axes, are_named, do_fit=given["metric"] == "haversine" or not outside)
    box = [f"{side} {axis}" for side in ("lower", "upper") for axis in axes]
    centre = [f"centre {axis}" for axis in axes]
    write_geojson(team, path, result.catalogue.blocks(), centre, box, in_radians)
