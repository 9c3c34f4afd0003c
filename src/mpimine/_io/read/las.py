"""Laser scans in LAS and LAZ, through laspy.

LAZ compresses its points in chunks, and has a table of their sizes. Where the chunks hold unequal
numbers of points, as in COPC, lazrs seeks to the wrong point. Those files are read by the table.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mpimine._io.columns.schema import Block, Column
from mpimine._io.diagnostics.inputs import tell_of_withheld_points
from mpimine._io.files import InputFile, reading_file
from mpimine._io.options import ReadOptions
from mpimine._io.read.arrays import rows_at_once, schema_of
from mpimine._io.read.reader import FilePart, PartsReader
from mpimine._io.sampling import SampledInput
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, DType, offsets_of, spans
from mpimine._utils.errors import UserError

if TYPE_CHECKING:
    import laspy
    import lazrs

POSITION_BYTES = 8  # of the table's position, which comes before the first chunk
AXES = ("x", "y", "z")  # laspy's names for X, Y and Z with their scale and offset applied
WITHHELD = "withheld"
FEWEST_BLOCK_POINTS = 50_000
MOST_POINTS_A_BYTE = 1000  # far more than LAZ packs
RECORD_BYTES = 54  # at least
RECORDS = struct.Struct("<25xB70xII")  # the header's minor version, start of points and records
EXTENDED_RECORDS = struct.Struct("<235xQI")  # since LAS 1.4: their start and their count
WKT_RECORD, GEO_KEYS_RECORD, GEO_NUMBERS_RECORD = 2112, 34735, 34736
PROJECTED_KEY, GEOGRAPHIC_KEY, VERTICAL_KEY = 3072, 2048, 4096
USER_DEFINED = 32767
# The code of a whole system stands last in its WKT.
WKT_CODE = re.compile(r'(?:AUTHORITY|ID)\["EPSG","?(\d+)"?\]\]$')


@contextmanager
def opened(path: Path) -> Iterator["laspy.LasReader"]:
    """laspy's reader. Damage that the block meets is a `UserError`."""
    try:
        import laspy
        import lazrs  # noqa: F401
    except ImportError:
        raise UserError(
            f"{path} is a LAS or LAZ file, which needs laspy and lazrs: pip install 'mpimine[las]'"
        ) from None
    backend = laspy.LazBackend.Lazrs  # one thread, since a rank has one core
    with reading_file(path, Exception), laspy.open(path, laz_backend=backend) as file:
        yield file


def codec_of(header: "laspy.LasHeader") -> "lazrs.LazVlr | None":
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
    def of(cls, path: Path, header: "laspy.LasHeader") -> "UnevenChunks | None":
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


def read_points(path: Path, rows: range, step: int) -> Iterator["laspy.ScaleAwarePointRecord"]:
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
    path: Path, header: "laspy.LasHeader", chunks: UnevenChunks, rows: range, step: int
) -> Iterator["laspy.ScaleAwarePointRecord"]:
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


def _decompressor(codec: "lazrs.LazVlr", chunk: bytes, points: int) -> "lazrs.LasZipDecompressor":
    """One that starts at this chunk, which it takes for the only one of a file."""
    import lazrs

    stream = BytesIO()
    stream.write((POSITION_BYTES + len(chunk)).to_bytes(POSITION_BYTES, "little") + chunk)
    lazrs.write_chunk_table(stream, [(points, len(chunk))], codec)
    stream.seek(0)
    return lazrs.LasZipDecompressor(stream, codec.record_data())


class LasPart(FilePart):
    """One tile. Its columns are its dimensions, by laspy's names."""

    def describe(self) -> None:
        _check_records(self.file)
        with opened(self.file.path) as file:
            header = file.header
            self.rows, codec = header.point_count, codec_of(header)
            self._check_count(header)
            self._uneven = UnevenChunks.of(self.file.path, header)
            self._chunk_points = max(codec.chunk_size(), 1) if codec else 1
            self.system = _coordinate_system([*header.vlrs, *(header.evlrs or ())])
            self.has_flags = header.version.minor > 0  # LAS 1.0 has classes in those bits
            self._point_bytes = header.point_format.size
            self._describe_dimensions(header, file.read_points(0))
            beside = self.file.path.with_suffix(".prj")
            self.prj_system = _system_in(beside.read_bytes()) if beside.is_file() else ""

    def _describe_dimensions(
        self, header: "laspy.LasHeader", no_points: "laspy.ScaleAwarePointRecord"
    ) -> None:
        stored = header.point_format.dimension_names
        names = [name.lower() if name in ("X", "Y", "Z") else name for name in stored]
        self._no_data = no_data_of(header)
        samples = [self._cells(no_points, name) for name in names]
        self.schema = schema_of(names, [_cell_type(sample) for sample in samples])
        for column, sample in enumerate(samples):
            if not isinstance(sample, np.ndarray):
                self.schema.arrow_types[column] = sample.type

    def _check_count(self, header: "laspy.LasHeader") -> None:
        """A writer that is stopped leaves more points than its header counts."""
        ends = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record)
        stored = min(filter(None, ends), default=self.file.size) - header.offset_to_point_data
        size, is_compressed = header.point_format.size, header.are_points_compressed
        room = stored * MOST_POINTS_A_BYTE if is_compressed else stored // size
        if self.rows > room:
            raise ValueError(f"it has no room for the {self.rows:,} points that its header counts")
        if self.rows < room and not is_compressed:
            with self.file.open() as stream:
                stream.seek(header.offset_to_point_data + self.rows * size)
                is_padding = not any(stream.read(size))
            if not is_padding:
                raise UserError(
                    f"{self.file.path} holds {room:,} points, but its header counts {self.rows:,}, "
                    "so it may be unfinished; write it again, or mend the count in its header"
                )

    def nearest_cut(self, row: int) -> int:
        if self._uneven:
            return int(self._uneven.points[np.abs(self._uneven.points - row).argmin()])
        return round(row / self._chunk_points) * self._chunk_points

    def unpacked_from(self, row: int) -> int:
        if self._uneven:
            return int(self._uneven.points[self._uneven.points <= row][-1])
        return row - row % self._chunk_points

    def read(self, rows: range, columns: list[int], workspace: Workspace) -> Iterator[Block]:
        step = rows_at_once(workspace, self._point_bytes, fewest=FEWEST_BLOCK_POINTS)
        for points in read_points(self.file.path, rows, step):
            yield [self._cells(points, self.schema.names[column]) for column in columns]

    def _cells(self, points: "laspy.ScaleAwarePointRecord", name: str) -> Column:
        """A dimension's values. An extra dimension's `no_data` is missing."""
        values = np.asarray(points[name])
        if name == WITHHELD and not self.has_flags:
            return np.zeros_like(values)
        if name not in self._no_data:
            return values
        is_missing = points.array[name] == self._no_data[name]  # as stored, before any scale
        if values.dtype.kind == "f" or values.ndim > 1:
            return np.where(is_missing, np.nan, values)
        import pyarrow as pa

        return pa.array(values, mask=is_missing)  # an id keeps all its digits


class LasReader(PartsReader[LasPart]):
    """Each rank reads its own run of points."""

    part_type = LasPart
    coordinates = AXES

    def __init__(
        self, team: Team, files: list[InputFile], options: ReadOptions, sample: SampledInput | None
    ) -> None:
        super().__init__(team, files, options, sample)
        self._team, self._where = team, str(files[0].path.parent if files[1:] else files[0].path)
        if not any(re.match(rf"\W*{WITHHELD}\b", text, re.IGNORECASE) for text in options.where):
            self.conditions = [f"{WITHHELD} = 0"]

    def blocks(self, columns: list[int]) -> Iterator[tuple[InputFile, Block]]:
        if not self.conditions:
            yield from super().blocks(columns)
            return
        place, withheld = columns.index(self.schema.names.index(WITHHELD)), 0
        for file, block in super().blocks(columns):
            withheld += int(np.count_nonzero(block[place]))
            yield file, block
        withheld, total = self._team.allreduce(np.array([withheld, self.rows])).tolist()
        tell_of_withheld_points(self._team, withheld, total, self._where)

    def check_parts(self, team: Team, parts: list[LasPart]) -> None:
        _require_one_system({part.file.path: part.system for part in parts})
        _require_one_system(
            {p.file.path: p.prj_system for p in parts if p.prj_system and p.system == "none"}
        )
        first = parts[0]
        for part in parts:
            if part.schema.names != first.schema.names:
                odd = sorted(set(part.schema.names) ^ set(first.schema.names))
                raise UserError(
                    f"{part.file.path} and {first.file.path} differ in their dimensions "
                    f"({', '.join(odd) or 'their order'}); convert the tiles to one point format"
                )


def no_data_of(header: "laspy.LasHeader") -> dict[str, Array]:
    """The stored value that means none, for each extra dimension that declares one."""
    records = header.vlrs.get("ExtraBytesVlr")
    entries = records[0].extra_bytes_structs if records else []
    with np.errstate(all="ignore"):  # laspy narrows it from 64 bits
        declared = {entry.format_name(): entry.no_data for entry in entries if entry.data_type}
    return {name: value for name, value in declared.items() if value is not None}


def _cell_type(cells: Column) -> DType:
    is_numbers = isinstance(cells, np.ndarray)
    return np.dtype((cells.dtype, cells.shape[1:])) if is_numbers else np.dtype(object)


def _require_one_system(systems: dict[Path, str]) -> None:
    for (path, system), (other_path, other) in pairwise(systems.items()):
        if system != other:
            raise UserError(
                f"{other_path} and {path} differ in their coordinate systems "
                f"({other[:60]} and {system[:60]}); reproject the tiles to one"
            )


def _check_records(file: InputFile) -> None:
    """laspy would try to read any number of records that a damaged header counts."""
    with reading_file(file.path, ValueError, struct.error), file.open() as stream:
        header = stream.read(EXTENDED_RECORDS.size)
        minor_version, points_start, count = RECORDS.unpack_from(header)
        start, extended = EXTENDED_RECORDS.unpack(header) if minor_version >= 4 else (0, 0)
        fits = count * RECORD_BYTES <= points_start <= file.size
        if not fits or (
            extended and not points_start <= start <= file.size - extended * RECORD_BYTES
        ):
            raise ValueError("its header counts more records than it has room for")


def _system_in(wkt: bytes) -> str:
    text = "".join(wkt.decode(errors="replace").strip("\0").split())
    return f"EPSG:{code[1]}" if (code := WKT_CODE.search(text)) else text


def _coordinate_system(records: list["laspy.VLR"]) -> str:
    """Its EPSG code where the file gives one, and else all that the file says of it."""
    by_id = {record.record_id: record for record in records if record.user_id == "LASF_Projection"}
    if WKT_RECORD in by_id and (system := _system_in(by_id[WKT_RECORD].record_data_bytes())):
        return system
    if GEO_KEYS_RECORD not in by_id:
        return "none"
    keys = {key.id: key.value_offset for key in by_id[GEO_KEYS_RECORD].geo_keys}
    level = keys.get(PROJECTED_KEY, keys.get(GEOGRAPHIC_KEY, USER_DEFINED))
    if level != USER_DEFINED:
        return f"EPSG:{level}+{keys[VERTICAL_KEY]}" if keys.get(VERTICAL_KEY) else f"EPSG:{level}"
    numbers = by_id[GEO_NUMBERS_RECORD].record_data_bytes() if GEO_NUMBERS_RECORD in by_id else b""
    return f"user-defined {np.frombuffer(numbers, '<f8').tolist()} {sorted(keys.items())}"
