"""To and from mlxtend's data frames."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._data.baskets.names import item_name
from mpimine._mpi.shuffle import gather
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine.itemsets.algorithm.baskets import MOST_TRANSACTIONS
from mpimine.itemsets.algorithm.trie import SpelledSets, Trie, records_of
from mpimine.itemsets.options import ItemsetOptions
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.directory import LACKS_SUBSETS
from mpimine.rules.algorithm.measures import MLXTEND_MEASURES
from mpimine.rules.algorithm.table import SIDES, RuleTable

if TYPE_CHECKING:
    import pandas as pd

NUM_ITEMSETS = "num_itemsets, which despite its name is the number of baskets"
ROUNDING = 1e-12  # of a support, relative


def frame_of_rules(table: RuleTable, labels: Array, more_measures: Sequence[str]) -> "pd.DataFrame":
    """The rules with mlxtend's columns, and then those further measures that it lacks."""
    import pandas as pd

    sides = {
        f"{side}s": np.fromiter(map(frozenset, table.side(side).labelled(labels)), object)
        for side in SIDES
    }
    counts = table.counts()
    measures = dict.fromkeys([*MLXTEND_MEASURES, *more_measures])
    return pd.DataFrame(sides | {name: counts.measure(name) for name in measures})


def is_itemset_frame(source: Any) -> bool:
    """Whether this is what mlxtend's `apriori`, or our `Itemsets.to_pandas`, returns."""
    columns = getattr(source, "columns", ()) if hasattr(source, "iloc") else ()
    return {"support", "itemsets"} <= set(columns)


def itemsets_of_frame(team: Team, frame: Any, transactions: int | None) -> Itemsets:
    """The itemsets in all ranks' frames. Rank 0 holds them. Collective."""
    noted = frame.attrs.get("num_itemsets", 0) if is_itemset_frame(frame) else 0
    transactions = team.max(noted) or transactions  # our own frames know it
    if transactions is None:
        raise UserError(f"a frame of itemsets has only their supports; give {NUM_ITEMSETS}")
    own = _counted_sets(frame, transactions) if is_itemset_frame(frame) else []
    counts: dict[frozenset[Any], int] = {}
    for part in gather(team, own):
        for items, count in part:
            if counts.setdefault(items, count) != count:
                raise UserError(f"the itemset {set(items)} is given with two supports")

    singles = {item: counts[items] for items in counts if len(items) == 1 for item in items}
    labels = sorted(singles, key=lambda item: (-singles[item], item_name(item)))

    trie = Trie(team, records_of(_in_trie_order(counts, labels)))
    labels, item_counts, min_count = team.broadcast(
        (labels, [singles[item] for item in labels], min(counts.values(), default=1))
    )
    names = list(map(item_name, labels))
    if len(set(names)) < len(names):
        raise UserError("two items of the frame are spelled alike, such as 7 and '7'; rename one")
    return Itemsets.of(
        team,
        trie,
        names,
        np.array(item_counts, np.int64),
        asdict(ItemsetOptions(min_count=min_count)),
        transactions=transactions,
        items=len(names),
        min_count=min_count,
        method="given",
        candidates=None,
        advice=None if trie.by_length[2:].any() else "The frame has no itemset of two items.",
        originals={n: item for n, item in zip(names, labels, strict=True) if n != item},
    )


def _counted_sets(frame: "pd.DataFrame", transactions: int) -> list[tuple[frozenset[Any], int]]:
    if not all(isinstance(items, frozenset | set | list | tuple) for items in frame["itemsets"]):
        raise UserError("the column `itemsets` must hold sets of items, as mlxtend's does")
    supports = frame["support"].to_numpy(float)
    counts = np.rint(supports * transactions)
    is_whole = np.isclose(counts, supports * transactions, rtol=ROUNDING, atol=0)
    fits = is_whole & (counts >= 1) & (counts <= min(transactions, MOST_TRANSACTIONS))
    if not fits.all():
        raise UserError(
            f"a support of {supports[~fits][0]} is no whole number of {transactions:,} baskets; "
            f"leave the supports unrounded, and check {NUM_ITEMSETS}"
        )
    return list(zip(map(frozenset, frame["itemsets"]), map(int, counts), strict=True))


def _in_trie_order(counts: dict[frozenset[Any], int], labels: list[Any]) -> SpelledSets:
    for items, count in counts.items():
        smaller = [counts.get(items - {item}, 0) for item in items if len(items) > 1]
        if not items or min(smaller, default=count) < count:
            raise UserError(LACKS_SUBSETS)
    numbers = {item: number for number, item in enumerate(labels)}
    rows = sorted(
        (sorted((numbers[item] for item in items), reverse=True), count)
        for items, count in counts.items()
    )
    return SpelledSets(
        offsets_of([len(items) for items, _ in rows]),
        np.array([item for items, _ in rows for item in items], np.uint32),
        np.array([count for _, count in rows], np.int64),
    )
