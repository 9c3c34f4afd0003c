"""The pictures of value and of a comparison, for the reports on itemsets and on rules."""

import json
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from matplotlib.axes import Axes

from mpimine._utils.arrays import Array, spans
from mpimine._utils.formatting import percent, short
from mpimine.itemsets.shown import SALES_MEANINGS, SHARES
from mpimine.report.markup import Page, listing, percent_tick
from mpimine.report.stored import rows_of

BLOCK_ROWS = 1 << 18
MOST_BARS = 12
MOST_DOTS = 20_000
MOST_ROWS = 500
LABEL_CHARACTERS = 48  # on one line
LABEL_LINES = 3
ARROW = "\N{RIGHTWARDS ARROW}"  # starts the line of a rule's consequent
COLOURS = {"a": "C0", "b": "C1"}

# For some stored rows: the lines that name each, such as an itemset's items.
Labeller = Callable[[Array], list[list[str]]]


def add_sales(page: Page, file: h5py.File, labels: Labeller, item_names: Array) -> None:
    """What earns most and what differs most, for a result that has the `sales` to tell."""
    parameters, totals = (json.loads(file.attrs[name]) for name in ("parameters", "totals"))
    rows = file["rules" if "itemsets" in totals else "itemsets"]
    totals = totals.get("itemsets", totals)
    facts = totals["sales"] | {"transactions": totals["transactions"]}
    if len(rows["count"]) and "transactions_a" in facts:
        is_sorted = (parameters["sort"] or "p_difference") == "p_difference"
        condition = parameters.get("itemsets", parameters)["compare"]
        _add_differences(page, rows, labels, facts, condition, is_sorted)
    if len(rows["count"]) and "total_value" in facts:
        _add_values(page, rows, labels, facts["total_value"])
        best = np.argsort(-(values := file["item_values"][:]), kind="stable")[:MOST_BARS]
        page.paragraph("The single items that earn most, of those that are frequent:")
        _value_bars(page, [[name] for name in item_names[best]], values[best])


def _add_values(page: Page, rows: h5py.Group, labels: Labeller, total: float) -> None:
    def keys(span: slice) -> Array:
        if "offsets" not in rows:
            return -rows["value"][span]
        lengths = np.diff(rows["offsets"][span.start : span.stop + 1])
        return np.where(lengths > 1, -rows["value"][span], np.inf)

    best = _lowest_rows(len(rows["count"]), keys)
    page.heading("What earns most")
    page.paragraph(
        f"All baskets together are worth {total:,.2f}. The value of a combination is "
        f"{SALES_MEANINGS['value']}. Combinations overlap, so their values don't add up."
    )
    if not len(best):
        return
    drawn = best
    if "itemset_rows" in rows:  # the rules of one itemset have one value
        drawn = best[np.sort(np.unique(rows_of(rows["itemset_rows"], best)[:, 0], True)[1])]
    drawn = drawn[:MOST_BARS]
    _value_bars(page, labels(drawn), rows_of(rows["value"], drawn))
    _add_table(page, rows, labels, best, ["value", "count"], "best-earning")


def _value_bars(page: Page, labels: list[list[str]], values: Array) -> None:
    with page.plot("The value of those that earn most", _height(labels)) as axes:
        bars = axes.barh(range(len(values)), values, height=0.6, color="C2")
        digits = 0 if np.abs(values).max() >= 1000 else 2
        axes.bar_label(bars, [f"{value:,.{digits}f}" for value in values], padding=3, fontsize=8)
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.15g}")
        axes.locator_params(axis="x", nbins=5)
        _label_rows(axes, labels, "value")


def _add_differences(
    page: Page,
    rows: h5py.Group,
    labels: Labeller,
    facts: dict[str, Any],
    condition: str,
    is_sorted: bool,
) -> None:
    count, measure = len(rows["count"]), "confidence" if "confidence" in rows else "support"
    best = np.arange(min(count, MOST_ROWS))  # whose order also ranks the p-values that are 0
    if not is_sorted:
        best = _lowest_rows(count, rows["p_difference"].__getitem__)
    names = {"a": f"a: {short(condition, 50)}", "b": "b: the rest"}
    page.heading("What differs most")
    page.paragraph(
        f"Group a is the {facts['transactions_a']:,} baskets with {condition}, and group b is the "
        f"other {facts['transactions'] - facts['transactions_a']:,}. These differences in "
        f"{measure} are the least likely to be chance."
    )
    drawn = best[:MOST_BARS]
    shown = labels(drawn)
    with page.plot(f"The {measure} in each group", 0.3 + _height(shown, least_lines=2)) as axes:
        for group, shift in [("a", -0.19), ("b", 0.19)]:
            shares = rows_of(rows[f"{measure}_{group}"], drawn)
            places = np.arange(len(drawn)) + shift
            bars = axes.barh(places, np.nan_to_num(shares), 0.38, color=COLOURS[group])
            bars.set_label(names[group])
            texts = [percent(share) if share >= 0 else "never applies" for share in shares]
            axes.bar_label(bars, texts, padding=3, fontsize=8)
        axes.xaxis.set_major_formatter(percent_tick)
        axes.figure.legend(loc="outside upper right", ncols=2, frameon=False)
        _label_rows(axes, shown, measure)
    if measure == "support":  # the rules' own table has these columns
        columns = ["support_a", "support_b", "count_a", "count_b", "p_difference"]
        _add_table(page, rows, labels, best, columns, "most different")
    _add_scatter(page, rows, measure, names)


def _add_scatter(page: Page, rows: h5py.Group, measure: str, names: dict[str, str]) -> None:
    step = -(-len(rows["count"]) // MOST_DOTS)
    in_a, in_b = (rows[f"{measure}_{group}"][::step] for group in "ab")
    each = f"each of a sample of {len(in_a):,}" if step > 1 else "each"
    page.paragraph(f"A dot for {each}. The further from the line, the more the groups differ.")
    with page.plot(f"The {measure} in group a against that in group b", 4.8) as axes:
        colours = np.where(in_a >= in_b, COLOURS["a"], COLOURS["b"])
        axes.scatter(in_b, in_a, s=12, c=colours, alpha=0.6, linewidths=0, rasterized=True)
        axes.axline((0, 0), slope=1, color="grey", linewidth=1)
        axes.set(xlabel=f"{measure} in {names['b']}", ylabel=f"{measure} in {names['a']}")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(percent_tick)


def _add_table(
    page: Page, rows: h5py.Group, labels: Labeller, best: Array, columns: list[str], which: str
) -> None:
    if "offsets" in rows:  # rules have a table of their own
        numbers = (rows_of(rows[name], best).tolist() for name in columns)
        cells = list(zip(map(listing, labels(best)), *numbers, strict=True))
        header = ["itemset", *(name.replace("_", " ") for name in columns)]
        page.table(header, cells, len(rows["count"]), which, SHARES)
        if "p_difference" in columns:
            page.facts([("P difference", SALES_MEANINGS["p_difference"])])


def _lowest_rows(count: int, keys: Callable[[slice], Array]) -> Array:
    """The rows with the lowest finite keys, the earliest among equals."""
    rows, lowest = np.empty(0, np.int64), np.empty(0)
    for span in spans(0, count, BLOCK_ROWS):
        rows = np.append(rows, np.arange(span.start, span.stop))
        lowest = np.append(lowest, keys(span))
        best = np.argsort(lowest, kind="stable")[:MOST_ROWS]
        rows, lowest = rows[best], lowest[best]
    return rows[np.isfinite(lowest)]


def _label_rows(axes: Axes, labels: list[list[str]], measure: str) -> None:
    axes.set_yticks(range(len(labels)), ["\n".join(_lines(parts)) for parts in labels], fontsize=8)
    axes.set(xlabel=measure, ylim=(len(labels) - 0.4, -0.6))
    axes.margins(x=0.12)


def _lines(parts: list[str]) -> list[str]:
    """One line if the parts fit on it; or else a line for each, with the middle ones left out."""
    joined = ", ".join(parts).replace(f", {ARROW}", f" {ARROW}")
    if len(joined) <= LABEL_CHARACTERS:
        return [short(joined, LABEL_CHARACTERS)]
    if len(parts) > LABEL_LINES:
        parts = [parts[0], f"and {len(parts) - 2} more", parts[-1]]
    return [short(part, LABEL_CHARACTERS) for part in parts]


def _height(labels: list[list[str]], least_lines: int = 1) -> float:
    lines = max(least_lines, *(len(_lines(parts)) for parts in labels))
    return 0.8 + len(labels) * (0.14 + 0.13 * lines)
