"""Compare the table with and without each attribute, by one criterion."""

from fractions import Fraction
from math import floor
from typing import Any

import numpy as np

from mpimine._data.tables.coded import CodedTable
from mpimine._data.tables.impurity import Classes, Impurity, in_bits, measure
from mpimine._data.tables.packed import KeyLayout, PackedBlocks, PackedRows
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._mpi.dictionary import owned_numbers
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys, Vocabulary, bytes_of
from mpimine._utils.ambiguity import reading
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.records import record
from mpimine.core.algorithm.halving import Losses, find_losses
from mpimine.core.algorithm.ranking import by_gain_ratio, class_sizes
from mpimine.core.algorithm.reduct import ReductSearch
from mpimine.core.algorithm.regions import Approximations

FEWEST_RANKED_ROWS = 50  # in a smaller table, the ranking would be chance too
ROWS_A_CLASS = 4


def with_distributions_as_decision(team: Team, packed: PackedBlocks) -> PackedBlocks:
    """One packed row for each class, whose decision codes the class's distribution. Collective.

    This gives an exact test for entropy, whose sums are rounded. Merging classes loses no
    information just when they have the same distribution of decisions. The new table is consistent,
    and a set of attributes keeps all the information just when it tells every pair of that table
    apart (Slezak's membership reducts).
    """
    layout = packed.layout
    wider = KeyLayout(
        starts=np.append(layout.starts[:-1], 64 * layout.key_words),
        bits=np.append(layout.bits[:-1], (team.sum(len(packed)) * team.size).bit_length()),
        least=layout.least,
    )
    decided, owned = PackedBlocks(team.workspace, wider), Vocabulary()
    for light in ClassShuffle(team, packed, layout.attribute_mask):
        keys, objects, shares = _class_distributions(light.combined(layout.attribute_mask))
        owners, numbers, _ = owned_numbers(team, shares, owned)
        block = PackedRows.blank(len(keys), wider)
        block.keys[:] = np.column_stack([keys, numbers.astype(np.uint64) * team.size + owners])
        block.weights[:] = objects
        decided.append(block)
    return decided


def _class_distributions(packed: PackedRows) -> tuple[Array, Array, Keys]:
    """Each class's key, its objects, and its decisions with their counts in lowest terms."""
    classes, keys = packed.classes()
    order = np.lexsort([packed.decisions, classes])
    packed, classes = packed.take(order), classes[order]
    bounds = offsets_of(np.bincount(classes))
    divisors = np.gcd.reduceat(packed.weights, bounds[:-1])
    shares = np.column_stack([packed.decisions.view(np.int64), packed.weights // divisors[classes]])
    objects = np.add.reduceat(packed.weights, bounds[:-1])
    return keys, objects, Keys(bytes_of(shares), bounds * 2 * shares.itemsize)


@record
class ExactCriterion:
    """A test in integers: attributes lose nothing if their loss on these rows is `least`."""

    packed: PackedBlocks
    criterion: str
    least: int
    core: list[int]


class Comparison:
    """What the attributes tell about the decision. Making one is collective."""

    def __init__(self, table: CodedTable, criterion: str) -> None:
        team, packed = table.team, table.packed
        self.table, self.criterion = table, criterion
        by_decision = packed.by_decision
        self.objects = team.sum(by_decision.weights.sum())
        self.unsplit = measure(team, PackedBlocks(team.workspace, packed.layout, by_decision), [])
        attributes = np.arange(packed.layout.decision)
        self.alone = Classes.of(team, packed, []).impurity_with_each(attributes)

        approximations = Approximations(table, by_decision)
        self.losses = find_losses(team, packed, criterion, approximations.add_boundary)
        self.approximations = approximations.by_name()
        self.exact = self._exact_test()

    def _exact_test(self) -> ExactCriterion:
        packed, criterion, losses = self.table.packed, self.criterion, self.losses
        if criterion == "entropy":
            criterion = "discernibility"
            if losses.whole.conflicts:
                packed = with_distributions_as_decision(self.table.team, packed)
                losses = find_losses(self.table.team, packed, criterion)
        return ExactCriterion(
            packed, criterion, losses.whole.loss(criterion), _needed(losses, criterion, 0)
        )

    def gain(self, impurity: Impurity, criterion: str) -> Any:
        """A criterion's measure of the attributes that leave this impurity; a list for several."""
        gain = self._most(criterion) - impurity.loss(criterion)
        if criterion == "entropy":
            return in_bits(gain, self.objects).tolist()
        return gain if isinstance(gain, int) else gain.tolist()

    def _most(self, criterion: str) -> int:
        return self.objects if criterion == "positive-region" else self.unsplit.loss(criterion)

    def gains_without(self, criterion: str) -> list[Any]:
        """For each attribute, the measure of all the others."""
        added = self.losses.added
        entropy = np.zeros_like(added.entropy)  # outside the core, any is due to rounding
        entropy[self.exact.core] = added.entropy[self.exact.core]
        return self.gain(self.losses.whole.plus(added._replace(entropy=entropy)), criterion)

    def reduct(self, tolerance: Fraction, prefer: str | None) -> list[int]:
        """One reduct, in the order of its growth, from the most significant. Collective."""
        team, criterion, exact = self.table.team, self.criterion, self.exact
        least = self.losses.whole.loss(criterion)
        spare = floor((self._most(criterion) - least) * tolerance)
        # Where the attributes tell nothing, their bits of information are only rounding.
        is_rounding = criterion == "entropy" and spare > 0 and self._tells_nothing()
        if spare > 0 and not is_rounding:
            needed = _needed(self.losses, criterion, spare)
            search = ReductSearch(team, self.table.packed, criterion, least + spare, needed)
        else:
            search = ReductSearch(
                team, exact.packed, exact.criterion, exact.least, list(exact.core)
            )
        search.needed.sort(key=lambda attribute: -self.losses.added.loss(criterion)[attribute])
        guides = ["entropy"] if criterion == "entropy" else [criterion, "entropy"]
        avoided = self.table.legend.uninformative
        if prefer != "informative":
            short = search.shortest(guides, avoided)
            if prefer == "short" or short == search.needed or not self._only_separates(short):
                return short
        information = np.array(self.gain(self.alone, "entropy"))
        ranked = by_gain_ratio(team, self.table.packed, information).tolist()
        reduct = search.informative(sorted(ranked, key=set(avoided).__contains__))
        if prefer is None and set(reduct) != set(short):
            team.note(
                "the reduct was taken from the most informative attributes, since the one that "
                f"a search for few gave, of {len(short)}, does little but tell the rows apart",
                reading("for that one", prefer="short"),
            )
        return reduct

    def _only_separates(self, reduct: list[int]) -> bool:
        """Whether the reduct's classes hold so few distinct rows that chance can make them pure."""
        team, packed = self.table.team, self.table.packed
        distinct_rows = class_sizes(team, packed, range(packed.layout.decision)).total()
        if distinct_rows < FEWEST_RANKED_ROWS:
            return False
        return distinct_rows < ROWS_A_CLASS * class_sizes(team, packed, reduct).total()

    def _tells_nothing(self) -> bool:
        return measure(self.table.team, self.exact.packed, []).conflicts == 0

    def witness_values(self) -> dict[int, dict[str, list[str]]]:
        """For each core attribute, its `values` and the `decisions` in its witness. Collective."""
        table, decision = self.table, self.table.packed.layout.decision
        pairs = {
            attribute: self.losses.witnesses[attribute].tolist() for attribute in self.exact.core
        }
        packed = table.packed_rows_at({row for pair in pairs.values() for row in pair})
        place_of = {row: place for place, row in enumerate(packed.first_rows.tolist())}
        places = {a: [place_of[row] for row in pair] for a, pair in pairs.items()}
        codes = {a: packed.codes(a)[places[a]] for a in pairs} | {decision: packed.decisions}
        spelled = table.spell(codes)
        return {
            attribute: {
                "values": [spelled[attribute][code] for code in codes[attribute].tolist()],
                "decisions": [spelled[decision][code] for code in codes[decision][two].tolist()],
            }
            for attribute, two in places.items()
        }


def _needed(losses: Losses, criterion: str, spare: int) -> list[int]:
    """The attributes without which more than `spare` is lost."""
    return np.flatnonzero(losses.added.loss(criterion) > spare).tolist()
