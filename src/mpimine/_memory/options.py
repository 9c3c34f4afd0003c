"""The options that bound a job's memory, and keep its work if its time runs out."""

import os
import re
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from mpimine._utils import options
from mpimine._utils.errors import UserError
from mpimine._utils.options import Options
from mpimine._utils.records import record

UNITS = "KMGT"  # each 1,024 times the last, as SLURM has them
CHECKPOINT_SECONDS = 60


def _as_bytes(flag: str, value: Any) -> int:
    if isinstance(value, Integral) and int(value) > 0:
        return int(value)
    size = re.fullmatch(rf"(\d+\.?\d*) ?([{UNITS}])(I?B)?", str(value).strip().upper())
    if not size or not float(size[1]):
        raise UserError(f"{flag} takes a size with its unit, such as 500M or 2G, not {value!r}")
    return int(float(size[1]) * 1024 ** (1 + UNITS.index(size[2])))


def _as_folder(flag: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{flag} must be a folder's path, not {value!r}")
    return Path(value)


def _as_seconds(flag: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < inf):
        raise UserError(f"{flag} must be a number of seconds, 0 or more, not {value!r}")
    return float(value)


@record(frozen=True, kw_only=True)
class MemoryOptions(Options):
    """A rank's budget, where the rest goes, and where a search saves its state."""

    title = "memory and time"

    memory: int | None = options.option(
        "the most resident memory of a rank, such as 500M or 2G; by default its share of what "
        "SLURM, the cgroup or the host allows",
        _as_bytes,
        "SIZE",
    )
    scratch: Path | None = options.option(
        "the folder for what doesn't fit, which may be local to each host; by default TMPDIR",
        _as_folder,
        "DIR",
    )
    estimate: bool = options.switch(
        "only read a sample, and tell the memory and scratch that each rank will need, and the time"
    )
    checkpoint: Path | None = options.option(
        "the folder in which a long search saves its state, and from which the same job goes on",
        _as_folder,
        "DIR",
    )
    checkpoint_every: float = options.option(
        "the most seconds between two saves",
        _as_seconds,
        "SECONDS",
        CHECKPOINT_SECONDS,
        parse=float,
    )
