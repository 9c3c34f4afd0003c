"""How much of a rank's available bytes the readers and the writers take.

Their blocks are sized for the cache, and shrink only under a small budget. A block grows about
tenfold on its way through cells, numbers and codes, and that must fit the budget's reserve.
"""

from collections.abc import Collection

from mpimine._memory.workspace import Workspace
from mpimine._native.keys import Vocabulary
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import size_of
from mpimine._utils.tuning import tuning

BLOCKS_IN_ROOM = 128
READING_SHARE = 0.5  # of the available bytes, for what can't be read in smaller blocks
DISTINCT_SHARE = 0.5  # of the available bytes, for dictionaries
KEY_BYTES = 32  # that a dictionary takes for a key, beside the key's own
COPIES_TO_AGREE = 3  # of a dictionary, while the ranks join theirs


def block_bytes(workspace: Workspace, usual: int, in_room: int = BLOCKS_IN_ROOM) -> int:
    """The usual size of a block, or less so that `in_room` of them fit."""
    return min(usual, max(workspace.available_bytes // in_room, tuning.io_least_block_bytes))


def require_memory_to_read(workspace: Workspace, needed: int, what: str, cure: str) -> None:
    """Refuse a file that can only be read in pieces too large for the budget."""
    if needed > tuning.io_reserved_bytes:
        workspace.require(int(needed / READING_SHARE), what, cure)


def require_distinct_to_fit(workspace: Workspace, seen: Collection[Vocabulary], what: str) -> None:
    """Refuse dictionaries that outgrow a given budget. It is cheap enough for each block."""
    if not workspace.is_given:
        return
    count = sum(map(len, seen))
    size = sum(vocabulary.keys().data.nbytes for vocabulary in seen)
    needed = COPIES_TO_AGREE * (size + KEY_BYTES * count)
    allowed = max(workspace.available_bytes * DISTINCT_SHARE, tuning.io_reserved_bytes)
    if needed > allowed:
        raise UserError(
            f"{what} must fit in memory, and the first {count:,} already fill their part of "
            f"{size_of(workspace.budget)}. If they are ids, leave them out; or raise --memory"
        )
