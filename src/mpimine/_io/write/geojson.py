"""Rows as GeoJSON (RFC 7946): a point for each row, with every column as a property."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.write.cells import as_json, concatenated, simple_columns
from mpimine._io.write.shared import write_at, write_in_rank_order
from mpimine._mpi.team import Team

OPENING = b'{"type": "FeatureCollection", "features": ['
CLOSING = b"\n]}\n"


def write_geojson(
    team: Team,
    path: Path,
    blocks: Iterator[pa.Table],
    position: Sequence[str],
    box: Sequence[str] = (),
    in_radians: bool = False,
) -> None:
    """`position` names the columns of longitude, latitude and perhaps height.

    `box` names those of a feature's bounds: the lower ones in that order, and then the upper ones.
    The geometry is in degrees, with longitudes from -180 to 180. The properties stay as they are.
    """

    def pieces() -> Iterator[bytes | memoryview]:
        if team.is_root:
            yield OPENING
        for block in filter(len, blocks):
            yield _features(block, position, box, in_radians)

    size = write_in_rank_order(team, path, pieces())[-1]
    if team.is_root:
        # No rank knew that its feature was the first. If there is none, the closing starts here.
        write_at(path, [(len(OPENING), b" "), (size, CLOSING)])


def _features(
    block: pa.Table, position: Sequence[str], box: Sequence[str], in_radians: bool
) -> memoryview:
    """A line for each row, with a comma before it."""
    columns = zip(block.column_names, simple_columns(block), strict=True)
    cells = {name: as_json(column) for name, column in columns}

    def numbers(*corners: Sequence[str]) -> pa.Array:
        places = [
            as_json(values) for names in corners for values in _degrees(block, names, in_radians)
        ]
        return concatenated("[", _listed(places), "]")

    corners = box[: len(position)], box[len(position) :]
    bounds = concatenated('"bbox": ', numbers(*corners), ", ").fill_null("") if box else ""
    point = concatenated('{"type": "Point", "coordinates": ', numbers(position), "}")
    properties = [
        concatenated(json.dumps(name, ensure_ascii=False), ": ", values.fill_null("null"))
        for name, values in cells.items()
    ]
    lines = concatenated(
        ',\n{"type": "Feature", ',
        bounds,
        '"geometry": ',
        point.fill_null("null"),
        ', "properties": {',
        _listed(properties),
        "}}",
    )
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0]
    return memoryview(text.as_buffer())


def _degrees(block: pa.Table, names: Sequence[str], in_radians: bool) -> list[pa.Array]:
    """A box that then has its west above its east crosses the antimeridian, as the RFC has it."""
    east, north, *height = (block[name].combine_chunks() for name in names)
    if in_radians:
        east, north = (pc.multiply(angles, 180 / np.pi) for angles in (east, north))
    passes = pc.round(pc.divide(east, 360.0), round_mode="half_towards_zero")
    return [pc.subtract(east, pc.multiply(passes, 360).cast(east.type)), north, *height]


def _listed(columns: list[pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*columns, ", ")
