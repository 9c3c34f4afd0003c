"""Stored itemsets. An item is named by its row in `/item_names`. A file of rules has all this."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._data.baskets.scheme import ItemScheme
from mpimine._framework.job import Rows
from mpimine._framework.layout import (
    Contents,
    Dataset,
    DatasetRows,
    Dimension,
    Offsets,
    ResultLayout,
    Stored,
    Stream,
    by_entry,
    check_parameters,
)
from mpimine._io.write.hdf5 import index_type
from mpimine._memory.blocks import ragged_spans
from mpimine._memory.columns import whole
from mpimine._utils.arrays import Array, joined
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.trie import SpelledSets, Trie, records_of
from mpimine.itemsets.options import SELECTED, TARGETS, ItemsetOptions
from mpimine.itemsets.result import Itemsets

if TYPE_CHECKING:
    from mpimine.itemsets.sales import Sales

TOTALS = {
    "transactions": int,
    "items": int,
    "min_count": int,
    "method": str,
    "candidates": int | None,
    "advice": str | None,
    "filtered": int | None,
    "scheme": str | None,  # `ItemScheme.to_json`
    "sales": dict | None,  # `Sales.facts`
}
ITEMS = Dimension("items")
_itemsets = Dimension("itemsets", spread=True)
_members = Dimension("items of itemsets", spread=True)

ITEM_NAMES = Dataset("item_names", str, ITEMS)
ITEM_COUNTS = Dataset("item_counts", np.int64, ITEMS)
INTEGER_ITEMS = Dataset(  # those that the caller gave as integers
    "integer_items", np.int64, Dimension("integer items"), indexes=ITEMS, optional=True
)
ITEMSETS = [  # in the order of the fields of `SpelledSets`
    Offsets("itemsets/offsets", _itemsets, _members),
    Dataset("itemsets/items", np.integer, _members, indexes=ITEMS),
    Dataset("itemsets/count", np.int64, _itemsets),
]
DESCRIPTIONS = Dataset("item_descriptions", str, ITEMS, optional=True)
ITEM_VALUES = Dataset("item_values", np.float64, ITEMS, optional=True)
VALUES = Dataset("itemsets/value", np.float64, _itemsets, optional=True)
COUNTS_A = Dataset("itemsets/count_a", np.int64, _itemsets, optional=True)
COMPARED = {"count_b": Dataset("itemsets/count_b", np.int64, _itemsets, derived=True)} | {
    name: Dataset(f"itemsets/{name}", np.float64, _itemsets, derived=True)
    for name in ("support_a", "support_b", "p_difference")
}
# The trie as it lies in memory. No file or pickle has it: it only passes to the caller of `n_jobs`.
RECORDS = Dataset("records", np.uint32, Dimension("records", spread=True), 3)


def pack(result: Itemsets) -> Contents:
    """The items, and this rank's itemsets."""
    names, trie = result.item_names, result.trie
    integers = [
        item
        for item, name in enumerate(names)
        if name in result.originals and name.removeprefix("-").isdecimal()
    ]

    def blocks(_: Sequence[Dataset]) -> Iterator[DatasetRows]:
        return (by_entry(ITEMSETS, block) for block in trie.blocks(index_type(len(names))))

    def records() -> Stream:
        count = {RECORDS.rows: sum(map(len, trie.record_blocks()))}
        return Stream([RECORDS], count, lambda _: ({RECORDS: b} for b in trie.record_blocks()))

    sizes = {_itemsets: int(trie.own_by_length.sum()), _members: trie.own_items}
    contents = Contents(
        result.totals(),
        {ITEM_NAMES: names, ITEM_COUNTS: result.item_counts, INTEGER_ITEMS: integers or None},
        [Stream(ITEMSETS, sizes, blocks, (ITEMSETS, records))],
        lambda: {"originals": result.originals, "top": result.top, "by_length": trie.by_length},
    )
    contents.values[DESCRIPTIONS] = result.descriptions or None
    if result.sales:
        _pack_sales(contents, trie, result.sales)
    return contents


def _pack_sales(contents: Contents, trie: Trie, sales: "Sales") -> None:
    from mpimine.itemsets.sales import numbered_blocks

    def blocks(_: Sequence[Dataset]) -> Iterator[DatasetRows]:
        for rows, block in numbered_blocks(trie):
            columns = sales.columns(rows, block.counts)
            yield {dataset: columns[name] for name, dataset in COMPARED.items()}

    contents.values |= {ITEM_VALUES: sales.item_values, VALUES: sales.values}
    if sales.counts_a is not None:
        contents.values[COUNTS_A] = sales.counts_a
        sizes = {_itemsets: len(sales.counts_a)}
        contents.streams.append(Stream(list(COMPARED.values()), sizes, blocks))
    share = contents.share
    leaders = {name: list(map(tuple, some)) for name, some in sales.leaders.items()}
    contents.share = lambda: share() | {"leaders": leaders}


def _unpacked_sales(stored: Stored, result: Itemsets, facts: dict[str, Any]) -> "Sales":
    from mpimine.itemsets.sales import Leader, Sales

    values, counts_a = whole(stored[VALUES]), whole(stored[COUNTS_A])
    sales = Sales(result.transactions, values, stored[ITEM_VALUES], counts_a=counts_a, **facts)
    known = {each is None for each in (values, sales.item_values, sales.total_value)}
    if len(known) > 1 or (values is not None and not np.isfinite(values).all()):
        raise ValueError("its values are incomplete")
    if counts_a is not None:
        of_a, counts_b = facts.get("transactions_a", 0), result.trie.counts() - counts_a
        fits = (counts_a >= 0) & (counts_a <= of_a)
        fits &= (counts_b >= 0) & (counts_b <= result.transactions - of_a)
        if not (0 < of_a < result.transactions and fits.all()):
            raise ValueError("the counts of its groups are out of range")
    if stored.share:
        leaders = stored.share["leaders"].items()
        sales.leaders = {name: [Leader(*each) for each in some] for name, some in leaders}
    else:
        sales.find_leaders(stored.team, result.trie)
    return sales


def check(stored: Stored) -> None:
    """Refuse parameters that the search wouldn't have taken."""
    parameters = stored.parameters.get("itemsets", stored.parameters)
    reading = ["spelling", "missing_words", "date_format", "where"]
    check_parameters(parameters, ItemsetOptions, ["min_length", "max_length"], reading)
    if parameters.get("target") not in (*TARGETS, SELECTED):
        raise ValueError("its parameter 'target' is unknown")
    if "spelling" in parameters and "missing_words" not in parameters:  # the older of the two
        raise ValueError("it lacks its parameter 'missing_words'")


def unpack(stored: Stored) -> Itemsets:
    """The itemsets in a stored result of itemsets or of rules. Collective."""
    names, item_counts = stored[ITEM_NAMES], stored[ITEM_COUNTS]
    # Rules keep the parameters and the totals of their itemsets one level down.
    parameters = stored.parameters.get("itemsets", stored.parameters)
    totals = dict(stored.totals.get("itemsets", stored.totals))
    facts = totals.pop("sales", None)
    if "scheme" in totals:
        totals["scheme"] = ItemScheme.from_json(totals["scheme"])
    if len(set(names)) < len(names):
        raise ValueError("its item names repeat")
    if item_counts.min(initial=0) < 0 or item_counts.max(initial=0) > totals["transactions"]:
        raise ValueError("its items' counts are out of range")

    records = stored.node(RECORDS.path) if stored.is_fresh else _records(stored, item_counts)
    trie = Trie(stored.team, records)
    result = Itemsets.of(stored.team, trie, names, item_counts, parameters, **totals)
    result.comm, result.descriptions = stored.comm, stored[DESCRIPTIONS] or []
    if facts:
        result.sales = _unpacked_sales(stored, result, facts)
    if share := stored.share:
        result.originals, result.top = share["originals"], share["top"]
        trie.count_as_share(share["by_length"])
    elif INTEGER_ITEMS in stored:
        result.originals = {names[item]: int(names[item]) for item in stored[INTEGER_ITEMS]}
    return result


def _records(stored: Stored, item_counts: Array) -> Array:
    blocks = stored.blocks(ITEMSETS, tuning.write_block_rows)
    sets = (SpelledSets(*block.values()) for block in blocks)
    records = [records_of(_checked(some, item_counts)) for some in sets if len(some.counts)]
    return joined(records, np.uint32, 3)


def _checked(sets: SpelledSets, item_counts: Array) -> SpelledSets:
    """Refuse damaged itemsets here, since the kernels trust their input."""
    if np.diff(sets.offsets).min() < 1:
        raise ValueError("its offsets don't rise")
    is_in_order = sets.items[1:] < sets.items[:-1]
    is_in_order[sets.offsets[1:-1] - 1] = True  # from one itemset to the next
    if not is_in_order.all():
        raise ValueError("an itemset's items are out of order")
    rarest = sets.items[sets.offsets[:-1]]
    if sets.counts.min() < 1 or (sets.counts > item_counts[rarest]).any():
        raise ValueError("its counts are out of range")
    return sets


def rows(result: Itemsets) -> Rows:
    """This rank's rows for CSV and Parquet."""
    import pyarrow as pa

    names = pa.array(result.shown_names, pa.string())
    name_bytes = np.array([len(name.encode()) + 4 for name in result.shown_names], np.int64)
    start = 0
    for block in result.trie.blocks():
        for span in ragged_spans(block.offsets, block.items, name_bytes):
            offsets, counts = block.offsets[span.start : span.stop + 1], block.counts[span]
            items = names.take(block.items[offsets[0] : offsets[-1]])
            itemsets = pa.LargeListArray.from_arrays(offsets - offsets[0], items)
            support = counts / result.transactions
            own, start = slice(start, start + len(counts)), start + len(counts)
            more = result.sales.columns(own, counts) if result.sales else {}
            yield pa.table({"itemset": itemsets, "count": counts, "support": support, **more})


_OF_SALES = [DESCRIPTIONS, ITEM_VALUES, VALUES, COUNTS_A, *COMPARED.values()]
LAYOUT = ResultLayout(
    result_type=Itemsets,
    totals=TOTALS,
    entries=[ITEM_NAMES, ITEM_COUNTS, INTEGER_ITEMS, *ITEMSETS, *_OF_SALES],
    pack=pack,
    unpack=unpack,
    check=check,
)
