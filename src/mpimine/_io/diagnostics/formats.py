"""What a format holds besides its table, marks as no data, or can't hold."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import UserError, listed

ANY_DATASET = "*"  # as --dataset: each file's only table, wherever it lies
MOST_READINGS = 4
SHEET_OF_REMARKS = re.compile(
    r"read[ _-]?me|notes?|about|info(?:rmation)?|instructions?|cover|contents|legend|licen[cs]e"
    r"|meta[ _-]?data|(?:data[ _])?dictionary|codebook"
)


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
    """Of a workbook's sheets that have cells, the only one that isn't named as remarks are."""
    tables = [name for name in sheets if not SHEET_OF_REMARKS.fullmatch(name.strip().lower())]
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
