"""Notice an input that changed while it was being read, whose rows may be a mix of two files."""

import os
from collections.abc import Iterable
from pathlib import Path

from mpimine._utils.errors import UserError
from mpimine._utils.records import record


@record(frozen=True)
class Stamp:
    """The state of a file. Only the host that took it can compare it: each may hold a copy."""

    path: Path
    state: tuple[int, ...]

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        """The file's state now, which is empty if it has gone."""
        try:
            with path.open("rb") as file:  # opening makes NFS drop its cached attributes
                status = os.fstat(file.fileno())
        except OSError:
            return cls(path, ())
        return cls(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def require_unchanged(stamps: Iterable[Stamp]) -> None:
    """Refuse the first file that is no longer as it was stamped."""
    for stamp in stamps:
        if Stamp.of(stamp.path) != stamp:
            raise changed(stamp.path)


def changed(path: Path) -> UserError:
    """The refusal of a file that changed."""
    return UserError(
        f"{path} changed while it was being read; run again when nothing is writing to it"
    )
