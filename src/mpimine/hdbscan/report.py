"""The sections of a report on nested clusters."""

import json
from typing import Any

import h5py
import numpy as np

from mpimine._clustering.report import (
    NOISE_COLOUR,
    add_maps,
    add_sizes,
    colours_of,
    make_logarithmic,
    tally,
)
from mpimine._framework.results import stored_in
from mpimine._neighbors.units import unit_of
from mpimine._utils.arrays import Array
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.layout import hierarchy_in, selection_in
from mpimine.hdbscan.result import best_of, what_scored_best, what_was_asked, what_was_found
from mpimine.report.markup import Page
from mpimine.report.stored import highest_rows, rows_of

DRAWN_POINTS = 20_000
STRIPS = 1000  # across the tree's picture: about one for each pixel
LEAST_DRAWN, LEAST_NAMED = 0.002, 0.03  # a cluster's share of the points
SCORE_BINS = 50
MOST_OUTLIERS = 20


def add_sections(page: Page, file: h5py.File) -> None:
    """All that the page says of a saved result."""
    given, totals = json.loads(file.attrs["parameters"]), json.loads(file.attrs["totals"])
    counts, tree = totals["counts"], hierarchy_in(stored_in(file))
    page.paragraph(f"{what_was_asked(counts, given)}. {what_was_found(counts, len(tree))}.")
    if "sweep" in totals:
        _add_sweep(page, list(totals["sweep"].values()), given)
    elif "validity" in totals:
        page.paragraph(f"Validity, from -1 to 1: {totals['validity']:.3f}.")
    _add_tree(page, file, tree, unit_of(given) or given["metric"])
    add_maps(page, file, given, totals["columns"], counts["points"])
    if counts["clusters"]:
        add_sizes(page, file)
    _add_outliers(page, file)


def _add_sweep(page: Page, runs: list[dict[str, Any]], given: dict[str, Any]) -> None:
    first = given["min_cluster_size"]
    page.heading("The sweep")
    page.paragraph(
        "The validity, from -1 to 1, is high if the clusters are dense and lie far apart, and few "
        f"points are noise. The rest of this page is for the first size, {first}."
    )
    for line in what_scored_best(runs, given):
        page.paragraph(line)
    names = ("min_cluster_size", "clusters", "noise", "validity")
    rows = sorted(tuple(run[name] for name in names) for run in runs)
    sizes, clusters, _, scores = zip(*rows, strict=True)
    with page.plot("The validity and the clusters at each size") as axes:
        axes.plot(sizes, scores, "o-", color="C0")
        if best := best_of(runs):
            axes.axvline(best, color="C0", linestyle=":")
        if sizes[-1] > 10 * sizes[0]:
            make_logarithmic(axes, "x")
        axes.set_xlabel("min-cluster-size")
        axes.set_ylabel("validity", color="C0")
        counts = axes.twinx()
        counts.plot(sizes, clusters, "s--", color="C3")
        counts.set_ylabel("clusters", color="C3")
        counts.set_ylim(0, 1.1 * max(1, *clusters))
        counts.locator_params("y", integer=True)
        counts.spines["right"].set_visible(True)
    rounded = [(*row[:-1], round(row[-1], 3)) for row in rows]
    page.table(["min-cluster-size", "clusters", "noise points", "validity"], rounded)


def _add_tree(page: Page, file: h5py.File, tree: Hierarchy, unit: str) -> None:
    total = int(tree.size[0])
    page.heading("The condensed tree")
    page.paragraph(
        "Read it downwards, as the level falls: a cluster narrows as points leave it, and forks "
        "where it splits. The chosen clusters are in colour, and large ones carry their labels. "
        f"Clusters under {LEAST_DRAWN:.1%} of the points are not set apart."
    )
    own_sizes = tree.size - np.bincount(tree.parent[1:], tree.size[1:], len(tree))
    lefts = _left_edges(tree, own_sizes)
    places, levels = _silhouette(file["condensed_tree"], tree, own_sizes, lefts)
    positive = levels[levels > 0]
    bottom, top = (positive.min() / 1.5, positive.max() * 1.3) if len(positive) else (0.1, 1)
    levels = np.maximum(levels, bottom)
    selection = selection_in(stored_in(file))
    with page.plot("The condensed tree, with the chosen clusters in colour", 5) as axes:
        axes.fill_between(places, levels, top, color=NOISE_COLOUR, linewidth=0, rasterized=True)
        for label in np.flatnonzero(tree.size[selection.clusters] >= LEAST_DRAWN * total):
            cluster, reach = selection.clusters[label], selection.reaches[label].clip(bottom, top)
            left, size = lefts[cluster], tree.size[cluster]
            inside = (left <= places) & (places <= left + size)
            axes.fill_between(
                places[inside],
                np.minimum(levels[inside], reach),
                reach,
                color=colours_of(np.asarray(label)),
                linewidth=0,
                rasterized=True,
            )
            if size >= LEAST_NAMED * total:
                axes.annotate(str(label), (left + size / 2, reach), ha="center", va="bottom")
        forks = _forks(tree, lefts)
        axes.vlines(lefts[forks], bottom, tree.birth[forks], color="white", linewidth=0.8)
        axes.set(xlabel="points", ylabel=f"level ({unit})", xlim=(0, total), ylim=(bottom, top))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        make_logarithmic(axes, "y")


def _left_edges(tree: Hierarchy, own_sizes: Array) -> Array:
    """Where each cluster starts. Its children lie side by side, amid the points that leave it."""
    lefts, free = [0.0], [own_sizes[0] / 2]
    for parent, size, own in zip(
        *(a[1:].tolist() for a in (tree.parent, tree.size, own_sizes)), strict=True
    ):
        lefts.append(free[parent])
        free.append(free[parent] + own / 2)
        free[parent] += size
    return np.array(lefts)


def _forks(tree: Hierarchy, lefts: Array) -> Array:
    """The drawn clusters that have a drawn sibling to their left."""
    drawn = np.flatnonzero(tree.size >= LEAST_DRAWN * tree.size[0])[1:]
    drawn = drawn[np.lexsort((lefts[drawn], tree.parent[drawn]))]
    return drawn[1:][np.diff(tree.parent[drawn]) == 0]


def _silhouette(
    stored: h5py.Group, tree: Hierarchy, own_sizes: Array, lefts: Array
) -> tuple[Array, Array]:
    """The tree's lower edge, from left to right, as a sample of the points shows it."""
    step = int(tree.size[0]) // DRAWN_POINTS + 1
    clusters, levels = stored["last_cluster"][::step], stored["last_level"][::step]
    order = np.lexsort((-levels, clusters))[np.count_nonzero(clusters < 0) :]
    clusters, levels = clusters[order], levels[order]
    firsts, counts = np.searchsorted(clusters, clusters), np.bincount(clusters)[clusters]
    insets = (np.arange(len(clusters)) - firsts + 0.5) / counts * own_sizes[clusters] / 2
    # Each point stands on both sides of its cluster, and each cluster's edges go up to its birth.
    drawn = np.flatnonzero(tree.size >= LEAST_DRAWN * tree.size[0])
    clusters, insets = np.append(clusters, drawn), np.append(insets, np.zeros(len(drawn)))
    births = np.minimum(tree.birth[drawn], levels.max(initial=tree.end[0]))
    places = np.append(lefts[clusters] + insets, lefts[clusters] + tree.size[clusters] - insets)
    order = np.argsort(places)
    return _thinned(places[order], np.tile(np.append(levels, births), 2)[order], tree.size[0])


def _thinned(places: Array, levels: Array, total: int) -> tuple[Array, Array]:
    """Only each strip's lowest and highest point. The renderer keeps every pixel of every edge."""
    strips = (places * STRIPS // total).astype(np.int64)
    order = np.lexsort((levels, strips))
    firsts = np.flatnonzero(np.diff(strips, prepend=-1))
    kept = np.union1d(order[firsts], order[firsts - 1])  # before the first comes the very last
    return places[kept], levels[kept]


def _add_outliers(page: Page, file: h5py.File) -> None:
    page.heading("Outlier scores")
    page.paragraph(
        "A score near 1 means that the point is far sparser than the densest part of its cluster."
    )
    scores, edges = file["outlier_scores"], np.linspace(0, 1, SCORE_BINS + 1)
    counts = tally(scores, edges)
    with page.plot("A histogram of the outlier scores, on a log axis") as axes:
        axes.bar(edges[:-1], counts, 1 / SCORE_BINS, align="edge", edgecolor="white")
        axes.set(xlabel="outlier score", ylabel="points", ylim=(0.6, 2.1 * max(counts)))
        make_logarithmic(axes, "y")
    rows = highest_rows(MOST_OUTLIERS, scores)
    columns = rows, rows_of(scores, rows), rows_of(file["labels"], rows)
    highest = [row for row in zip(*(c.tolist() for c in columns), strict=True) if row[1] >= 0]
    page.table(["row", "outlier score", "label"], highest, sum(counts), "highest")
