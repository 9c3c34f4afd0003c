"""The sections that every report on clusters has: maps of a sample, and the clusters' sizes."""

import json
from typing import Any

import h5py
import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from mpimine._clustering.catalogue import names_from
from mpimine._clustering.layout import DETAILS, scaling_in
from mpimine._clustering.summary import spell_centres
from mpimine._data.points.axes import east_and_north
from mpimine._data.points.space import Space
from mpimine._data.points.stored_columns import read_cells
from mpimine._framework.results import stored_in
from mpimine._utils.arrays import Array, spans
from mpimine._utils.formatting import counted, short
from mpimine.report.markup import Page
from mpimine.report.stored import highest_rows, rows_of

MOST_BARS = 20
MOST_ROWS = 1000
READ_ROWS = 1 << 18
MOST_OUTLINES = 500
HUGE = 1e300
NOISE_COLOUR = "#b8bcc4"
GREYS = (14, 15)  # of tab20, which are for noise
PALETTE = colormaps["tab20"]([at for at in np.r_[0:20:2, 1:20:2] if at not in GREYS])


def colours_of(labels: Array) -> Array:
    """Each cluster's colour, the same in every picture."""
    return PALETTE[labels % len(PALETTE)]


def add_maps(
    page: Page, file: h5py.File, given: dict[str, Any], columns: list[str], total: int
) -> None:
    """The section that shows the points. `total` counts those that the sample was taken from."""
    points, labels = file["sample/points"][:], file["sample/labels"][:]
    if not len(points):
        return
    space = Space.of(given, scaling_in(stored_in(file)))
    partitions = len(file["partitions/points"]) if "partitions" in file else 0
    partitions = partitions if partitions > 1 else 0  # one outline round all would tell nothing
    page.heading("Clusters and partitions" if partitions else "Clusters")
    lines = ["Noise is grey."]
    if len(points) < total:
        lines.append(f"A sample: {len(points):,} of {total:,} points.")
    if len(columns) > 3:
        if partitions:
            lines.append(f"The points lay in {counted(partitions, 'partition')}.")
        lines.append("They are drawn along the two directions in which the sample varies most.")
        page.paragraph(" ".join(lines))
        _add_principal_axes(page, space.embed(points), labels)
        return

    boxes = np.empty((0, 2, len(columns)))
    if partitions:
        boxes = _boxes(file["partitions"], space, points, given["metric"])
        lines.append(f"The outlines show the {partitions:,} partitions that shared the work.")
    if partitions > MOST_OUTLINES:
        lines.append(f"A sample of {MOST_OUTLINES} outlines is drawn.")
    page.paragraph(" ".join(lines))
    across, up = east_and_north(columns, given["metric"])
    views = [(across, up, "The clusters in colour, seen from above", 6.5)]
    if len(columns) == 3:
        views += [(side, 2, f"A side view along {columns[1 - side]}", 3.6) for side in (across, up)]
    # Matplotlib overflows on the range between huge values.
    units = np.where(np.abs(points).max(axis=0) > HUGE, HUGE, 1)
    points, boxes = points / units, boxes / units
    titles = [
        short(name, 60) + f" / {HUGE:g}" * bool(unit > 1)
        for name, unit in zip(columns, units, strict=True)
    ]
    for x, y, description, height in views:
        with page.plot(description, height) as axes:
            _scatter(axes, points[:, [x, y]], labels)
            _outline(axes, boxes[:, :, [x, y]])
            axes.set(xlabel=titles[x], ylabel=titles[y])
            axes.ticklabel_format(useOffset=False, scilimits=(-6, 9))


def _add_principal_axes(page: Page, points: Array, labels: Array) -> None:
    scaled = points / (np.abs(points).max() or 1)  # so that no square overflows
    left, spreads, _ = np.linalg.svd(scaled - scaled.mean(axis=0), full_matrices=False)
    flat, shares = np.zeros((len(points), 2)), np.zeros(2)
    found = min(2, len(spreads))
    flat[:, :found] = left[:, :found] * spreads[:found]
    shares[:found] = spreads[:found] ** 2 / ((spreads**2).sum() or 1)
    with page.plot("The clusters in colour, on the first two principal axes", 6.5) as axes:
        _scatter(axes, flat, labels)
        axes.set_xlabel(f"first principal axis, {shares[0]:.0%} of the variance")
        axes.set_ylabel(f"second principal axis, {shares[1]:.0%}")
        axes.set(xticks=[], yticks=[])


def _scatter(axes: Axes, points: Array, labels: Array) -> None:
    size = float(np.clip(30_000 / len(points), 3, 30))
    is_noise = labels < 0
    for shown, colour in [(is_noise, NOISE_COLOUR), (~is_noise, colours_of(labels[~is_noise]))]:
        x, y = points[shown].T
        axes.scatter(x, y, size, color=colour, linewidths=0, rasterized=True)


def _boxes(partitions: h5py.Group, space: Space, points: Array, metric: str) -> Array:
    """Some partitions' bounds in the input's units: (partitions, lower and upper, dimensions)."""
    step = max(1, -(-len(partitions["lower"]) // MOST_OUTLINES))
    boxes = np.stack([partitions["lower"][::step], partitions["upper"][::step]], axis=1)
    if metric not in ("cosine", "haversine"):
        return space.scaling.undo(boxes) if space.scaling else boxes
    embedded = space.embed(points)  # the boxes are round unit vectors, so bound what each holds
    held = (
        points[((lower <= embedded) & (embedded <= upper)).all(axis=1)] for lower, upper in boxes
    )
    bounds = [(part.min(axis=0), part.max(axis=0)) for part in held if len(part)]
    return np.reshape(bounds, (-1, 2, points.shape[1]))


def _outline(axes: Axes, boxes: Array) -> None:
    corners = [
        [(left, low), (right, low), (right, high), (left, high)]
        for (left, low), (right, high) in boxes
    ]
    axes.add_collection(
        PolyCollection(corners, facecolors="none", edgecolors="#1d2430", linewidths=0.7)
    )


def add_sizes(page: Page, file: h5py.File) -> None:
    """The section on the catalogue, which must have a cluster."""
    page.heading("Cluster sizes")
    table = file["clusters"]
    count = len(table["size"])
    labels = highest_rows(MOST_ROWS, table["size"])
    sizes, cores = (rows_of(table[name], labels).tolist() for name in ("size", "core"))
    if count > 1:
        _add_histogram(page, table["size"], sizes[0])
    if count > MOST_BARS:
        page.paragraph(f"The bars show a sample: the {MOST_BARS} largest.")
    shown, names = labels[:MOST_BARS], _names_of(file, labels)
    titles = [f"{label}: {name}" for label, name in zip(shown, names, strict=False)]
    page.bars(
        titles or [f"cluster {label}" for label in shown],
        sizes[:MOST_BARS],
        "points",
        colours_of(shown),
    )
    places = (rows_of(table[name], labels) for name in ("centre", "lower", "upper"))
    columns: dict[str, list[Any]] = {"cluster": labels.tolist(), "representative": names}
    columns |= {"points": sizes, "core points": cores, "centre": spell_centres(*places)}
    if not names:
        del columns["representative"]
    page.table(list(columns), list(zip(*columns.values(), strict=True)), count, "largest")


def _names_of(file: h5py.File, labels: Array) -> list[str]:
    """The names of these clusters; or none, if no text was kept."""
    details = json.loads(file.attrs["totals"]).get("naming") or []
    rows = (range(label, label + 1) for label in labels.tolist() if details)
    cells = (read_cells(file, DETAILS.path, details, row, {}) for row in rows)
    return [name for row in cells for name in names_from(list(row.values()))]


def _add_histogram(page: Page, sizes: h5py.Dataset, largest: int) -> None:
    """Bins double in width, so that whole sizes fill them evenly."""
    edges = 2 ** np.arange(largest.bit_length() + 1)
    counts = tally(sizes, edges)
    first = int(np.flatnonzero(counts)[0])
    with page.plot("A histogram of the clusters' sizes, on log axes") as axes:
        widths = np.diff(edges)[first:]
        axes.bar(edges[first:-1], counts[first:], widths, align="edge", edgecolor="white")
        axes.set(xlabel="points in a cluster", ylabel="clusters")
        axes.set(xlim=(edges[first] / 1.5, edges[-1] * 1.5), ylim=(0.6, 2.1 * max(counts)))
        make_logarithmic(axes, "x")
        make_logarithmic(axes, "y")


def tally(values: h5py.Dataset, edges: Array) -> list[int]:
    """How many of the values lie from each edge up to the next."""
    counts = np.zeros(len(edges) - 1, np.int64)
    for span in spans(0, len(values), READ_ROWS):
        counts += np.histogram(values[span], edges)[0]
    return counts.tolist()


def make_logarithmic(axes: Axes, name: str) -> None:
    """With plain numbers at the ticks: the page's text knows no formulas such as 10^3."""
    axes.set(**{f"{name}scale": "log"})
    axis = axes.xaxis if name == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high < 1000 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(ticker.NullFormatter())
