"""The formats that mpimine reads, those that it refuses by name, and how to recognise each.

A new format is a module in `read/` with a `Reader`, and an entry in `FORMATS`.
"""

import re
import zlib
from contextlib import suppress
from pathlib import Path

import h5py

from mpimine._utils.errors import UserError
from mpimine._utils.records import record

HEAD_BYTES = 4096
TAB_HEAD_BYTES = 1 << 20  # Orange's tables are wide, and are told by their first three lines
GZIP = b"\x1f\x8b"


@record(frozen=True)
class Format:
    """A format that holds a table."""

    reader: str  # `module.Class` under `read/`; imported only when needed
    signature: bytes | None = None  # a pattern for the start of the file
    suffixes: tuple[str, ...] = ()  # those that promise this format
    has_datasets: bool = False  # whether --dataset picks among several tables in a file
    has_own_encoding: bool = False  # whether --encoding has no effect


FORMATS = {
    "HDF5": Format("hdf5.Hdf5Reader", rb"\x89HDF", (".h5", ".hdf5"), has_datasets=True),
    "Parquet": Format(
        "parquet.ParquetReader", rb"PAR1(?![ -~\s])", (".parquet",), has_own_encoding=True
    ),
    "npy": Format("npy.NpyReader", rb"\x93NUMPY", (".npy",)),
    "LAS": Format(
        "las.LasReader", rb"LASF.{20}\x01[\0-\x09]", (".las", ".laz"), has_own_encoding=True
    ),
    # A zip archive with a workbook's members. `sources` turns its sheet into text.
    "Excel": Format(
        "text.TextReader", rb"PK\x03\x04.*(?:\[Content_Types\]|docProps/|xl/)", (".xlsx",)
    ),
    "text": Format("text.TextReader"),
}

SAVE = "save its data as CSV or Parquet"
UNPACK = "unpack it first (text may be gzipped)"
ORANGE_TYPE = rb"(?:[dcst]|discrete|continuous|string|time|[^\t\n ]+(?: [^\t\n ]+)+|)"
ORANGE_FLAG = rb"(?:class|meta|ignore|weight)"
FOREIGN = [
    (rb"PK\x03\x04", "a zip archive other than an Excel workbook", f"unpack it, or {SAVE}"),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Excel workbook", "save it as .xlsx or CSV"),
    (rb"\xfd7zXZ", "xz-compressed", UNPACK),
    (rb"\x28\xb5\x2f\xfd", "zstd-compressed", UNPACK),
    (rb"BZh[1-9]1AY", "bzip2-compressed", UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]", "a 7z, RAR or tar archive", UNPACK),
    (rb"ARROW1|FEA1", "a Feather or Arrow file", SAVE),
    (rb"Obj\x01", "an Avro file", SAVE),
    (rb"ORC[\0-\x08\n\x0b\x0e-\x1f].*\0", "an ORC file", SAVE),
    (rb"SQLite format 3\0", "an SQLite database", SAVE),
    (rb".{8}DUCK.{0,8}\0", "a DuckDB database", SAVE),
    (rb"\x80[\x02-\x05]", "a Python pickle", SAVE),
    (rb"RD[XA][23]\n|X\n\0\0\0", "an R data file", SAVE),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", "save it with parquetwrite or writematrix"),
    (rb"HDF5-based Julia Data", "a Julia JLD2 file, whose matrices are transposed", SAVE),
    (rb"\$FL[23]@|<stata_dta>", "an SPSS or Stata file", SAVE),
    (rb"CDF[\x01\x02\x05]", "a classic netCDF file", "convert it with nccopy -k nc4"),
    (rb"SIMPLE  = +T", "a FITS file", SAVE),
    (rb"%PDF-\d", "a PDF document", SAVE),
    (rb"ply\s+(?:format|comment) ", "a PLY file", SAVE),
    (rb"# \.PCD|(?:#[^\n]*\n)*VERSION [^\n]*\nFIELDS ", "a PCD file", SAVE),
    (rb"ASTM-E57", "an E57 scan", "save it as LAS or LAZ"),
    (rb"\s*TABLE\s[^\n]*\s+ATTRIBUTES\s+\d+\s", "an RSES table", "save it as CSV or ARFF"),
    (
        # Names, then types, then either flags or an empty line.
        rb"[^\n]*\t[^\n]*\n"
        rb"(?=[^\n]*(?<![^\t\n])(?:[dcs]|discrete|continuous|string)\s)"
        rb"%b(?:\t%b)+\r?\n(?:\t*%b(?:\t+%b)*)?\t*\r?\n"
        % (ORANGE_TYPE, ORANGE_TYPE, ORANGE_FLAG, ORANGE_FLAG),
        "an Orange table",
        "delete its second and third lines, or save it without type annotations",
    ),
]


def identify(path: Path) -> tuple[str, bool]:
    """A file's format and whether it is gzipped. One that we don't read is refused by name."""
    head_bytes = TAB_HEAD_BYTES if ".tab" in path.suffixes else HEAD_BYTES
    with path.open("rb") as file:
        head = file.read(head_bytes)
    if not head:
        return "text", False
    gzipped = head.startswith(GZIP)
    if gzipped:
        head = zlib.decompressobj(wbits=31).decompress(head, head_bytes)
    found = _signed(head)
    if found is None and not gzipped and _is_workbook(path, head):
        found = "Excel"
    if found is None:
        _refuse_foreign(path, head)
        # HDF5's signature may follow a block of the user's own.
        found = "HDF5" if not gzipped and h5py.is_hdf5(path) else "text"
    if gzipped and found != "text":
        raise UserError(f"{path} is a gzipped {found} file; {UNPACK}")
    if (promised := promised_by(path)) not in (None, found):
        raise UserError(
            f"{path} is not in the {promised} format that its name promises; "
            "rename it or, if it is damaged, write it again"
        )
    if found == "text" and _is_binary(head):
        raise UserError(
            f"{path} is a binary file in none of the formats {', '.join(FORMATS)}, "
            f"or is damaged; {SAVE}"
        )
    return found, gzipped


def promised_by(path: Path) -> str | None:
    """The format that a file's suffix promises."""
    suffix = path.suffix.lower()
    return next((name for name, known in FORMATS.items() if suffix in known.suffixes), None)


def _signed(head: bytes) -> str | None:
    for name, known in FORMATS.items():
        if known.signature and re.match(known.signature, head, re.DOTALL):
            return name
    return None


def _is_workbook(path: Path, head: bytes) -> bool:
    """Tools order and place a workbook's members as they like, so only their list can tell."""
    if not head.startswith(b"PK\x03\x04"):
        return False
    from zipfile import BadZipFile, ZipFile

    with suppress(BadZipFile), ZipFile(path) as archive:
        return any(name.lower().endswith("workbook.xml") for name in archive.namelist())
    return False


def _refuse_foreign(path: Path, head: bytes) -> None:
    for signature, what, hint in FOREIGN:
        if re.match(signature, head, re.DOTALL):
            raise UserError(f"{path} is {what}, which mpimine doesn't read; {hint}")


def _is_binary(head: bytes) -> bool:
    """Text has no NUL, unless its characters are two or four bytes wide."""
    if b"\0" not in head:
        return False
    for encoding in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        text = head.decode(encoding, "replace")[:-1]  # the last character may be cut in two
        if not re.search("[\0\2-\10\ufffd]", text):
            return False
    return True
