"""The points of LAS or LAZ tiles written again as one file, with their labels as extra dimensions.

A file is a header, the points, and perhaps more records. In LAZ the points come in chunks that are
compressed separately, between the position of a table of their sizes and that table. So each rank
reads, labels and compresses whole chunks, and rank 0 adds what goes around them.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from io import BytesIO
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np

from mpimine._io.files import reading_file
from mpimine._io.read.las import POSITION_BYTES, no_data_of, read_points
from mpimine._io.write.shared import Bytes, write_at, write_in_rank_order
from mpimine._memory.columns import LongColumn
from mpimine._mpi.shuffle import exchange, send_to
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

DESCRIPTIONS = {"label": "cluster, or -1 for none", "nearest": "own or else nearest cluster"}
GRID_LIMIT = 2**31 - 1  # a coordinate is stored as an int32: offset + scale * that
# Records that say where things lie in the input: its compression, and its spatial indexes.
OUTDATED_RECORDS = {("laszip encoded", 22204), ("copc", 1), ("copc", 1000), ("LAStools", 30)}
HINT = "write the labels as .parquet or .csv"

Tiles = list[tuple[Path, laspy.LasHeader]]
SIGNATURE = b"LASF"
AXES = ("X", "Y", "Z")
COMPLAINTS = (laspy.LaspyException, lazrs.LazrsError)
LabelsOf = Callable[[int, int], Array]  # of the points from one number up to another


def labelled_header(tiles: Tiles, added: Collection[str]) -> laspy.LasHeader:
    """The first tile's header, with the counts and bounds of all, and the `added` dimensions."""
    header = deepcopy(tiles[0][1])
    if header.version.minor == 0:  # laspy can't write LAS 1.0, whose points 1.2 holds as they are
        header.version = laspy.header.Version(1, 2)
    for path, tile in tiles:
        if tile.start_of_waveform_data_packet_record:
            raise UserError(f"the waveforms inside {path} can't be copied; {HINT}")
        if _point_layout(tile, added) != _point_layout(header, added):
            raise UserError(
                f"{path} and {tiles[0][0]} differ in their point format, extra dimensions or kind "
                f"of GPS time, so they don't fit one file; run on one at a time, or {HINT}"
            )
    _cover(header, [tile for _, tile in tiles if tile.point_count])
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [r for r in records if (r.user_id, r.record_id) not in OUTDATED_RECORDS]
    _add_dimensions(header, added)
    return header


def _point_layout(header: laspy.LasHeader, replaced: Collection[str]) -> list[Any]:
    no_data = {name: str(value) for name, value in no_data_of(header).items()}
    extras = [
        (extra.name, extra.dtype, str(extra.scales), str(extra.offsets), no_data.get(extra.name))
        for extra in header.point_format.extra_dimensions
        if extra.name not in replaced
    ]
    return [header.point_format.id, header.global_encoding.gps_time_type, extras]


def _cover(header: laspy.LasHeader, tiles: list[laspy.LasHeader]) -> None:
    """Count and bound all tiles' points, on the finest of their grids."""
    header.point_count = sum(tile.point_count for tile in tiles)
    if header.point_count > header.max_point_count():
        raise UserError(
            f"LAS {header.version} holds at most {header.max_point_count():,} points; "
            f"run on fewer tiles, or {HINT}"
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
            f"run on fewer at a time, or {HINT}"
        )
    return steps


def _add_dimensions(header: laspy.LasHeader, names: Collection[str]) -> None:
    """Put them last, in place of any earlier ones of these names."""
    given = {bytes(entry.name): entry for entry in _extra_entries(header)}
    for name in names:
        given.pop(name.encode(), None)
        if name in header.point_format.extra_dimension_names:
            header.remove_extra_dim(name)
        header.add_extra_dim(laspy.ExtraBytesParams(name, np.int32, DESCRIPTIONS[name]))
    entries = _extra_entries(header)
    entries[:] = [given.get(bytes(entry.name), entry) for entry in entries]
    for entry in entries:
        if entry.data_type:  # its least and greatest value would be those of one tile, or of none
            entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)


def _extra_entries(header: laspy.LasHeader) -> list[Any]:
    records = header.vlrs.get("ExtraBytesVlr")
    return records[0].extra_bytes_structs if records else []


def check_las(team: Team, files: Sequence[Path], added: Collection[str]) -> None:
    """Refuse, before the work, input files whose points can't go into one LAS file."""
    if team.is_root:
        tiles = _tiles(files)
        header = labelled_header(tiles, added)
        for path, tile in tiles:
            if tile.point_count and not lies_on_grid(tile, header):
                team.note(
                    f"{path} has other scales or offsets than {files[0]}, so in the output its "
                    f"coordinates move by up to {header.scales.max() / 2:g}"
                )
                break
    team.roll_call()


def write_las(
    team: Team,
    path: Path,
    files: Sequence[Path],
    labels: Mapping[str, LongColumn],
    compressed: bool,
) -> None:
    """`labels` has this rank's values of each dimension to add, by its name in `DESCRIPTIONS`.

    Those of all ranks, end to end, give one for each input point.
    """
    tiles = _tiles(files)
    header, labels_of = labelled_header(tiles, labels), {}
    for name, column in labels.items():
        own, labels_of[name] = _in_whole_chunks(team, column, header.point_count)
    codec = _compress_with(header) if compressed else None
    header.are_points_compressed = compressed
    chunk_sizes = []

    def pieces() -> Iterator[Bytes]:
        if team.is_root:
            yield _front(header, points_end=0)
        for records in _labelled_chunks(tiles, header, own, labels_of):
            chunk = _compressed(codec, records) if codec else records.view(np.uint8).data
            chunk_sizes.append(len(chunk))
            yield chunk

    points_end = write_in_rank_order(team, path, pieces())[-1]
    all_sizes = send_to(team, np.array(chunk_sizes, np.int64)).tolist()
    if team.is_root:
        ending = BytesIO()
        if codec:
            lazrs.write_chunk_table(
                ending, [(tuning.las_chunk_points, size) for size in all_sizes], codec
            )
        header.number_of_evlrs = len(header.evlrs or [])
        header.start_of_first_evlr = points_end + ending.tell() if header.evlrs else 0
        if header.evlrs:
            header.evlrs.write_to(ending, as_extended=True)
        write_at(path, [(0, _front(header, points_end)), (points_end, ending.getvalue())])


def _tiles(files: Sequence[Path]) -> Tiles:
    tiles = []
    for path in files:
        with reading_file(path, *COMPLAINTS), path.open("rb") as file:
            if file.peek().startswith(SIGNATURE):
                tiles.append((path, laspy.LasHeader.read_from(file, read_evlrs=True)))
    if len(tiles) < max(len(files), 1):
        raise UserError(f"a .las or .laz output copies the points of a LAS or LAZ input; {HINT}")
    return tiles


def _in_whole_chunks(team: Team, labels: LongColumn, points: int) -> tuple[range, LabelsOf]:
    """The points that this rank writes, and their labels. A chunk goes to the rank it starts on."""
    held = team.offsets(len(labels))
    if held[-1] != points:
        raise UserError(f"the input now has {points:,} points, not {held[-1]:,}; run the job again")
    starts = np.minimum(-(-held // tuning.las_chunk_points) * tuning.las_chunk_points, points)
    first, end = held[team.rank : team.rank + 2].tolist()
    counts = np.diff(starts.clip(first, end))
    counts[team.rank] = 0
    tail = exchange(team, labels[: counts.sum()].astype(np.int64), counts)

    def labels_of(start: int, stop: int) -> Array:
        of_others = tail[max(start - end, 0) : max(stop - end, 0)]
        found = np.concatenate([labels[start - first : stop - first], of_others])
        if found.max(initial=0) > np.iinfo(np.int32).max:
            raise UserError(f"there are too many clusters for a 32-bit label; {HINT}")
        return found

    return range(*starts[team.rank : team.rank + 2].tolist()), labels_of


def _labelled_chunks(
    tiles: Tiles, header: laspy.LasHeader, own: range, labels_of: Mapping[str, LabelsOf]
) -> Iterator[Array]:
    """Point records under the new header. A chunk may span tiles."""
    dtype = header.point_format.dtype()
    waiting = np.empty(0, dtype)
    done = own.start
    for tile, given in _read(tiles, own.start, own.stop):
        records = np.empty(len(given), dtype)
        for name in dtype.names:
            added = labels_of.get(name)
            records[name] = added(done, done + len(given)) if added else given[name]
        if not shares_grid(tile, header):
            _regrid(records, tile, header)
        done += len(given)
        waiting = np.concatenate([waiting.view(np.uint8), records.view(np.uint8)]).view(dtype)
        if len(waiting) >= tuning.las_chunk_points:
            yield waiting[: tuning.las_chunk_points]
            waiting = waiting[tuning.las_chunk_points :]
    if len(waiting):
        yield waiting


def _read(tiles: Tiles, start: int, stop: int) -> Iterator[tuple[laspy.LasHeader, Array]]:
    """These points, counted through all tiles, at most a chunk at a time."""
    firsts = offsets_of([tile.point_count for _, tile in tiles]).tolist()
    for (path, tile), first in zip(tiles, firsts, strict=False):
        own = range(max(start - first, 0), min(stop - first, tile.point_count))
        for points in read_points(path, own, tuning.las_chunk_points) if own else ():
            yield tile, points.array


def _regrid(records: Array, tile: laspy.LasHeader, header: laspy.LasHeader) -> None:
    stored = np.column_stack([records[axis] for axis in AXES])
    steps = on_grid(stored * tile.scales + (tile.offsets - header.offsets), header)
    for axis, column in zip(AXES, steps.T, strict=True):
        records[axis] = column


def _compress_with(header: laspy.LasHeader) -> lazrs.LazVlr:
    """The codec for the header's points, which is entered among its records."""
    layout = header.point_format
    codec = lazrs.LazVlr.new_for_compression(layout.id, layout.num_extra_bytes)
    header.vlrs.append(laspy.vlrs.known.LasZipVlr(codec.record_data()))
    return codec


def _compressed(codec: lazrs.LazVlr, records: Array) -> Bytes:
    """One chunk, without the table and its position that lazrs puts around it."""
    data = lazrs.compress_points(codec, records.view(np.uint8), False)
    table_position = int.from_bytes(data[:POSITION_BYTES], "little")
    return data[POSITION_BYTES:table_position]


def _front(header: laspy.LasHeader, points_end: int) -> bytes:
    """All that comes before the first point."""
    front = BytesIO()
    header.write_to(front, encoding_errors="ignore")
    if header.are_points_compressed:
        front.write(points_end.to_bytes(POSITION_BYTES, "little"))
    return front.getvalue()
