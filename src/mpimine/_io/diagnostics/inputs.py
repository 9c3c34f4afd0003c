"""What belongs to an input: which files, which sheet or dataset, and whose rows in memory."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path, PurePosixPath

from mpimine._io import formats
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import UserError, listed

# Indexes, coordinate systems, checksums, descriptions, pictures, and what a desktop leaves behind.
SIDE_SUFFIXES = re.compile(
    r"\.(?:lax|lasx|prj|wkt|qix|vpc|shp|shx|dbf|cpg|gpkg|xml|xmf|xdmf|ewah|md5|sha\d*|crc"
    r"|json|geojson|ya?ml|md|html?|pdf|png|jpe?g|tiff?)"
)
SIDE_NAMES = re.compile(
    r"(?:readme|licen[cs]e|md5sums?|sha\d+sums?)(?:\.\w+)?|thumbs\.db|desktop\.ini|~\$.*"
)
REPORT_SUFFIXES = (".txt", ".log")  # side files only under the name of a binary part
TRANSACTION = re.compile(r"-tid-(\d+)-")  # in the name of a part that Databricks wrote
ANY_DATASET = "*"  # as --dataset: each file's only table, wherever it lies
MOST_READINGS = 4
SHEET_OF_NOTES = re.compile(
    r"read[ _-]?me|notes?|about|info(?:rmation)?|instructions?|cover|contents|legend|licen[cs]e"
    r"|meta[ _-]?data|(?:data[ _])?dictionary|codebook"
)


def without_side_files(team: Team, paths: list[Path], are_named: bool) -> list[Path]:
    """Files that the user named, as by `tiles/*`, are left out only beside binary parts."""
    binary = {path.with_suffix("") for path in paths if formats.promised_by(path)}
    if are_named and not binary:
        return paths
    is_side = [
        bool(
            SIDE_SUFFIXES.fullmatch(path.suffix.lower()) or SIDE_NAMES.fullmatch(path.name.lower())
        )
        or (path.suffix.lower() in REPORT_SUFFIXES and path.with_suffix("") in binary)
        for path in paths
    ]
    return paths if all(is_side) else _without(team, paths, is_side, "side file(s) with no rows")


def without_uncommitted(team: Team, paths: list[Path], are_named: bool) -> list[Path]:
    """Databricks leaves old and unfinished parts in a folder, and tells of them in its markers."""
    commits_in = cache(_Commits)
    is_out = [commits_in(path.parent).excludes(path.name) for path in paths]
    what = "part(s) that Databricks removed or never committed"
    if paths and all(is_out) and not are_named:
        raise UserError(f"{paths[0].parent} holds only {what}; to read them, name the files")
    return paths if all(is_out) else _without(team, paths, is_out, what)


def _without(team: Team, paths: list[Path], is_out: list[bool], what: str) -> list[Path]:
    if any(is_out):
        team.note(
            f"skipped {sum(is_out):,} {what}, such as {paths[is_out.index(True)]}; "
            "to read one, name it alone"
        )
    return [path for path, out in zip(paths, is_out, strict=True) if not out]


class _Commits:
    """A folder's markers: `_started_ID`, and `_committed_ID` with the files added and removed."""

    def __init__(self, folder: Path) -> None:
        self._known = {path.name.removeprefix("_started_") for path in folder.glob("_started_*")}
        self._added: set[str] = set()
        self._removed: set[str] = set()
        for marker in folder.glob("_committed_*"):
            self._known.add(marker.name.removeprefix("_committed_"))
            try:
                changes = json.loads(marker.read_bytes())
                self._added.update(changes.get("added", ()))
                self._removed.update(changes.get("removed", ()))
            except (OSError, ValueError, AttributeError, TypeError):
                raise UserError(
                    f"can't tell from {marker} which parts Databricks has removed; restore it, "
                    "or copy the current parts to a folder of their own"
                ) from None

    def excludes(self, name: str) -> bool:
        """A part whose markers were cleaned away counts as committed."""
        transaction = TRANSACTION.search(name)
        is_marked = transaction is not None and transaction[1] in self._known
        return name in self._removed or (is_marked and name not in self._added)


def tell_of_order(team: Team, paths: Sequence[Path]) -> None:
    """Note what may surprise in how the rows of several files are counted."""
    if pair := _out_of_numeric_order(paths):
        team.note(
            f"{pair[0]} is read before {pair[1]}, and the rows are numbered in that order; "
            "for numeric order, name the files in that order"
        )
    path, times = Counter(map(Path.resolve, paths)).most_common(1)[0]
    if times > 1:
        team.note(f"{path} is given {times} times, and its rows count each time")


def _out_of_numeric_order(paths: Sequence[Path]) -> tuple[Path, Path] | None:
    """Two neighbours, such as part-10 and part-2, that are in order by name but not by number."""
    for first, second in pairwise(paths):
        steps = zip(first.parts, second.parts, strict=False)
        one, other = next((pair for pair in steps if pair[0] != pair[1]), ("", ""))
        alike = re.split(r"\d+", one) == re.split(r"\d+", other)
        if alike and one < other and _numbers_in(one) > _numbers_in(other):
            return first, second
    return None


def _numbers_in(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]


def tell_of_withheld_points(team: Team, withheld: int, total: int, where: str) -> None:
    """LAS marks a point as withheld in place of deleting it."""
    keeping = reading("to use them too", where="withheld >= 0")
    if withheld and withheld == total:
        raise UserError(
            f"all points of {where} are marked as withheld, which means deleted; "
            f"to use them, give {team.spell(keeping.options)}"
        )
    if withheld:
        team.note(f"left out {withheld:,} point(s) of {where} that are marked as withheld", keeping)


def check_table_paths(team: Team, tables: Mapping[Path, str]) -> None:
    """`tables` has the path of the table that was found in each HDF5 file.

    Tables at different paths may be different things, as a snapshot's gas and stars are.
    """
    paths = list(dict.fromkeys(tables.values()))
    is_named_for_files = all(PurePosixPath(path).name == file.stem for file, path in tables.items())
    if len(paths) <= 1 or is_named_for_files:
        return
    files = {path: file for file, path in reversed(list(tables.items()))}
    first, second = (f"{path} in {files[path]}" for path in paths[:2])
    team.ambiguous(
        f"the files hold their tables at different paths: {first}, but {second}",
        reading("they are parts of one table", dataset=ANY_DATASET),
        *(reading(f"only {path} is meant", dataset=path) for path in paths[:MOST_READINGS]),
    )


def sheet_with_table(team: Team, sheets: Sequence[str], path: Path) -> str:
    """Of a workbook's sheets that have cells, the only one whose name doesn't suggest notes."""
    tables = [name for name in sheets if not SHEET_OF_NOTES.fullmatch(name.strip().lower())]
    if len(sheets) == 1:
        return sheets[0]
    if len(tables) != 1:
        found = listed(list(map(repr, sheets)))
        raise UserError(f"{path} holds the sheets {found}; pick one with --dataset")
    other = next(name for name in sheets if name not in tables)
    team.note(
        f"read the sheet {tables[0]!r} of {path}", reading(f"to read {other!r}", dataset=other)
    )
    return tables[0]


def require_degrees(team: Team, axes: Sequence[str], are_named: bool, do_fit: bool) -> None:
    """GeoJSON holds only longitudes and latitudes. `do_fit` tells whether all are in their range.

    Axes that aren't named as degrees may still be, if their names say nothing else.
    """
    east, north = axes
    may_be = are_named or (east.lower(), north.lower()) == ("x", "y")
    may_be = may_be or all(axis.isdecimal() or axis.endswith("]") for axis in axes)
    if not (may_be and do_fit):
        raise UserError(
            f"GeoJSON holds longitudes and latitudes in degrees, and {east!r} and {north!r} are "
            f"{'outside their range' if may_be else 'not named as such'}; write --clusters as "
            ".csv or .parquet"
        )
    if not are_named:
        team.note(
            f"GeoJSON takes {east!r} as the longitude and {north!r} as the latitude; if they are "
            "no degrees, write --clusters as .csv"
        )


def counts_once(team: Team, replicated: bool | None, rows: int, is_same: bool) -> bool:
    """Whether a rank's `rows` are the whole input. `is_same` says that all ranks passed them."""
    if replicated and not is_same:
        raise UserError(
            "replicated=True says that all ranks pass the same data, but they differ; "
            "if each passes its own share, leave it out"
        )
    if replicated is None and is_same and rows:
        team.ambiguous(
            f"all {team.size} ranks passed the same {'row' if rows == 1 else f'{rows:,} rows'}",
            reading("it is the whole input, and counts once", replicated=True),
            reading(f"each is a share, so a row counts {team.size} times", replicated=False),
        )
    return is_same
