"""Settle all that can be settled within a tile, so that its points need be in memory only once.

A part's points that are core by their neighbours there are joined into *fragments*. Only its *seam*
can still change: the points within reach of another part, and the neighbours of those of them that
aren't core yet. The seam goes on as a site, in scratch. Every point also gets a *draft*: a verdict
that has a fragment in place of a label. A border point of several fragments has one for each.
"""

import numpy as np

from mpimine._memory.scratch import ScratchFile, SpilledObject
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._tree import Tree
from mpimine._utils.arrays import INDEX_ROWS, Array, joined, spans
from mpimine.dbscan.algorithm.marked import Marked
from mpimine.dbscan.algorithm.sites import Fill, Site
from mpimine.dbscan.kernels._join import join_cores, plant_forest
from mpimine.dbscan.kernels._part import UNMARKED, Part
from mpimine.dbscan.kernels._search import (
    NOISE_VERDICT,
    claim_points,
    find_lacking,
    lower_verdicts,
    relabelled,
)

MOST_SEAM_SHARE = 0.5  # of a part's points; with more, the whole part serves as its seam


class Seam(Site):
    """The seam of a part, for one ball. It starts with the part's fragments as its clusters."""

    def __init__(self, file: ScratchFile, whole: Marked, near_boxes: Array, serials: Array) -> None:
        """`serials` go by id, and the seam's points keep their ids."""
        part, marks = whole.part, whole.marks
        tree, weights = part.tree, None if part.weights is None else np.asarray(part.weights)
        if (positions := _find_seam(whole, near_boxes)) is not None:
            tree = Tree(tree.points_at(positions), positions.view(np.uint32), part.ball.grain)
            marks, weights = marks[tree.ids], None if weights is None else weights[tree.ids]
            tree.ids[:] = part.tree.ids[tree.ids]
        ids = np.sort(tree.ids)
        self._file = file
        self._points, self._serials = (
            SpilledObject(file, (tree, weights)),
            SpilledObject(file, (ids, serials[ids])),
        )
        self._marks = SpilledObject(file, marks)
        self._clusters = self._fragments = SpilledObject(file, whole.clusters)
        self._is_joined = self._is_labelled = False

    def start(self, ball: Ball, threshold: int) -> Marked:
        self._ball, self._threshold = ball, threshold
        return self.load()

    def load(self) -> Marked:
        tree, weights = self._points.load()
        part = Part(tree, self._ball, weights, self._threshold)
        marked = Marked(part, self._marks.load(), self._clusters.load())
        if self._is_labelled:
            marked.relabel(marked.clusters)
        elif self._is_joined:
            part.mark(marked.marks)
        return marked

    def keep_lacking(self, lacking: Array) -> None:
        self._lacking = SpilledObject(self._file, lacking)

    def take_lacking(self) -> Array:
        return self._lacking.load()

    def keep_joined(self, marked: Marked, lowest_ids: Array) -> None:
        ids, serials = self._serials.load()
        founders = serials[np.searchsorted(ids, lowest_ids)].astype(np.int64)
        fragments, fragment_at = self._fragments.load(), self._marks.load()
        were_core = fragment_at != UNMARKED
        fragment_at, cluster_at = fragment_at[were_core], marked.marks[were_core]
        np.minimum.at(founders, cluster_at, fragments[fragment_at])
        fragments[fragment_at] = founders[cluster_at]
        self._marks, self._is_joined = SpilledObject(self._file, marked.marks), True
        self._clusters, self._fragments = (
            SpilledObject(self._file, founders),
            SpilledObject(self._file, fragments),
        )
        self._cluster_count = len(founders)

    def founders(self) -> Array:
        return np.append(self._clusters.load(), self._fragments.load())

    def keep_labels(self, labels: Array) -> None:
        self._clusters = SpilledObject(self._file, labels[: self._cluster_count])
        self._fragments = SpilledObject(self._file, labels[self._cluster_count :])
        self._is_labelled = True

    def fragments_labels(self) -> Array:
        """Once the labels are kept."""
        return self._fragments.load()


def _find_seam(whole: Marked, near_boxes: Array) -> Array | None:
    """Its positions, of which there is at least one; or None if it is most of the part."""
    part, most = whole.part, MOST_SEAM_SHARE * len(whole.part)
    is_seam = np.zeros(len(part), bool)
    is_seam[0] = True
    part.note_reaching(near_boxes, is_seam.view(np.uint8))
    if np.count_nonzero(is_seam) > most:
        return None
    undecided = np.flatnonzero(is_seam & (whole.marks == UNMARKED)).astype(np.int32)
    for span in spans(0, len(undecided), INDEX_ROWS):
        points = part.tree.points_at(undecided[span])
        part.note_reaching(np.hstack([points, points]), is_seam.view(np.uint8))
    return None if np.count_nonzero(is_seam) > most else np.flatnonzero(is_seam).astype(np.int32)


class Settled:
    """What is left of a tile, for one ball: its parts' seams, and its points' drafts.

    `parts` start with the clusters of a smaller ball, if any, and end with their fragments.
    `boxes` are those of the parts, and then of all other tiles. `serials` go by id.
    """

    def __init__(
        self, file: ScratchFile, parts: list[Marked], boxes: Array, serials: Array
    ) -> None:
        drafts, further, fragments = np.empty(len(serials), np.int32), [], 0
        self.seams = []
        for index, marked in enumerate(parts):
            _find_fragments(marked, serials)
            further.append(claim_points(marked.part, fragments, drafts))
            fragments += len(marked.clusters)
            near = marked.part.boxes_in_reach(boxes)
            self.seams.append(Seam(file, marked, boxes[near[near != index]], serials))
        narrowest = np.min_scalar_type(-2 * fragments - 2)
        self._drafts = SpilledObject(file, (drafts.astype(narrowest), joined(further, np.int32, 2)))

    def verdicts(self, fill: Fill, dtype: type) -> Array:
        """By id, once the seams have their labels."""
        drafts, further = self._drafts.load()
        verdicts: Array = np.full(len(drafts), NOISE_VERDICT, dtype)
        for seam in self.seams:
            fill(seam, verdicts)
        labels = joined([seam.fragments_labels() for seam in self.seams], dtype)
        everyone = np.arange(len(drafts), dtype=np.uint32)
        for ids, offers in ((everyone, drafts), further.T):
            final = relabelled(offers.astype(np.int32), labels)
            lower_verdicts(verdicts, np.ascontiguousarray(ids, np.uint32), final)
        return verdicts


def _find_fragments(marked: Marked, serials: Array) -> None:
    part, marks, earlier = marked.part, marked.marks, len(marked.clusters)
    lacking = np.zeros(len(part), np.int64)
    find_lacking(part, part, lacking, marks if earlier else None)
    plant_forest(marks, lacking, earlier)
    del lacking
    marked.clusters = serials[join_cores(part, marks)].astype(np.int64)
    part.mark(marks)
