"""The sections of a report on itemsets."""

import json
from typing import Any

import h5py

from mpimine._utils.arrays import Array
from mpimine.report.markup import Page, listing
from mpimine.report.stored import highest_rows, rows_of

MOST_BARS = 25
MOST_ROWS = 1000


def add_sections(page: Page, file: h5py.File) -> None:
    """The totals, the most frequent items, and the most frequent itemsets."""
    totals = json.loads(file.attrs["totals"])
    target = json.loads(file.attrs["parameters"])["target"]
    add_totals(page, file, totals, f"{target} itemsets", totals["advice"])
    add_frequent_items(page, file)
    counts = file["itemsets/count"]
    if len(counts):
        page.heading("Most frequent itemsets")
        rows = highest_rows(MOST_ROWS, counts)
        found = zip(_item_names(file, rows), rows_of(counts, rows).tolist(), strict=True)
        cells = [
            [listing(items), len(items), count, count / totals["transactions"]]
            for items, count in found
        ]
        page.table(["itemset", "items", "count", "support"], cells, len(counts), "most frequent")


def add_totals(
    page: Page, file: h5py.File, totals: dict[str, Any], what: str, advice: str | None
) -> None:
    """The opening paragraph. `what` follows the number of itemsets."""
    page.paragraph(
        f"{totals['transactions']:,} transactions of {totals['items']:,} items. At a count of "
        f"{totals['min_count']:,} or more there are {len(file['itemsets/count']):,} {what}. "
        f"{advice or ''}"
    )


def add_frequent_items(page: Page, file: h5py.File) -> None:
    """A bar for each of the most frequent items."""
    names = file["item_names"]
    if len(names):
        page.heading("Most frequent items")
        if len(names) > MOST_BARS:
            page.paragraph(f"A sample: the first {MOST_BARS} of {len(names):,} frequent items.")
        page.bars(names.asstr()[:MOST_BARS], file["item_counts"][:MOST_BARS], "baskets")


def _item_names(file: h5py.File, rows: Array) -> list[list[str]]:
    offsets, items = file["itemsets/offsets"], file["itemsets/items"]
    bounds = zip(rows_of(offsets, rows), rows_of(offsets, rows + 1), strict=True)
    sets = [items[start:stop] for start, stop in bounds]
    names = file["item_names"].asstr()[: max(int(items.max()) for items in sets) + 1]
    return [names[items].tolist() for items in sets]
