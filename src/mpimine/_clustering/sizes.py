"""A report's section on the clusters' sizes."""

import h5py
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from mpimine._clustering.digits import spell_centres
from mpimine._clustering.maps import colours_of
from mpimine._utils.arrays import Array, spans
from mpimine.report.markup import Page
from mpimine.report.stored import highest_rows, rows_of

MOST_BARS = 20
MOST_ROWS = 1000
READ_ROWS = 1 << 22


def add_sizes(page: Page, table: h5py.Group) -> None:
    """The section on the catalogue, which must have a cluster."""
    page.heading("Cluster sizes")
    count = len(table["size"])
    labels = highest_rows(MOST_ROWS, table["size"])
    sizes, cores = (rows_of(table[name], labels).tolist() for name in ("size", "core"))
    if count > 1:
        _add_histogram(page, table["size"], sizes[0])
    if count > MOST_BARS:
        page.paragraph(f"The bars show a sample: the {MOST_BARS} largest.")
    shown = labels[:MOST_BARS]
    names = [f"cluster {label}" for label in shown]
    page.bars(names, sizes[:MOST_BARS], "points", colours_of(shown))
    places = (rows_of(table[name], labels) for name in ("centre", "lower", "upper"))
    rows = list(zip(labels.tolist(), sizes, cores, spell_centres(*places), strict=True))
    page.table(["cluster", "points", "core points", "centre"], rows, count, "largest")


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
