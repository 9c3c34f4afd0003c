"""A clustering in words: its finding, and the printed table of the largest clusters."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._utils.arrays import Array
from mpimine._utils.formatting import aligned, counted, percent

if TYPE_CHECKING:
    from mpimine._clustering.result import Clustering

SHOWN_AXES = 4
LEAST_DIGITS = 6
MOST_DIGITS = 15  # that a float64 holds


def finding(result: "Clustering") -> str:
    """How many clusters there are, how much lies outside them, and the largest."""
    points, clusters, noise = (result.counts[name] for name in ("points", "clusters", "noise"))
    setting = f"At the first of {len(result.sweep.counts)} settings, the" if result.sweep else "The"
    start = f"{setting} {counted(points, 'point')} {'forms' if points == 1 else 'form'}"
    if not clusters:
        return f"{start} no cluster."
    outside = f"{noise:,} of them ({percent(noise / points)})" if noise else "none of them"
    found = f"{start} {counted(clusters, 'cluster')}, with {outside} left over as noise."
    if clusters == 1:
        return found
    size, name = result.largest[0]["size"], result.largest[0].get("name")
    around = f', around "{name}",' if name else ""
    share = percent(size / points)
    return f"{found} The largest cluster{around} has {counted(size, 'point')} ({share})."


def largest_clusters(clusters: list[dict[str, Any]]) -> list[str]:
    """The lines of a table of what `Catalogue.largest` gives, which has a cluster.

    A name takes the place of a centre that has too many axes to show.
    """
    places = ([cluster[name] for cluster in clusters] for name in ("centre", "lower", "upper"))
    columns = {"cluster": [str(cluster["label"]) for cluster in clusters]}
    if "name" in clusters[0]:
        columns["representative"] = [cluster["name"] for cluster in clusters]
    if "name" not in clusters[0] or len(clusters[0]["centre"]) <= SHOWN_AXES:
        columns["centre"] = spell_centres(*places)
    rows = [
        [*words, f"{cluster['size']:,}", f"{cluster['core']:,}"]
        for cluster, *words in zip(clusters, *columns.values(), strict=True)
    ]
    return aligned([*columns, "points", "core"], rows, left=len(columns))


def what_was_assigned(counts: dict[str, int]) -> list[str]:
    """The line on --assign-noise, if it was given."""
    if "assigned" not in counts:
        return []
    line = f"The column `nearest` gives a cluster to {counted(counts['assigned'], 'noise point')}"
    left = counts["noise"] - counts["assigned"]
    return [f"{line}, and keeps -1 for {left:,} with none in reach" if left else line]


def spell_centres(centres: Any, lower: Any, upper: Any) -> list[str]:
    """Each centre as text, with enough digits to tell the clusters apart.

    The three arguments have the shape (clusters, dimensions).
    """
    ending = ", ..." if np.shape(centres)[1] > SHOWN_AXES else ""
    shown = np.asarray(centres)[:, :SHOWN_AXES]
    with np.errstate(over="ignore", divide="ignore"):
        step = _step(shown, np.abs(np.subtract(upper, lower))[:, :SHOWN_AXES].max(axis=1))
        powers = np.floor(np.log10(np.abs(shown)))
    needed = powers - np.floor(np.log10(step)) + 1
    whole = np.where(powers < MOST_DIGITS, powers + 1, 0)  # so that 5402981 needs no exponent
    digits = np.maximum(needed, whole).clip(LEAST_DIGITS, MOST_DIGITS).astype(int)
    return [
        ", ".join(f"{value:.{count}g}" for value, count in zip(*row, strict=True)) + ending
        for row in zip(shown, digits, strict=True)
    ]


def _step(centres: Array, extents: Array) -> float:
    """A hundredth of the smallest cluster's extent.

    For a cluster whose points are identical, the distance to the nearest other centre counts.
    """
    apart = np.abs(centres[extents == 0, None] - centres).max(axis=2)
    sizes = np.append(extents, apart)
    return float(sizes[sizes > 0].min(initial=np.inf)) / 100 or np.finfo(float).tiny
