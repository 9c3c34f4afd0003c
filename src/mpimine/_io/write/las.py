"""The points of LAS or LAZ tiles written again as one file, with the extra dimension `label`.

A file is a header, the points, and perhaps more records. In LAZ the points come in chunks that are
compressed separately, between the position of a table of their sizes and that table. So each rank
reads, labels and compresses whole chunks, and rank 0 adds what goes around them.
"""

from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from pathlib import Path

import laspy
import lazrs
import numpy as np

from mpimine._io.files import reading
from mpimine._io.read.las_points import POSITION_BYTES, read_points
from mpimine._io.write import las_header
from mpimine._io.write.las_header import LABEL, Tiles
from mpimine._io.write.shared import Bytes, write_at, write_in_rank_order
from mpimine._memory.columns import LongColumn
from mpimine._mpi.shuffle import exchange, send_to
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

SIGNATURE = b"LASF"
AXES = ("X", "Y", "Z")
COMPLAINTS = (laspy.LaspyException, lazrs.LazrsError)

LabelsOf = Callable[[int, int], Array]  # of the points from one number up to another


def check_las(team: Team, files: Sequence[Path]) -> None:
    """Refuse, before the work, input files whose points can't go into one LAS file."""
    if team.is_root:
        tiles = _tiles(files)
        header = las_header.labelled_header(tiles)
        for path, tile in tiles:
            if tile.point_count and not las_header.lies_on_grid(tile, header):
                team.note(
                    f"{path} has other scales or offsets than {files[0]}, so in the output its "
                    f"coordinates move by up to {header.scales.max() / 2:g}"
                )
                break
    team.roll_call()


def write_las(
    team: Team, path: Path, files: Sequence[Path], labels: LongColumn, compressed: bool
) -> None:
    """`labels` are this rank's; those of all ranks, end to end, give one for each input point."""
    tiles = _tiles(files)
    header = las_header.labelled_header(tiles)
    own, labels_of = _in_whole_chunks(team, labels, header.point_count)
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
        with reading(path, *COMPLAINTS), path.open("rb") as file:
            if file.peek().startswith(SIGNATURE):
                tiles.append((path, laspy.LasHeader.read_from(file, read_evlrs=True)))
    if len(tiles) < max(len(files), 1):
        raise UserError(
            f"a .las or .laz output copies the points of a LAS or LAZ input; {las_header.CURE}"
        )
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
            raise UserError(f"there are too many clusters for a 32-bit label; {las_header.CURE}")
        return found

    return range(*starts[team.rank : team.rank + 2].tolist()), labels_of


def _labelled_chunks(
    tiles: Tiles, header: laspy.LasHeader, own: range, labels_of: LabelsOf
) -> Iterator[Array]:
    """Point records under the new header. A chunk may span tiles."""
    dtype = header.point_format.dtype()
    waiting = np.empty(0, dtype)
    done = own.start
    for tile, given in _read(tiles, own.start, own.stop):
        records = np.empty(len(given), dtype)
        for name in dtype.names:
            records[name] = labels_of(done, done + len(given)) if name == LABEL else given[name]
        if not las_header.shares_grid(tile, header):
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
    steps = las_header.on_grid(stored * tile.scales + (tile.offsets - header.offsets), header)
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
