"""The one owner of a rank's memory, which every step of a job asks for bytes.

    budget = Python and its libraries + what `reserve` has taken + available bytes

A step knows what its rows cost. How much it may take is decided here, by `Share`. Plans are made
from the available bytes and not from the memory in use, so all ranks make the same plan.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from enum import Enum
from math import ceil
from pathlib import Path
from typing import NamedTuple

from mpimine._utils.errors import UserError
from mpimine._utils.formatting import counted, size_of
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

UNLIMITED = 1 << 62
BUDGET_PER_DATA_BYTE = 1.1  # the tenth is the allocator's waste
START_NOISE_BYTES = 2 << 20  # by which a rank's memory at its start varies from run to run


class Share(Enum):
    """What memory is wanted for, and the part of the available bytes that this may take.

    WAITING and STEP make up the whole. The smaller shares are parts of a step: the search for
    itemsets, for one, has a STRUCTURE to mine in, a SIDE for its answer and a SIDE for messages.
    """

    ALL = 1.0  # a step that can't be split, and beside which nothing waits
    WAITING = 1 / 4  # all blocks that wait in memory for a later step
    STEP = 3 / 4  # all that one pass of a step works on
    MODEL = 0.6  # a model's index, beside the new rows that are sought in it
    STRUCTURE = 1 / 2  # a step's main data: its dictionaries, the miner's arrays, a sort's piece
    COPIED = 0.4  # a table of which the step may make a copy
    SIDE = 1 / 8  # what a step keeps beside its main data: a sample, its answer, a large block
    BATCH = 1 / 16  # rows on their way between ranks or steps, of which there are several copies
    PIECE = 1 / 32  # a slice of a column, whose temporaries are several times as large
    FILE_BLOCK = 1 / 128  # a file's block, which grows tenfold through cells, numbers and codes


class Limit(NamedTuple):
    """A real limit on memory, such as a host's or a cgroup's, which some of the ranks share."""

    size: int
    ranks: int  # of the team, under this limit
    available_bytes: int  # for the data of those ranks together


@record
class Workspace:
    """A rank's budget and its scratch folder. All ranks have the same budget."""

    budget: int = UNLIMITED  # the most resident bytes
    available_bytes: int = UNLIMITED  # of the budget, for the job's data. Steps ask the methods
    is_given: bool = False  # by the user, so that a job that can't keep to it is refused
    limits: Sequence[Limit] = ()  # what a job is held to if no budget is given
    scratch: Path | None = None
    start_bytes: int = 0  # resident before the job
    held_bytes: int = 0  # in blocks that wait in memory, and may yet go to scratch
    spilled_bytes: int = 0

    @property
    def folder(self) -> Path:
        """Where scratch files go. A TMPDIR that is missing is an error, and no cue to use /tmp."""
        return self.scratch or Path(os.environ.get("TMPDIR") or "/tmp")

    def bytes_for(self, share: Share, most: int = UNLIMITED) -> int:
        """The bytes of a share, or `most` if that is less."""
        return min(int(self.available_bytes * share.value), most)

    def rows_for(self, share: Share, row_bytes: float, most: int = UNLIMITED) -> int:
        """How many rows of this size fit in a share: at least one, and at most `most`."""
        return max(min(int(self.bytes_for(share) // max(row_bytes, 1)), most), 1)

    def block_bytes(self, usual: int, share: Share = Share.FILE_BLOCK) -> int:
        """The size of a block for a reader or a writer.

        The `usual` size suits the cache. A small budget shrinks it, but never to next to nothing.
        """
        return min(usual, max(self.bytes_for(share), tuning.io_least_block_bytes))

    def fits(self, needed: float, share: Share = Share.ALL) -> bool:
        """Whether so many bytes fit in a share."""
        return needed <= self.available_bytes * share.value

    def passes_for(self, needed: float, share: Share = Share.STEP) -> int:
        """In how many equal passes so many bytes fit in a share."""
        return max(1, ceil(needed / (self.available_bytes * share.value)))

    def may_hold(self, more: int) -> bool:
        """Whether so many more bytes may wait in memory."""
        return self.fits(self.held_bytes + more, Share.WAITING)

    def budget_for(self, needed: float, share: Share = Share.ALL) -> float:
        """The budget under which so many bytes, too many for this one, would fit in a share."""
        shortfall = needed / share.value - self.available_bytes
        return self.budget + shortfall * BUDGET_PER_DATA_BYTE + START_NOISE_BYTES

    def allows(self, needed: float, share: Share = Share.ALL, on_others: float = 0) -> bool:
        """Whether a step that can't go in passes may take so many bytes on this rank.

        A budget that was given binds each rank. The default one is only a rank's part of a limit,
        so a step may also take what the other ranks leave. Those hold `on_others` each, on average.
        """
        if self.fits(needed, share):
            return True
        return not (self.is_given or self._passed_limit(needed, on_others))

    def require(
        self,
        needed: float,
        what: str,
        hint: str = "use more ranks",
        share: Share = Share.ALL,
        on_others: float | None = None,
    ) -> None:
        """Refuse a step that `allows` doesn't. By default, the other ranks need as much."""
        on_others = needed if on_others is None else on_others
        if self.allows(needed, share, on_others):
            return
        least = size_of(self.budget_for(needed, share))
        if limit := None if self.is_given else self._passed_limit(needed, on_others):
            raise UserError(
                f"{what} must fit in memory, and needs about {least} on a rank, but the limit is "
                f"{size_of(limit.size)} for {counted(limit.ranks, 'rank')}. "
                f"Ask for more memory, or {hint}"
            )
        raise UserError(
            f"{what} must fit in memory, and needs more than the {size_of(self.budget)} that a "
            f"rank has. Give --memory {least}, or {hint}"
        )

    def _passed_limit(self, needed: float, on_others: float) -> Limit | None:
        for limit in self.limits:
            if needed + on_others * (limit.ranks - 1) > limit.available_bytes:
                return limit
        return None

    def reserve(self, size: int, least_left: int, what: str, hint: str) -> None:
        """Take bytes that stay in memory until the job ends. All ranks must give the same sizes.

        Later steps plan with what is left, of which they need `least_left`.
        """
        self.require(size + least_left, what, hint)
        self.limits = [
            limit._replace(available_bytes=limit.available_bytes - size * limit.ranks)
            for limit in self.limits
        ]
        left = self.available_bytes - size
        self.available_bytes = max(left, min(self.available_bytes, least_left))


def give_back_memory() -> None:
    """Have the allocators return what was freed, which they would otherwise keep resident."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
