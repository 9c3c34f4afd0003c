"""The options that bound a job's memory."""

import os
import re
from numbers import Integral
from pathlib import Path
from typing import Any

from mpimine._utils import options
from mpimine._utils.errors import UserError
from mpimine._utils.options import Options
from mpimine._utils.records import record

UNITS = "KMGT"  # each 1,024 times the last, as SLURM has them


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


@record(frozen=True, kw_only=True)
class MemoryOptions(Options):
    """A rank's budget, and where the rest goes."""

    title = "memory"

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
        "only read a sample, and tell the memory and scratch that each rank will need"
    )
