"""Refuse an input of which more must be in memory at once than the budget allows."""

from collections.abc import Collection

from mpimine._memory.workspace import Share, Workspace
from mpimine._native.keys import Vocabulary
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import size_of
from mpimine._utils.tuning import tuning

KEY_BYTES = 32  # that a dictionary takes for a key, beside the key's own
COPIES_TO_AGREE = 3  # of a dictionary, while the ranks join theirs


def require_memory_to_read(workspace: Workspace, needed: int, what: str, hint: str) -> None:
    """Refuse a file that can only be read in pieces too large for the budget."""
    if needed > tuning.io_reserved_bytes:
        workspace.require(needed, what, hint, Share.STRUCTURE, on_others=0)


def require_distinct_to_fit(workspace: Workspace, seen: Collection[Vocabulary], what: str) -> None:
    """Refuse dictionaries that outgrow the budget. It is cheap enough for each block."""
    count = sum(map(len, seen))
    size = sum(vocabulary.keys().data.nbytes for vocabulary in seen)
    needed = COPIES_TO_AGREE * (size + KEY_BYTES * count)
    if needed > tuning.io_reserved_bytes and not workspace.allows(needed, Share.STRUCTURE, needed):
        raise UserError(
            f"{what} must fit in memory, and the first {count:,} already fill their part of "
            f"{size_of(workspace.budget)}. If they are ids, leave them out; or raise --memory"
        )
