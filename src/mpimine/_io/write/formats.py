"""The formats that a result can take, by suffix."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mpimine._utils.errors import UserError
from mpimine._utils.lazy import later

HDF5_SUFFIXES = (".h5", ".hdf5")
REPORT_SUFFIXES = (".html", ".htm")
# Each takes a team, an empty file, and this rank's rows as at least one Arrow table. It takes all
# the tables before its first collective, so a job may make them as it reads, in reused buffers.
ROW_WRITERS: dict[str, Callable[..., Any]] = {
    ".csv": later("mpimine._io.write.csv", "write_csv"),
    ".parquet": later("mpimine._io.write.parquet", "write_parquet"),
    ".xlsx": later("mpimine._io.write.xlsx", "write_xlsx"),
}
SUFFIXES = (*HDF5_SUFFIXES, *ROW_WRITERS)  # of any result; GeoJSON and LAS need more than rows
SIDE_FILE_SUFFIXES = tuple(ROW_WRITERS)

# The extra that a format needs, and the modules that it brings.
EXTRAS = {
    ".xlsx": ("excel", ["xlsxwriter"]),
    **dict.fromkeys(REPORT_SUFFIXES, ("plots", ["matplotlib"])),
    ".las": ("las", ["laspy", "lazrs"]),
    ".laz": ("las", ["laspy", "lazrs"]),
}


def require_libraries(path: Path) -> None:
    """Refuse an output whose format needs an extra that isn't installed."""
    extra, modules = EXTRAS.get(path.suffix.lower(), ("", []))
    if missing := " and ".join(module for module in modules if not find_spec(module)):
        raise UserError(
            f"writing {path} needs {missing}; install that, or mpimine's `{extra}` extra"
        )
