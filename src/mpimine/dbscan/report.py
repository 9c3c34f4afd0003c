"""The sections of a report on clusters."""

import json
from typing import Any

import h5py
import numpy as np

from mpimine._clustering.report import add_maps, add_sizes, make_logarithmic, tally
from mpimine._utils.arrays import Array
from mpimine.dbscan.algorithm.k_distances import has_clear_knee, knees
from mpimine.dbscan.result import (
    KINDS,
    NO_CLEAR_KNEE,
    several_knees,
    what_was_asked,
    what_was_found,
)
from mpimine.report.markup import Page


def add_sections(page: Page, file: h5py.File) -> None:
    """All that the page says of a saved result."""
    given, totals = json.loads(file.attrs["parameters"]), json.loads(file.attrs["totals"])
    counts = _counts(file) | {"dimensions": len(totals["columns"])}
    page.paragraph(f"{what_was_asked(counts, given)}. {what_was_found(counts)}.")
    if "sweep" in totals:
        _add_sweep(page, totals["sweep"], counts["points"])
    add_maps(page, file, given, totals["columns"], counts["points"])
    if counts["clusters"]:
        add_sizes(page, file)
    if "k_distances" in file:
        _add_curve(page, file["k_distances"][:], totals["suggested_eps"], counts["points"])


def _counts(file: h5py.File) -> dict[str, int]:
    counts = dict(zip(KINDS, tally(file["flags"], np.arange(len(KINDS) + 1)), strict=True))
    filtered = tally(file["filtered"], np.array([1, 2]))[0] if "filtered" in file else 0
    counts["noise"] -= filtered
    points = len(file["flags"]) - filtered
    return counts | {"points": points, "filtered": filtered, "clusters": len(file["clusters/size"])}


def _add_sweep(page: Page, sweep: dict[str, dict[str, Any]], points: int) -> None:
    page.heading("The sweep")
    page.paragraph(
        "Where the number of clusters holds steady as eps grows, the clusters are well apart. "
        f"The rest of this page is for the first eps, {next(iter(sweep))}."
    )
    runs = sorted(sweep.values(), key=lambda run: run["eps"])
    distances = [run["eps"] for run in runs]
    with page.plot("The clusters and the noise at each eps") as axes:
        axes.plot(distances, [run["clusters"] for run in runs], "o-", color="C0")
        if distances[-1] > 20 * distances[0]:
            make_logarithmic(axes, "x")
        axes.set(xlabel="eps", ylim=(0, 1.1 * max(1, *(run["clusters"] for run in runs))))
        axes.set_ylabel("clusters", color="C0")
        axes.locator_params("y", integer=True)
        noise = axes.twinx()
        noise.plot(distances, [100 * run["noise"] / points for run in runs], "s--", color="C3")
        noise.set_ylabel("% noise", color="C3")
        noise.set_ylim(0, None)
        noise.spines["right"].set_visible(True)
    rows = [(run["eps"], run["clusters"], run["noise"]) for run in runs]
    page.table(["eps", "clusters", "noise points"], rows)


def _add_curve(page: Page, curve: Array, suggested: float, points: int) -> None:
    page.heading("The k-distance curve")
    found = knees(curve)
    lines = [f"The eps at which each point would be core. The curve suggests {suggested:g}."]
    if len(curve) < points:
        lines.append(f"A sample: {len(curve):,} of {points:,} points.")
    if len(found) > 1:
        lines.append(several_knees(found))
    elif not has_clear_knee(curve):
        lines.append(NO_CLEAR_KNEE)
    page.paragraph(" ".join(lines))
    with page.plot("The k-distance curve and its knees, on a log axis") as axes:
        axes.plot(np.linspace(0, 100, len(curve)), np.where(curve > 0, curve, np.nan))
        axes.axhline(suggested, color="C3", linestyle="--", label=f"suggested eps, {suggested:g}")
        for eps in sorted(set(found) - {suggested}):
            axes.axhline(eps, color="C1", linestyle=":", label=f"a knee at {eps:g}")
        axes.set(xlabel="% of the points", ylabel="eps", xlim=(-1, 101))
        make_logarithmic(axes, "y")
        axes.legend(frameon=False)
