"""Take a value of each point to the rank that owns the point's region, and answers back again.

A rank has a region for each pass. Its *ids* count the arrived points by pass, then by the rank that
sent them, and then in their order there. The values travel in one of two ways:

- Pass by pass, where every rank has about as many points for each pass. The values then arrive in
  their places.
- All at once, where the input is in spatial order, as a snapshot's is. A rank's points then lie in
  the regions of a few passes, and each pass would wait for its few senders. The values arrive by
  sender, and are copied to their places.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from mpimine._mpi.shuffle import Route, Traffic, carry_all
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._regions import (
    group_indices,
    group_rows,
    rows_grouped_at,
    ungroup_rows,
)
from mpimine._utils.arrays import Array, DType, offsets_of
from mpimine._utils.tuning import tuning


class RegionShuffle:
    """All is collective.

    `regions` has the region of each of this rank's points, and `counts` its points in each region.
    `regions_by_pass` (passes, ranks) has the region that each rank takes in each pass.
    """

    def __init__(self, team: Team, regions: Array, counts: Array, regions_by_pass: Array) -> None:
        self._team, self._regions, outgoing = team, regions, counts[regions_by_pass]
        self._regions_by_pass = regions_by_pass
        self._traffics = Traffic.of_each(team, outgoing)
        incoming = np.array([traffic.incoming for traffic in self._traffics])
        self._first_ids = offsets_of(incoming.ravel())  # of each pass and sender
        self.sizes: list[int] = incoming.sum(axis=1).tolist()  # of this rank's regions
        # For values that travel all at once: where each run of them arrives, and its ids.
        self._runs: list[tuple[slice, slice]] | None = None
        order, sent = regions_by_pass, outgoing.sum(axis=1)
        pass_by_pass = team.stacked(sent)  # (ranks, passes)
        at_once = pass_by_pass.sum(axis=1).max()
        if pass_by_pass.max(axis=0).sum() > tuning.point_most_pass_skew * at_once:
            order, self._runs = regions_by_pass.T, _runs(incoming)
            self._traffics = [replace(Traffic.of(team, outgoing.sum(axis=0)), is_unbuffered=True)]
        self._sent = offsets_of(sent)
        self._starts = np.empty_like(counts)  # of each region, among the values that leave
        self._starts[order.ravel()] = offsets_of(counts[order.ravel()])[:-1]

    def send(self, values: Array, dtype: DType) -> Array:
        """From a value for each point, a new array of `dtype` with one for each id."""
        return self._send(partial(group_rows, values, self._regions, self._starts), values, dtype)

    def send_indices(self, first: int, dtype: DType) -> Array:
        """As `send`, for the numbers that count the points from `first` on."""
        group = partial(group_indices, first, self._regions, self._starts)
        return self._send(group, np.empty(0, dtype), dtype)

    def fetch_indices(self, first: int, ids: Array) -> Array:
        """As `send_indices(first, np.int64)[ids]`, but quicker for a few ids, which all differ."""
        team = self._team
        runs = np.searchsorted(self._first_ids, ids, side="right") - 1
        passes, senders = np.divmod(runs, team.size)
        route = Route(team, senders)
        regions, within = route.send_all(
            self._regions_by_pass[passes, team.rank], ids - self._first_ids[runs]
        )
        places = self._starts[regions] + within
        order, rows = np.argsort(places), np.empty_like(places)
        rows[order] = rows_grouped_at(places[order], self._regions, self._starts)
        return route.reply(first + rows)

    def _send(self, group: Callable[[Array], object], like: Array, dtype: DType) -> Array:
        """Send the values, of the type of `like`, that `group` sorts by region into an array.

        New memory costs as much as a copy does. So the values wait at the end of one buffer, and
        those that arrive fill it from the start, over those that have left.
        """
        shape, sent, arrived = like.shape[1:], self._sent, offsets_of(self.sizes)
        sent_bytes = sent * like.itemsize * prod(shape)
        arrived_bytes = arrived * dtype.itemsize * prod(shape)
        if self._runs is None:
            lead = (arrived_bytes[1:] - sent_bytes[:-1]).max()
        else:
            lead = max(arrived_bytes[-1] - sent_bytes[-1], 0)
        lead += 64  # Open MPI takes two buffers at one address, even if one is empty, as in place
        memory = np.empty(lead + sent_bytes[-1], np.uint8)
        leaving: Array = np.ndarray((sent[-1], *shape), like.dtype, memory, lead)
        group(leaving)
        self._carry(leaving, np.ndarray((arrived[-1], *shape), dtype, memory))
        del leaving
        memory.resize(arrived_bytes[-1], refcheck=False)  # no view of it is left
        return np.ndarray((arrived[-1], *shape), dtype, memory)

    def _carry(self, leaving: Array, by_id: Array) -> None:
        if self._runs is not None:
            arrived = self._traffics[0].carry(leaving)
            for run, ids in self._runs:
                by_id[ids] = arrived[run]
            return
        is_widened = by_id.dtype != leaving.dtype
        narrow = np.empty((max(self.sizes) * is_widened, *leaving.shape[1:]), leaving.dtype)
        passes = self._traffics, np.split(leaving, self._sent[1:-1]), self.by_region(by_id)
        for traffic, source, target in zip(*passes, strict=True):
            if is_widened:
                target[:] = traffic.carry(source, out=narrow[: len(target)])
            else:
                traffic.carry(source, out=target)

    def by_region(self, by_id: Array) -> list[Array]:
        """A view of the values of each of this rank's regions. Not collective."""
        return np.split(by_id, np.cumsum(self.sizes)[:-1])

    def reply(self, answers: Array) -> Array:
        """From an answer for each id, one for each of this rank's points."""
        backwards = [traffic.reversed() for traffic in self._traffics]
        returned = np.empty((len(self._regions), *answers.shape[1:]), answers.dtype)
        if self._runs is None:
            carry_all(backwards, self.by_region(answers), outs=np.split(returned, self._sent[1:-1]))
        else:
            by_sender = np.concatenate([answers[:0], *(answers[ids] for _, ids in self._runs)])
            backwards[0].carry(by_sender, out=returned)
        return ungroup_rows(returned, self._regions, self._starts)


def _runs(incoming: Array) -> list[tuple[slice, slice]]:
    """From the counts (passes, senders): each one's slice in the order of senders, and of ids."""
    counts = incoming.T.ravel()
    first_ids = offsets_of(incoming.ravel())[:-1].reshape(incoming.shape).T.ravel()
    found = np.column_stack([offsets_of(counts)[:-1], first_ids, counts])[counts > 0].tolist()
    return [(slice(at, at + count), slice(first, first + count)) for at, first, count in found]
