"""Itemsets as text."""

from mpimine._utils.formatting import aligned, counted
from mpimine.itemsets.result import Itemsets


def describe(result: Itemsets) -> str:
    """The readable summary."""
    if not len(result):
        return "\n".join([*heading(result), result.advice or ""])
    by_length = enumerate(result.trie.by_length.tolist())
    lengths = ", ".join(f"{length}: {sets:,}" for length, sets in by_length if sets)
    rows = [
        [result.spell(items), f"{count:,}", f"{count / result.transactions:.4g}"]
        for count, items in result.top
    ]
    has_combinations = result.trie.by_length[2:].any()
    title = "most frequent combinations" if has_combinations else "most frequent"
    table = aligned([title, "count", "support"], rows)
    return "\n".join([*heading(result), f"By length: {lengths}", *table])


def heading(result: Itemsets) -> list[str]:
    """The first lines of the summary."""
    method = result.method
    if result.candidates is not None:
        method += f", {counted(result.candidates, 'candidate')}"
    itemsets = counted(len(result), f"{result.parameters['target']} itemset")
    read = f"{counted(result.transactions, 'transaction')}, {counted(result.items, 'item')}"
    if result.filtered:
        read += f"; {counted(result.filtered, 'row')} filtered out"
    return [
        read,
        f"{itemsets} at a count of {result.min_count:,} or more (method: {method})",
    ]
