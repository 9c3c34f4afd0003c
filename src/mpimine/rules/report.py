"""The sections of a report on rules."""

import json
from collections.abc import Sequence
from functools import partial
from html import escape

import h5py
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogFormatter, NullFormatter

from mpimine._framework.results import stored_in
from mpimine._mpi.sort import places_among_equals
from mpimine._utils.arrays import Array, spans
from mpimine._utils.tuning import tuning
from mpimine.itemsets.report import add_frequent_items, add_totals, readable_names
from mpimine.itemsets.sales_report import ARROW, add_sales
from mpimine.report.markup import MOST_TABLE_BYTES, Page, listing, percent_tick
from mpimine.rules.algorithm.table import SIDES, RuleBlock
from mpimine.rules.layout import read_block
from mpimine.rules.measures import RANKING
from mpimine.rules.shown import MEANINGS, SHARES

MOST_DOTS = 20_000
MOST_ROWS = 5000
CELL_BYTES = 42  # a number's cell with its markup, at most about
SHOWN_MEASURES = ("confidence", "lift", "support", "count", "antecedent_count")


def add_sections(page: Page, file: h5py.File) -> None:
    """The table of rules with its measures explained, and then the plots."""
    totals = json.loads(file.attrs["totals"])
    count = len(file["rules/count"])
    target = json.loads(file.attrs["parameters"])["itemsets"]["target"]
    what = f"{target} itemsets, and {count:,} rules"
    add_totals(page, file, totals["itemsets"], what, totals["advice"])
    if totals.get("chosen"):
        page.paragraph("The job chose its own thresholds, which are among the options above.")
    if totals.get("holdout") and not totals["holdout"]["baskets"]:
        page.paragraph("Too few baskets have two items to test the recommender on some of them.")
    if "sales" in totals["itemsets"]:
        names = readable_names(file)
        add_sales(page, file, partial(_labels, file, names), names)
    if count:
        _add_table(page, file, totals["itemsets"]["transactions"])
        _add_scatter(page, file["rules"])
    add_frequent_items(page, file)


def _labels(file: h5py.File, names: Array, rows: Array) -> list[list[str]]:
    """For each of a few rules: the items of its antecedent, and then its whole consequent."""
    stored = stored_in(file)
    rules = RuleBlock.joined([read_block(stored, slice(row, row + 1)) for row in rows.tolist()])
    sides = (rules.side(side).labelled(names) for side in SIDES)
    return [[*left, f"{ARROW} {listing(right)}"] for left, right in zip(*sides, strict=True)]


def _add_table(page: Page, file: h5py.File, transactions: int) -> None:
    parameters = json.loads(file.attrs["parameters"])
    ranking = [parameters["sort"]] if parameters["sort"] else RANKING
    measures = list(dict.fromkeys([*SHOWN_MEASURES, ranking[0], *parameters.get("measures", ())]))
    rules, places = _best_of_each_item(file, ranking)
    more = rules.counts().sales_measures
    measures += [name for name in more if name not in measures and not name.startswith("support")]
    if "p_difference" in more:  # in place of the usual ones, so that the table fits the page
        measures = [name for name in measures if name not in SHOWN_MEASURES or name == ranking[0]]

    names = readable_names(file)
    sides = [list(map(listing, rules.side(side).labelled(names))) for side in SIDES]
    numbers = [_rounded(rules.counts().measure(name), name) for name in measures]
    cells = list(zip(*sides, *numbers, strict=True))
    # Every item's best rule goes in before any item's second best, for as long as there is room.
    by_place = np.argsort(places, kind="stable")
    sizes = [len(escape(left + right).encode()) for left, right in zip(*sides, strict=True)]
    bytes_so_far = np.cumsum(np.array(sizes)[by_place] + CELL_BYTES * (len(measures) + 1))
    shown = np.sort(by_place[bytes_so_far <= MOST_TABLE_BYTES])

    page.heading("Top rules")
    page.paragraph(
        "Baskets with a rule's antecedent tend to have its consequent too. Search for an item to "
        "see what goes with it, and click a heading to sort."
    )
    header = [*SIDES, *(name.replace("_", " ") for name in measures)]
    which = f"best rules of each item by {ranking[0].replace('_', ' ')},"
    page.table(header, [cells[row] for row in shown], len(file["rules/count"]), which, SHARES)
    page.facts((name.replace("_", " ").capitalize(), MEANINGS[name]) for name in measures)


def _rounded(values: Array, measure: str) -> list[float]:
    """Fewer digits leave room for more rules."""
    if values.dtype.kind == "i" or measure == "value":
        return values.tolist()
    return [float(f"{value:.5g}") for value in values]


def _best_of_each_item(file: h5py.File, ranking: Sequence[str]) -> tuple[RuleBlock, Array]:
    """Rules, best first, and the best place that each has among the rules of one of its items."""
    stored = stored_in(file)
    kept = read_block(stored, slice(0, 0))
    cutoffs = np.full(len(file["item_names"]), np.inf)  # an item has enough rules with lower keys
    places = np.empty(0, np.int64)
    for span in spans(0, len(file["rules/count"]), tuning.rule_block_rules):
        block = read_block(stored, span)
        highest_cutoffs = np.maximum.reduceat(
            cutoffs[block.itemsets.items], block.itemsets.offsets[:-1]
        )
        may_enter = block.counts().sort_key(ranking[0]) <= highest_cutoffs[block.columns["itemset"]]
        rules = RuleBlock.joined([kept, block.take(may_enter)])
        rules = rules.take(rules.ranked(ranking))

        itemsets = rules.itemsets.take(rules.columns["itemset"])
        item_places = places_among_equals(itemsets.items)
        places = np.minimum.reduceat(item_places, itemsets.offsets[:-1])
        chosen = np.sort(np.argsort(places, kind="stable")[:MOST_ROWS])
        if len(chosen) < len(rules):
            is_last = item_places == places[chosen].max()
            keys = np.repeat(rules.counts().sort_key(ranking[0]), itemsets.lengths())
            cutoffs[itemsets.items[is_last]] = keys[is_last]
        kept, places = rules.take(chosen).trimmed(), places[chosen]
    return kept, places


def _add_scatter(page: Page, rules: h5py.Group) -> None:
    page.heading("Support against confidence")
    step = -(-len(rules["count"]) // MOST_DOTS)
    support, confidence, lift = (rules[name][::step] for name in ("support", "confidence", "lift"))
    if step == 1:
        page.paragraph("One dot for each rule.")
    else:
        page.paragraph(f"A sample: one dot for each of {len(lift):,} of the rules.")
    with page.plot("Support against confidence, coloured by lift", 4.8) as axes:
        order = np.argsort(lift)
        dots = axes.scatter(
            support[order],
            confidence[order],
            s=14,
            c=lift[order],
            norm=LogNorm() if _is_wide(lift) else None,
            linewidths=0,
            rasterized=True,
        )
        axes.set(xlabel="support", ylabel="confidence")
        if _is_wide(support):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(percent_tick)
        labels = LogFormatter() if _is_wide(lift) else None
        axes.figure.colorbar(dots, label="lift", format=labels).minorticks_off()


def _is_wide(values: Array) -> bool:
    """Whether the values need a logarithmic scale."""
    return values.max() > 30 * values.min()
