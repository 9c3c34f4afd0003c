"""Which of the files in a folder or a list are parts of the input."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mpimine._io import folders, formats
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError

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
            f"passed over {sum(is_out):,} {what}, such as {paths[is_out.index(True)]}; "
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
    if pair := folders.out_of_numeric_order(paths):
        team.note(
            f"{pair[0]} is read before {pair[1]}, and row numbers count so; "
            "for numeric order, name the files in that order"
        )
    path, times = Counter(map(Path.resolve, paths)).most_common(1)[0]
    if times > 1:
        team.note(f"{path} is given {times} times, and its rows count each time")
