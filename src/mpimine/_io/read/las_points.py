"""Read a run of a LAS or LAZ file's points.

LAZ compresses its points in chunks, and has a table of their sizes. Where the chunks hold unequal
numbers of points, as in COPC, lazrs seeks to the wrong point. Those files are read by the table.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mpimine._io.files import reading
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.errors import UserError

POSITION_BYTES = 8  # of the table's position, which comes before the first chunk


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """laspy's reader. Damage that the block meets is a `UserError`."""
    try:
        import laspy
        import lazrs  # noqa: F401
    except ImportError:
        raise UserError(
            f"{path} is a LAS or LAZ file, which needs laspy and lazrs: pip install 'mpimine[las]'"
        ) from None
    backend = laspy.LazBackend.Lazrs  # one thread, since a rank has one core
    with reading(path, Exception), laspy.open(path, laz_backend=backend) as file:
        yield file


def codec_of(header: Any) -> Any:
    """How the points are compressed, or None. Ask before reading: laspy then drops the record."""
    import lazrs

    if not (header.are_points_compressed and header.point_count):
        return None
    return lazrs.LazVlr(header.vlrs[header.vlrs.index("LasZipVlr")].record_data)


class UnevenChunks(NamedTuple):
    """Each chunk's first point and first byte, and then the end of the last."""

    points: Array
    places: Array

    @classmethod
    def of(cls, path: Path, header: Any) -> "UnevenChunks | None":
        """The file's table of chunks; None unless they may differ in their number of points."""
        import lazrs

        codec = codec_of(header)
        if not (codec and codec.uses_variable_size_chunks()):
            return None
        with path.open("rb") as stream:
            stream.seek(header.offset_to_point_data)
            counts, sizes = np.array(lazrs.read_chunk_table(stream, codec), np.int64).T
        places = offsets_of(sizes) + header.offset_to_point_data + POSITION_BYTES
        if counts.sum() != header.point_count or places[-1] > path.stat().st_size:
            raise ValueError("its table of chunks doesn't fit its points")
        return cls(offsets_of(counts), places)


def read_points(path: Path, rows: range, step: int) -> Iterator[Any]:
    """These points as laspy's records, at most `step` at a time."""
    with opened(path) as file:
        if chunks := UnevenChunks.of(path, file.header):
            yield from _by_table(path, file.header, chunks, rows, step)
            return
        if rows.start:
            file.seek(rows.start)
        for span in spans(rows.start, rows.stop, step):
            points = file.read_points(span.stop - span.start)
            if len(points) < span.stop - span.start:
                raise EOFError("it has fewer points than its header says")
            yield points


def _by_table(
    path: Path, header: Any, chunks: UnevenChunks, rows: range, step: int
) -> Iterator[Any]:
    from laspy import ScaleAwarePointRecord

    codec, layout = codec_of(header), header.point_format
    firsts, stops = chunks.points[:-1], chunks.points[1:]
    is_wanted = np.maximum(firsts, rows.start) < np.minimum(stops, rows.stop)
    with path.open("rb") as stream:
        for index in np.flatnonzero(is_wanted).tolist():
            first, stop = chunks.points[index : index + 2].tolist()
            stream.seek(chunks.places[index])
            chunk = stream.read(chunks.places[index + 1] - chunks.places[index])
            decompressor = _decompressor(codec, chunk, stop - first)
            for span in spans(first, min(stop, rows.stop), step):
                records = np.empty(span.stop - span.start, layout.dtype())
                decompressor.decompress_many(records.view(np.uint8))
                if len(records := records[max(rows.start - span.start, 0) :]):
                    yield ScaleAwarePointRecord(records, layout, header.scales, header.offsets)


def _decompressor(codec: Any, chunk: bytes, points: int) -> Any:
    """One that starts at this chunk, which it takes for the only one of a file."""
    import lazrs

    stream = BytesIO()
    stream.write((POSITION_BYTES + len(chunk)).to_bytes(POSITION_BYTES, "little") + chunk)
    lazrs.write_chunk_table(stream, [(points, len(chunk))], codec)
    stream.seek(0)
    return lazrs.LasZipDecompressor(stream, codec.record_data())
