"""The sections of a report on itemsets."""

import json
from functools import partial
from typing import Any

import h5py
import numpy as np

from mpimine._data.baskets.scheme import ItemScheme
from mpimine._utils.arrays import Array
from mpimine.itemsets.sales_report import add_sales
from mpimine.itemsets.shown import SHARES
from mpimine.report.markup import Page, listing
from mpimine.report.stored import highest_rows, rows_of

MOST_BARS = 25
MOST_ROWS = 1000


def add_sections(page: Page, file: h5py.File) -> None:
    """The totals, the most frequent items, and the most frequent itemsets."""
    totals = json.loads(file.attrs["totals"])
    target = json.loads(file.attrs["parameters"])["target"]
    add_totals(page, file, totals, f"{target} itemsets", totals["advice"])
    if "sales" in totals:
        add_sales(page, file, partial(_item_names, file), readable_names(file))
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
        header = ["itemset", "items", "count", "support"]
        page.paragraph("The count is of baskets with all these items. The support is their share.")
        page.table(header, cells, len(counts), "most frequent", SHARES)


def add_totals(
    page: Page, file: h5py.File, totals: dict[str, Any], what: str, advice: str | None
) -> None:
    """The opening paragraph. `what` follows the number of itemsets."""
    least, sales = f"{totals['min_count']:,} or more", totals.get("sales", {})
    if "min_count_a" in sales:
        least = f"{sales['min_count_a']:,} or more in group a, or {sales['min_count_b']:,} in b,"
    page.paragraph(
        f"{totals['transactions']:,} transactions of {totals['items']:,} items. At a count of "
        f"{least} there are {len(file['itemsets/count']):,} {what}. "
        f"{advice or ''}"
    )


def add_frequent_items(page: Page, file: h5py.File) -> None:
    """A bar for each of the most frequent items."""
    names = file["item_names"]
    if len(names):
        page.heading("Most frequent items")
        if len(names) > MOST_BARS:
            page.paragraph(f"A sample: the first {MOST_BARS} of {len(names):,} frequent items.")
        page.bars(
            readable_names(file, MOST_BARS).tolist(), file["item_counts"][:MOST_BARS], "baskets"
        )


def readable_names(file: h5py.File, count: int | None = None) -> Array:
    """The names of the first so many items, or of all, with a bin as `age < 45`."""
    totals = json.loads(file.attrs["totals"])
    scheme = ItemScheme.from_json(totals.get("itemsets", totals).get("scheme") or "{}")
    names = file.get("item_descriptions", file["item_names"])
    return np.fromiter(map(scheme.readable, names.asstr()[:count]), object)


def _item_names(file: h5py.File, rows: Array) -> list[list[str]]:
    offsets, items = file["itemsets/offsets"], file["itemsets/items"]
    bounds = zip(rows_of(offsets, rows), rows_of(offsets, rows + 1), strict=True)
    sets = [items[start:stop] for start, stop in bounds]
    names = readable_names(file, max(int(items.max()) for items in sets) + 1)
    return [names[items].tolist() for items in sets]
