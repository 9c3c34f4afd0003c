"""A folder as one input: which of its files are parts, and which columns its subfolders spell."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from mpimine._utils.errors import UserError

SPARK_NULL = "__HIVE_DEFAULT_PARTITION__"

# Tables whose files still hold deleted or unfinished rows, by a pattern for their log.
LOGGED_TABLES = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "snapshot/LATEST": "a Paimon table",
    "_versions/*.manifest": "a Lance table",
    "delete_delta_[0-9]*": "a transactional Hive table",
    "_spark_metadata": "the output of a Spark stream",
}


def parts_of(folder: Path) -> list[Path]:
    """The files under a folder, by name, through links too. None is passed over in silence."""
    refuse_logged_table_around(folder)
    parts, seen = [], {folder.resolve(): folder}
    for path in _walk(folder):
        first = seen.setdefault(path.resolve(), path)
        if first != path:
            raise UserError(
                f"{path} and {first} are the same, so their rows would count twice; "
                "remove the link, or name the files"
            )
        if not path.is_dir():
            parts.append(path)
    return parts


def _walk(folder: Path) -> Iterator[Path]:
    """Each subfolder comes before its files, so that the caller can stop a circle of links."""
    entries = sorted(folder.iterdir())
    if kind := _logged_table_in(folder):
        raise _logged(folder, kind)
    for path in entries:
        # As in Spark: _SUCCESS and .crc files are no parts, but _c0=a is a partition.
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if not path.exists():
            raise UserError(f"{path} is a link to nothing; restore that part, or remove the link")
        yield path
        if path.is_dir():
            yield from _walk(path)


def constants_of(part: Path, folder: Path) -> dict[str, str]:
    """The columns that `name=value` folders give a part, as in Spark."""
    steps = part.relative_to(folder).parts[:-1]
    pairs = (map(unquote, step.split("=", 1)) for step in steps if "=" in step)
    return {name: value.replace(SPARK_NULL, "") for name, value in pairs}


def refuse_logged_table_around(folder: Path) -> None:
    """Refuse a folder that is a table with a log, or a partition of one."""
    folder = folder.absolute()
    while not (kind := _logged_table_in(folder)):
        if "=" not in folder.name and folder.name != "data":  # Iceberg's parts lie in `data`
            return
        folder = folder.parent
    raise _logged(folder, kind)


def _logged_table_in(folder: Path) -> str | None:
    return next((kind for log, kind in LOGGED_TABLES.items() if any(folder.glob(log))), None)


def _logged(folder: Path, kind: str) -> UserError:
    return UserError(
        f"{folder} is {kind}, whose files may hold deleted or unfinished rows; "
        "export its current rows to plain Parquet, or link its current files into another folder"
    )


def out_of_numeric_order(paths: Sequence[Path]) -> tuple[Path, Path] | None:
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
