"""How a search divides its rank's memory. A quarter is left to blocks that wait."""

from mpimine._memory.workspace import Workspace

MINING_SHARE = 0.5  # the baskets of a pass, and the miner's lists and columns
FOUND_SHARE = 0.125  # the itemsets found, or SON's candidates
TRANSIT_SHARE = 0.125  # a block on its way to other ranks

WORD_BYTES = 4  # an item of a stream, or an END
RECORD_BYTES = 12  # of a trie


def mining_bytes(workspace: Workspace) -> int:
    """What the baskets of one pass may take, with the miner's own arrays."""
    return int(workspace.available_bytes * MINING_SHARE)


def held_records(workspace: Workspace) -> int:
    """How many records of the answer a rank may hold at once."""
    return max(1, int(workspace.available_bytes * FOUND_SHARE) // RECORD_BYTES)


def transit_words(workspace: Workspace) -> int:
    """How many words may leave a rank at once, while as many arrive."""
    return max(1, int(workspace.available_bytes * TRANSIT_SHARE) // (2 * WORD_BYTES))


def require_mining_memory(workspace: Workspace, needed: float, what: str, cure: str) -> None:
    """Refuse what must fit in the mining share and doesn't, and name a budget that would do."""
    workspace.require(int(needed / MINING_SHARE), what, cure)
