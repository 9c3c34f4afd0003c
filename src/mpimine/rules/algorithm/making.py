"""Make the rules of each itemset, level by level.

Moving an item from the antecedent to the consequent can only lower the confidence. So each level
grows only the consequents that passed. A level is tested for many itemsets at once, which lets its
antecedents be looked up together, on other ranks where need be.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from mpimine._mpi.slabs import GOLDEN_RATIO
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.rules.algorithm.directory import Directory, Found
from mpimine.rules.algorithm.filters import Filters
from mpimine.rules.algorithm.harvest import Harvest
from mpimine.rules.algorithm.measures import Counts
from mpimine.rules.algorithm.sets import NO_SUBSETS, Sets, Subsets
from mpimine.rules.algorithm.sides import Sides
from mpimine.rules.kernels._sets import grow_subsets, sizes_of
from mpimine.rules.options import RuleOptions


def make_rules(team: Team, directory: Directory, options: RuleOptions, sides: Sides) -> Harvest:
    """The rules of the itemsets that this rank is dealt. Collective."""
    harvest = Harvest(team.workspace, is_sorted=options.order is not None, top=options.top_rules)
    if not sides.obstacle:
        RuleMaker(team, directory, Filters(options, sides, directory.transactions), harvest).make()
    return harvest


@record(frozen=True)
class Hand:
    """The itemsets that a rank was dealt in one pass."""

    sets: Sets
    rows: Array
    counts: Array
    wholes: Array  # each as a subset of itself
    fixed: Array  # the subset of each that must stand on the right


class RuleMaker:
    """Fills a harvest with the rules that pass the filters."""

    prunes = True  # only a benchmark turns this off

    def __init__(
        self, team: Team, directory: Directory, filters: Filters, harvest: Harvest
    ) -> None:
        self._team = team
        self._directory = directory
        self._filters = filters
        self._harvest = harvest
        self._reported = 0
        self.tested = 0

    def make(self) -> None:
        """Make the rules of all itemsets, each on one rank. Collective."""
        for rows in _deal(self._team, self._directory.run_starts):
            self._make_rules_of(rows, *self._directory.fetch(rows))
            while self._meet(is_working=False):
                self._directory.find(NO_SUBSETS)

    def _find(self, subsets: Subsets) -> Found:
        """A rank that needs the others waits until each has a question too, or is done."""
        is_due = len(self._harvest) - self._reported > tuning.rule_report_every
        if not (is_due or self._directory.needs_others(subsets)):
            return self._directory.find_here(subsets)
        self._meet(is_working=True)
        return self._directory.find(subsets)

    def _meet(self, is_working: bool) -> bool:
        """Check the number of rules so far, and tell whether any rank is still at work."""
        self._reported = len(self._harvest)
        total, working = self._team.allreduce(np.array([self._reported, is_working], np.int64))
        self._filters.check_total(int(total))
        return bool(working)

    def _make_rules_of(self, rows: Array, sets: Sets, counts: Array) -> None:
        filters = self._filters
        hand = Hand(sets, rows, counts, sets.wholes(), sets.marked(filters.sides.on_right))
        numbers = np.flatnonzero(filters.may_give_rules(sets)).astype(np.uint32)
        nothing = np.zeros_like(numbers)
        test = partial(self._test_consequents, hand)
        if filters.sides.on_right.any():  # those items alone are the first consequent
            grows = test(numbers, nothing)
            numbers, nothing = numbers[grows], nothing[grows]
        _grow_while(test, numbers, nothing, sets.marked(filters.sides.may_move_right))

    def _test_consequents(self, hand: Hand, numbers: Array, moved: Array) -> Array:
        """Test the rules that have the subsets `moved` on the right. Returns which to grow."""
        right = moved | hand.fixed.take(numbers)
        left = right ^ hand.wholes.take(numbers)
        both = hand.counts.take(numbers)
        antecedents = self._find(Subsets(hand.sets, numbers, left))
        is_confident = self._filters.is_confident(both, antecedents.counts)
        self.tested += len(numbers)

        passed = np.flatnonzero(is_confident)
        consequents = self._find(Subsets(hand.sets, numbers[passed], right[passed]))
        counts = Counts(
            both[passed], antecedents.counts[passed], consequents.counts, self._filters.transactions
        )
        rules = {
            "itemset": hand.rows.take(numbers[passed]),
            "right": right[passed],
            "antecedent_row": antecedents.rows[passed],
            "consequent_row": consequents.rows,
            "antecedent_count": counts.antecedent_count,
            "consequent_count": counts.consequent_count,
        }
        self._offer(hand, numbers[passed], rules, counts)

        can_grow = (sizes_of(left) > 1) & (sizes_of(right) < self._filters.longest_consequent)
        return is_confident & can_grow if self.prunes else can_grow

    def _offer(self, hand: Hand, numbers: Array, rules: dict[str, Array], counts: Counts) -> None:
        """Keep those of some confident rules that pass the other filters, the dearest last."""
        keep = self._filters.counts_pass(counts)
        if self._filters.sort:
            rules["key"] = counts.sort_key(self._filters.sort)
            keep &= rules["key"] <= self._harvest.bar
        if self._filters.compares_antecedents:
            kept = np.flatnonzero(keep)
            keep[kept] = self._beat_smaller(
                hand, numbers[kept], rules["right"][kept], counts.take(kept)
            )
        if not keep.all():
            rules = {name: column[keep] for name, column in rules.items()}
        self._harvest.add(rules)

    def _beat_smaller(self, hand: Hand, numbers: Array, right: Array, counts: Counts) -> Array:
        """Which rules are confident enough beside every rule with part of their antecedent."""
        left = right ^ hand.wholes.take(numbers)
        stands = np.ones(len(numbers), bool)

        def test(rules: Array, dropped: Array) -> Array:
            smaller = left[rules] ^ dropped
            given = self._find(Subsets(hand.sets, numbers[rules], smaller))
            both = self._find(Subsets(hand.sets, numbers[rules], smaller | right[rules]))
            beats = self._filters.beats(counts.take(rules), both.counts, given.counts)
            stands[rules[~beats]] = False
            return stands[rules] & (sizes_of(smaller) > 1)

        rules = np.flatnonzero(sizes_of(left) > 1).astype(np.uint32)
        # One try settles most rules that fall, so that they needn't go through the whole level.
        first_item = left[rules] & np.negative(left[rules])  # the lowest bit
        test(rules, first_item)
        rules = rules[stands[rules]]
        _grow_while(test, rules, np.zeros_like(rules), left)
        return stands


def _grow_while(
    test: Callable[[Array, Array], Array], sets: Array, subsets: Array, free: Array
) -> None:
    """Grow subsets by one of their set's `free` positions at a time, while `test` says so.

    `sets` rises. Each set's subsets are tested in order of their size, then of their positions.
    """
    parts = -(-len(sets) // tuning.rule_grown_at_once)
    heads = sets[np.arange(parts) * len(sets) // max(parts, 1)]
    cuts = sorted({*np.searchsorted(sets, heads).tolist()})  # never within one set's level
    for start, stop in pairwise([*cuts, len(sets)]):
        grown_sets, grown = grow_subsets(sets[start:stop], subsets[start:stop], free)
        batches = spans(0, max(len(grown), 1), tuning.rule_tested_at_once)
        passes = np.concatenate([test(grown_sets[some], grown[some]) for some in batches])
        _grow_while(test, grown_sets[passes], grown[passes], free)


def _deal(team: Team, run_starts: Array) -> Iterator[Array]:
    """The rows of this rank's itemsets, pass by pass.

    An itemset may give two rules or a million, and its neighbours are much like it. So they are
    dealt one by one, like cards, and each pass deals from every rank's run.
    """
    for dealt in range(0, int(np.diff(run_starts).max()), tuning.rule_dealt_at_once):
        starts = np.minimum(run_starts[:-1] + dealt, run_starts[1:])
        stops = np.minimum(starts + tuning.rule_dealt_at_once, run_starts[1:])
        bounds = offsets_of(stops - starts)  # of each run's part of this pass's pack
        rounds = np.arange(0, bounds[-1], team.size)
        # Each round starts at another rank, or a pattern in the rows could favour one.
        first_ranks = (np.arange(len(rounds)) * GOLDEN_RATIO % 1 * team.size).astype(np.int64)
        cards = rounds + (team.rank + first_ranks) % team.size
        cards = cards[cards < bounds[-1]]
        runs = np.searchsorted(bounds, cards, side="right") - 1
        yield (starts[runs] + cards - bounds[runs]).astype(np.uint32)
