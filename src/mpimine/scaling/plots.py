"""Draw each experiment: its ratio, its parallel efficiency, and each phase's share of the time."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mpimine._utils.arrays import Array
from mpimine.scaling.plan import Setting
from mpimine.scaling.table import SHARE, Row, formula, ideal_ratio

SUFFIXES = (".png", ".svg", ".pdf")
CAPTION_COLUMNS = 170
CAPTION_LINE_INCHES = 0.17


def write_plots(rows: list[Row], captions: dict[str, str], folder: Path) -> None:
    """Write each experiment's figure in every format, and its caption as a text file too."""
    for experiment, caption in captions.items():
        own = [row for row in rows if row["experiment"] == experiment]
        along = "size" if experiment == "sizeup" else "ranks"
        lines = textwrap.wrap(caption, CAPTION_COLUMNS, break_on_hyphens=False)
        # Some publishers refuse matplotlib's default Type 3 fonts. A `$` in a name is text.
        with rc_context({"pdf.fonttype": 42, "text.parse_math": False}):
            height = 4 + CAPTION_LINE_INCHES * len(lines)
            figure = Figure(figsize=(13, height), layout="constrained")
            ratios, efficiencies, shares = figure.subplots(1, 3)
            _draw_curves(ratios, efficiencies, own, experiment, along)
            _draw_shares(shares, own, along)
            figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=9)
            for suffix in SUFFIXES:
                figure.savefig(folder / f"{experiment}{suffix}", dpi=110)
        (folder / f"{experiment}.txt").write_text(caption + "\n", encoding="utf-8")


def _draw_curves(
    ratios: Axes, efficiencies: Axes, rows: list[Row], experiment: str, along: str
) -> None:
    x, projected, oversubscribed = (
        np.array([row[name] for row in rows])
        for name in (along, "projected_ratio", "oversubscribed")
    )
    measured = np.array(
        [[row[f"{end}ratio"] for row in rows] for end in ("", "lowest_", "highest_")]
    )
    baseline = rows[0]["ranks"]
    ideal = np.array(
        [ideal_ratio(experiment, Setting(r["ranks"], r["size"]), baseline) for r in rows]
    )
    efficiency = ideal / measured if experiment == "sizeup" else measured / ideal

    ratios.plot(x, ideal, ":", color="grey", label="ideal")
    ratios.plot(x, projected, "s--", color="C1", label="projection from CPU time, start-up aside")
    _draw_measured(ratios, x, measured, oversubscribed)
    ratios.set(title=experiment.capitalize(), ylabel=formula(experiment, baseline))
    ratios.legend(fontsize=8)

    efficiencies.plot(x, np.ones(len(x)), ":", color="grey")
    _draw_measured(efficiencies, x, efficiency, oversubscribed)
    quotient = "ideal / measured" if experiment == "sizeup" else "measured / ideal"
    efficiencies.set(title="Parallel efficiency", ylabel=quotient)
    for axes in (ratios, efficiencies):
        axes.set(xlabel=along, xticks=x, ylim=(0, axes.get_ylim()[1] * 1.05))


def _draw_measured(axes: Axes, x: Array, values: Array, oversubscribed: Array) -> None:
    """Draw a curve with error bars. `values` has three rows: the medians and the two extremes."""
    median = values[0]
    errors = [median - values.min(axis=0), values.max(axis=0) - median]
    axes.errorbar(x, median, errors, fmt="o-", color="C0", capsize=3, label="measured")
    if oversubscribed.any():
        label = "more ranks than cores"
        axes.plot(x[oversubscribed], median[oversubscribed], "xC3", markersize=13, label=label)


def _draw_shares(axes: Axes, rows: list[Row], along: str) -> None:
    labels = [f"{row[along]}*" if row["oversubscribed"] else str(row[along]) for row in rows]
    columns = dict.fromkeys(name for row in rows for name in row if name.startswith(SHARE))
    bottom = np.zeros(len(rows))
    for index, name in enumerate(columns):
        shares = np.array([row.get(name, 0) for row in rows])
        colour = colormaps["tab20"](index)
        axes.bar(labels, shares, bottom=bottom, label=name.removeprefix(SHARE), color=colour)
        bottom += shares
    comment = " (* more ranks than cores)" if any(row["oversubscribed"] for row in rows) else ""
    axes.set(title="Share of the time", xlabel=along + comment)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), reverse=True)
