"""One budget for a rank's memory, from which each step of a job plans.

A step asks how many *passes* its data needs. With one, it works in memory. With more, it deals its
rows into that many `spill.SpillPartitions`, and takes up one partition at a time with the same
code.
"""

import ctypes
import os
import warnings
from collections.abc import Callable
from math import ceil
from pathlib import Path

from mpimine._utils.errors import UserError
from mpimine._utils.formatting import size_of
from mpimine._utils.records import record

UNLIMITED = 1 << 62
HELD_SHARE = 0.25  # of the available bytes, for blocks that wait in memory
BUDGET_PER_DATA_BYTE = (
    1.1  # what a further byte of room takes of the budget, with the allocator's waste
)
START_NOISE_BYTES = 2 << 20  # by which a rank's memory at its start varies from run to run


@record
class Workspace:
    """The budget and the available bytes are the same on all ranks, so that they plan alike."""

    budget: int = UNLIMITED  # the most resident bytes
    available_bytes: int = (
        UNLIMITED  # of those, what a job's data may take beside Python and its libraries
    )
    is_given: bool = False  # by the user, so that a job that can't keep to it is refused
    scratch: Path | None = None
    start_bytes: int = 0  # resident before the job
    held_bytes: int = 0  # in blocks that may yet go to scratch
    spilled_bytes: int = 0
    warn: Callable[[str], None] = warnings.warn
    _has_warned: bool = False

    @property
    def folder(self) -> Path:
        """Where scratch files go. A TMPDIR that is missing is an error, and no cue to use /tmp."""
        return self.scratch or Path(os.environ.get("TMPDIR") or "/tmp")

    def passes_for(self, needed: int, share: float = 1 - HELD_SHARE) -> int:
        """In how many equal passes this many bytes fit in a share of the available bytes."""
        return max(1, ceil(needed / (self.available_bytes * share)))

    def may_hold(self, more: int) -> bool:
        """Whether this many more bytes may wait in memory."""
        return self.held_bytes + more <= self.available_bytes * HELD_SHARE

    def require(self, needed: int, what: str, cure: str = "use more ranks") -> None:
        """Refuse a step that can't go in passes, if it needs more room than the user gave.

        A budget that is only a share of a limit gets a warning: other ranks may leave theirs.
        """
        if needed <= self.available_bytes:
            return
        shortfall = (needed - self.available_bytes) * BUDGET_PER_DATA_BYTE + START_NOISE_BYTES
        least, budget = size_of(self.budget + shortfall), size_of(self.budget)
        if self.is_given:
            raise UserError(
                f"{what} must fit in memory, and needs more than the {budget} that a rank has. "
                f"Give --memory {least}, or {cure}"
            )
        if not self._has_warned:
            self._has_warned = True
            self.warn(
                f"{what} must fit in memory, and needs about {least} a rank, whose share is "
                f"{budget}. If the job is killed, ask for more memory, or {cure}"
            )

    def set_aside(self, held: int, least_left: int, what: str, cure: str) -> None:
        """Reserve what stays in memory from now on. All ranks give the same."""
        self.require(held + least_left, what, cure)
        self.available_bytes = max(
            self.available_bytes - held, min(self.available_bytes, least_left)
        )


def give_back_memory() -> None:
    """Between passes: have the C library return what was freed, which it would keep resident."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
