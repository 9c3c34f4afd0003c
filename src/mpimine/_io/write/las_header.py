"""The header of a LAS file that holds the points of several tiles, and a label for each."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from mpimine._io.read.las import no_data_of
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

LABEL = "label"
GRID_LIMIT = 2**31 - 1  # a coordinate is stored as an int32: offset + scale * that
# Records that say where things lie in the input: its compression, and its spatial indexes.
OUTDATED_RECORDS = {("laszip encoded", 22204), ("copc", 1), ("copc", 1000), ("LAStools", 30)}
CURE = "write the labels as .parquet or .csv"

Tiles = list[tuple[Path, laspy.LasHeader]]


def labelled_header(tiles: Tiles) -> laspy.LasHeader:
    """The first tile's header, with the counts and bounds of all, and the dimension `label`."""
    header = deepcopy(tiles[0][1])
    if header.version.minor == 0:  # laspy can't write LAS 1.0, whose points 1.2 holds as they are
        header.version = laspy.header.Version(1, 2)
    for path, tile in tiles:
        if tile.start_of_waveform_data_packet_record:
            raise UserError(f"the waveforms inside {path} can't be copied; {CURE}")
        if _point_layout(tile) != _point_layout(header):
            raise UserError(
                f"{path} and {tiles[0][0]} differ in their point format, extra dimensions or kind "
                f"of GPS time, so they don't fit one file; run on one at a time, or {CURE}"
            )
    _cover(header, [tile for _, tile in tiles if tile.point_count])
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [r for r in records if (r.user_id, r.record_id) not in OUTDATED_RECORDS]
    _add_label(header)
    return header


def _point_layout(header: laspy.LasHeader) -> list[Any]:
    no_data = {name: str(value) for name, value in no_data_of(header).items()}
    extras = [
        (extra.name, extra.dtype, str(extra.scales), str(extra.offsets), no_data.get(extra.name))
        for extra in header.point_format.extra_dimensions
        if extra.name != LABEL
    ]
    return [header.point_format.id, header.global_encoding.gps_time_type, extras]


def _cover(header: laspy.LasHeader, tiles: list[laspy.LasHeader]) -> None:
    """Count and bound all tiles' points, on the finest of their grids."""
    header.point_count = sum(tile.point_count for tile in tiles)
    if header.point_count > header.max_point_count():
        raise UserError(
            f"LAS {header.version} holds at most {header.max_point_count():,} points; "
            f"run on fewer tiles, or {CURE}"
        )
    header.number_of_points_by_return = sum(tile.number_of_points_by_return for tile in tiles)
    header.scales = np.min([tile.scales for tile in tiles], axis=0)
    header.mins = np.min([tile.mins for tile in tiles], axis=0)
    header.maxs = np.max([tile.maxs for tile in tiles], axis=0)
    if not all(shares_grid(tile, header) for tile in tiles):
        header.offsets = _offsets_in_reach(header)
        steps = on_grid(np.array([header.mins, header.maxs]) - header.offsets, header)
        header.mins, header.maxs = steps * header.scales + header.offsets


def _offsets_in_reach(header: laspy.LasHeader) -> Array:
    """Where the bounds lie too far from an offset, it moves along the grid to their middle."""
    steps = (np.array([header.mins, header.maxs]) - header.offsets) / header.scales
    middle = header.offsets + np.rint(steps.mean(axis=0)) * header.scales
    return np.where(np.abs(steps).max(axis=0) > GRID_LIMIT, middle, header.offsets)


def shares_grid(tile: laspy.LasHeader, header: laspy.LasHeader) -> bool:
    """Whether the tile's stored coordinates mean the same under the other header."""
    return bool((tile.scales == header.scales).all() and (tile.offsets == header.offsets).all())


def lies_on_grid(tile: laspy.LasHeader, header: laspy.LasHeader) -> bool:
    """Whether the other header can store the tile's coordinates without rounding."""
    steps = np.array([tile.scales, tile.offsets - header.offsets]) / header.scales
    return bool(np.allclose(steps, np.rint(steps), rtol=0, atol=1e-4))


def on_grid(from_offset: Array, header: laspy.LasHeader) -> Array:
    """The stored form of (n, 3) coordinates, which are given less the header's offsets."""
    steps = np.rint(from_offset / header.scales)
    if np.abs(steps).max() > GRID_LIMIT:
        raise UserError(
            "the tiles lie too far apart for one LAS file at their precision; "
            f"run on fewer at a time, or {CURE}"
        )
    return steps


def _add_label(header: laspy.LasHeader) -> None:
    """Put it last, in place of any earlier one."""
    given = {bytes(entry.name): entry for entry in _extra_entries(header)}
    given.pop(LABEL.encode(), None)
    if LABEL in header.point_format.extra_dimension_names:
        header.remove_extra_dim(LABEL)
    header.add_extra_dim(laspy.ExtraBytesParams(LABEL, np.int32, "cluster, or -1 for none"))
    entries = _extra_entries(header)
    entries[:] = [given.get(bytes(entry.name), entry) for entry in entries]
    for entry in entries:
        if entry.data_type:  # its least and greatest value would be those of one tile, or of none
            entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)


def _extra_entries(header: laspy.LasHeader) -> list[Any]:
    records = header.vlrs.get("ExtraBytesVlr")
    return records[0].extra_bytes_structs if records else []
