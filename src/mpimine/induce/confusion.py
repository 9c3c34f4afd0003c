"""The confusion table of `apply`: the rows, counted by their known and predicted decisions."""

from collections.abc import Sequence

import numpy as np

from mpimine._data.tables.codebook import MISSING_NAME
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array

COUNTED_PAIR_BYTES = 48  # while the rows pass
SORTED_PAIR_BYTES = 110  # while the ranks join their counts
PAIR_BYTES = 140  # in the table, in its JSON, and as a report reads that
NAME_COPIES = 4  # of a pair's predicted decision, as the JSON is written
KNOWN_BYTES = 400  # for each known decision, beside its name
HINT = "--ignore the decision, to classify without a score"


class Confusion:
    """Counts pairs as numbers, known x decisions + predicted, and names them only at the end."""

    def __init__(self, team: Team, decisions: Sequence[str]) -> None:
        self._team, self._decisions = team, decisions
        self._known: dict[str, int] = {}  # this rank's number for each
        self._pairs = DistinctRows(np.int64)
        self._counts = np.zeros(0, np.int64)

    def add(self, names: Sequence[str], known: Array, predicted: Array) -> None:
        """Count rows. `known` indexes the `names`, and `predicted` the model's decisions."""
        present, known = np.unique(known, return_inverse=True)
        numbers = np.array([self._number(names[at]) for at in present.tolist()], np.int64)[known]
        slots = self._pairs.add((numbers * len(self._decisions) + predicted)[numbers >= 0])
        if len(self._pairs) > len(self._counts):
            self._counts = np.append(self._counts, np.zeros(len(self._pairs), np.int64))
        np.add.at(self._counts, slots, 1)
        if not self._team.workspace.allows(self._bytes(len(self._pairs), COUNTED_PAIR_BYTES)):
            self._require_to_fit(len(self._pairs), "the first")

    def table(self) -> dict[str, dict[str, int]]:
        """All ranks' counts by the known decision and then by the predicted, sorted. Collective."""
        everyones: dict[str, int] = fold(self._team, self._known, dict.__or__)
        names, decisions = sorted(everyones), self._decisions
        own_pairs = self._team.allgather(len(self._pairs))
        if not self._team.workspace.allows(max(own_pairs) * SORTED_PAIR_BYTES):
            self._require_to_fit(min(sum(own_pairs), len(names) * len(decisions)), "up to")
        number_of = {name: number for number, name in enumerate(names)}
        numbers = np.array([number_of[name] for name in self._known], np.int64)
        order = sorted(range(len(decisions)), key=decisions.__getitem__)
        known, predicted = np.divmod(self._pairs.rows(), len(decisions))
        own = numbers[known] * len(decisions) + np.argsort(order)[predicted]
        self._pairs, self._known = DistinctRows(np.int64), number_of
        del known, predicted
        pairs, counts = fold(self._team, _summed((own, self._counts[: len(own)])), _summed)
        self._require_to_fit(len(pairs), "its")
        bounds = np.searchsorted(pairs, np.arange(len(names) + 1) * len(decisions)).tolist()
        ordered = np.array(decisions, object)[order]
        return {
            name: dict(
                zip(
                    ordered[pairs[start:stop] % len(order)],
                    counts[start:stop].tolist(),
                    strict=True,
                )
            )
            for name, start, stop in zip(names, bounds, bounds[1:], strict=False)
        }

    def _number(self, name: str) -> int:
        return -1 if name == MISSING_NAME else self._known.setdefault(name, len(self._known))

    def _bytes(self, pairs: int, pair_bytes: float) -> float:
        return pairs * pair_bytes + len(self._known) * KNOWN_BYTES

    def _require_to_fit(self, pairs: int, which: str) -> None:
        name_bytes = sum(map(len, self._decisions)) / max(len(self._decisions), 1)
        needed = self._bytes(pairs, PAIR_BYTES + NAME_COPIES * name_bytes)
        what = f"the confusion table, with {which} {pairs:,} pairs of decisions,"
        self._team.workspace.require(needed, what, HINT)


def _summed(*parts: tuple[Array, Array]) -> tuple[Array, Array]:
    """The distinct pairs, ascending, each with the sum of its counts."""
    pairs, counts = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(pairs)
    pairs = pairs[order]
    firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
    return pairs[firsts], np.add.reduceat(counts[order], firsts)
