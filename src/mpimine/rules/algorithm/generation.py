"""Make the rules of each itemset, level by level.

Moving an item from the antecedent to the consequent can only lower the confidence. So each level
grows only the consequents that passed. A level is tested for many itemsets at once, which lets its
antecedents be looked up together, on other ranks where need be.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi.slabs import GOLDEN_RATIO
from mpimine._mpi.sort import COPIES, SampleSort, stable_order
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.itemsets.options import SALES_ORDERS
from mpimine.rules.algorithm.filters import ItemConstraints, RuleFilters
from mpimine.rules.algorithm.itemset_index import ItemsetIndex, RowsAndCounts
from mpimine.rules.algorithm.sets import NO_SUBSETS, Sets, Subsets
from mpimine.rules.algorithm.table import COLUMNS, RuleBlock, SpilledRules, renumber
from mpimine.rules.kernels._sets import grow_subsets, sizes_of
from mpimine.rules.measures import RuleCounts
from mpimine.rules.options import RuleOptions

RULE = [(name, np.uint32) for name in COLUMNS]  # `itemset` is as yet a row among all itemsets
KEYED_RULE = [*RULE, ("key", np.float64)]


class RuleCollector:
    """This rank's rules so far: all of them, or with `top` at least the best so many.

    The rules of one itemset must come in their final order.
    """

    def __init__(self, workspace: Workspace, is_sorted: bool, top: int | None) -> None:
        self._dtype = np.dtype(KEYED_RULE if is_sorted else RULE)
        self._order_by = ["key", "itemset"] if is_sorted else ["itemset"]
        self._rules = SpillPartitions(workspace)
        self._top = top
        self.cutoff = np.inf  # a rule with a higher key can't be among the top
        # So many top rules that they don't fit are picked only once all are sorted.
        self._cut_at = np.inf
        if top and workspace.fits(2 * top * self._dtype.itemsize * COPIES, Share.STEP):
            self._cut_at = 2 * top + tuning.rule_spare_rules

    def __len__(self) -> int:
        return int(self._rules.rows[0])

    def add(self, rules: dict[str, Array]) -> None:
        """Append some rules, given as a column for each field of `RULE` or `KEYED_RULE`."""
        rows = np.empty(len(rules["itemset"]), self._dtype)
        for name, column in rules.items():
            rows[name] = column
        if len(rows):
            self._rules.append(rows)
        if len(self) > self._cut_at:
            self._cut()

    def _cut(self) -> None:
        (rows,) = self._rules.take(np.empty(0, self._dtype))
        best = rows.take(stable_order([rows[name] for name in self._order_by])[: self._top])
        self._rules.append(best)
        self.cutoff = best["key"][-1]

    def finish(self, team: Team, itemset_index: ItemsetIndex) -> SpilledRules:
        """This rank's share of all rules, in order. Collective. No rule can be added afterwards."""
        return SpilledRules(self._tables(team, itemset_index), team.workspace)

    def _tables(self, team: Team, itemset_index: ItemsetIndex) -> Iterator[RuleBlock]:
        sort = SampleSort(team, self._rules, self._dtype, self._order_by)
        del self._rules  # and its scratch file with it
        place = sort.first_place
        for piece in sort.pieces():
            kept = piece[: max(self._top - place, 0)] if self._top else piece
            place += len(piece)
            columns = {name: kept[name].copy() for name in COLUMNS}
            sales = itemset_index.sales
            columns |= sales.columns(columns["itemset"], columns["antecedent_row"])
            rows = renumber(columns["itemset"])
            itemsets, counts = itemset_index.fetch(rows)
            totals = itemset_index.transactions, sales.transactions_a
            yield RuleBlock(columns, itemsets, rows, counts, *totals)


def make_rules(
    team: Team, itemset_index: ItemsetIndex, options: RuleOptions, constraints: ItemConstraints
) -> RuleCollector:
    """The rules of the itemsets that are assigned to this rank. Collective."""
    collector = RuleCollector(
        team.workspace, is_sorted=options.order is not None, top=options.top_rules
    )
    if not constraints.why_no_rules:
        RuleGenerator(
            team,
            itemset_index,
            RuleFilters(options, constraints, itemset_index.transactions),
            collector,
        ).make()
    return collector


@record(frozen=True)
class ItemsetBatch:
    """The itemsets whose rules a rank makes in one round. Each array has an entry for each."""

    sets: Sets
    rows: Array
    counts: Array
    wholes: Array  # each as a subset of itself
    fixed: Array  # the subset of each that must stand on the right


@record(frozen=True)
class ComparedGroup:
    """One group of `--compare`. A rule is kept if it passes all the filters within either group."""

    filters: RuleFilters
    counts: Array  # of every itemset, by its row
    min_count: int

    def is_confident(self, rows: Array, antecedent_rows: Array) -> Array:
        """Which rules are frequent and confident in this group."""
        both = self.counts[rows]
        return (both >= self.min_count) & self.filters.is_confident(
            both, self.counts[antecedent_rows]
        )


class RuleGenerator:
    """Fills a `RuleCollector` with the rules that pass the filters."""

    prunes = True  # only a benchmark turns this off

    def __init__(
        self,
        team: Team,
        itemset_index: ItemsetIndex,
        filters: RuleFilters,
        collector: RuleCollector,
    ) -> None:
        self._team = team
        self._index = itemset_index
        self._filters = filters
        self._collector = collector
        self._groups = [
            ComparedGroup(filters.among(transactions), counts, min_count)
            for counts, transactions, min_count in itemset_index.sales.groups
        ]
        self._reported = 0
        self.tested = 0

    def make(self) -> None:
        """Make the rules of all itemsets, each on one rank. Collective."""
        for rows in _assigned_rows(self._team, self._index.slab_starts):
            self._make_rules_of(rows, *self._index.fetch(rows))
            while self._synchronize(is_working=False):
                self._index.find(NO_SUBSETS)

    def _find(self, subsets: Subsets) -> RowsAndCounts:
        """Look subsets up. To ask other ranks, wait until each has a question too, or is done."""
        is_due = len(self._collector) - self._reported > tuning.rule_report_every
        if not (is_due or self._index.needs_others(subsets)):
            return self._index.find_here(subsets)
        self._synchronize(is_working=True)
        return self._index.find(subsets)

    def _synchronize(self, is_working: bool) -> bool:
        """Check the number of rules so far, and tell whether any rank is still at work."""
        self._reported = len(self._collector)
        total, working = self._team.allreduce(np.array([self._reported, is_working], np.int64))
        self._filters.check_total(int(total))
        return bool(working)

    def _make_rules_of(self, rows: Array, sets: Sets, counts: Array) -> None:
        filters = self._filters
        batch = ItemsetBatch(
            sets, rows, counts, sets.wholes(), sets.marked(filters.constraints.on_right)
        )
        numbers = np.flatnonzero(filters.may_give_rules(sets)).astype(np.uint32)
        nothing = np.zeros_like(numbers)
        test = partial(self._test_consequents, batch)
        if filters.constraints.on_right.any():  # those items alone are the first consequent
            grows = test(numbers, nothing)
            numbers, nothing = numbers[grows], nothing[grows]
        _grow_while(test, numbers, nothing, sets.marked(filters.constraints.may_move_right))

    def _test_consequents(self, batch: ItemsetBatch, numbers: Array, moved: Array) -> Array:
        """Test the rules that have the subsets `moved` on the right. Returns which to grow."""
        right = moved | batch.fixed.take(numbers)
        left = right ^ batch.wholes.take(numbers)
        both = batch.counts.take(numbers)
        antecedents = self._find(Subsets(batch.sets, numbers, left))
        if self._groups:
            rows = batch.rows.take(numbers)
            in_a, in_b = (group.is_confident(rows, antecedents.rows) for group in self._groups)
            is_confident = in_a | in_b
        else:
            is_confident = self._filters.is_confident(both, antecedents.counts)
        self.tested += len(numbers)

        passed = np.flatnonzero(is_confident)
        consequents = self._find(Subsets(batch.sets, numbers[passed], right[passed]))
        counts = RuleCounts(
            both[passed], antecedents.counts[passed], consequents.counts, self._filters.transactions
        )
        rules = {
            "itemset": batch.rows.take(numbers[passed]),
            "right": right[passed],
            "antecedent_row": antecedents.rows[passed],
            "consequent_row": consequents.rows,
            "antecedent_count": counts.antecedent_count,
            "consequent_count": counts.consequent_count,
        }
        self._keep_passing(batch, numbers[passed], rules, counts)

        can_grow = (sizes_of(left) > 1) & (sizes_of(right) < self._filters.longest_consequent)
        return is_confident & can_grow if self.prunes else can_grow

    def _keep_passing(
        self, batch: ItemsetBatch, numbers: Array, rules: dict[str, Array], counts: RuleCounts
    ) -> None:
        """Collect the confident rules that pass the other filters. The costliest filter is last."""
        if self._groups:
            in_a, in_b = (self._pass_in(group, batch, numbers, rules) for group in self._groups)
            keep = in_a | in_b
        else:
            keep = self._filters.counts_pass(counts)
        if self._filters.sort in SALES_ORDERS:  # p-values take time, so only those kept get a key
            kept, rules["key"] = np.flatnonzero(keep), np.zeros(len(keep))
            rows = rules["itemset"][kept], rules["antecedent_row"][kept]
            with_sales = self._index.sales.added_to(counts.take(kept), *rows)
            rules["key"][kept] = with_sales.sort_key(self._filters.sort)
        elif self._filters.sort:
            rules["key"] = counts.sort_key(self._filters.sort)
        if self._filters.sort:
            keep &= rules["key"] <= self._collector.cutoff
        if self._filters.compares_antecedents and not self._groups:
            kept = np.flatnonzero(keep)
            keep[kept] = self._beat_smaller(
                batch, numbers[kept], rules["right"][kept], counts.take(kept)
            )
        if not keep.all():
            rules = {name: column[keep] for name, column in rules.items()}
        self._collector.add(rules)

    def _pass_in(
        self, group: ComparedGroup, batch: ItemsetBatch, numbers: Array, rules: dict[str, Array]
    ) -> Array:
        """Which rules pass all the filters within one group."""
        rows = [rules[name] for name in ("itemset", "antecedent_row", "consequent_row")]
        kept = np.flatnonzero(group.is_confident(*rows[:2]))
        both, left, right = (group.counts[some[kept]] for some in rows)
        counts = RuleCounts(both, left, right, group.filters.transactions)
        passes = group.filters.counts_pass(counts)
        kept, counts = kept[passes], counts.take(passes)
        keep = np.zeros(len(numbers), bool)
        keep[kept] = True
        if group.filters.compares_antecedents:
            keep[kept] = self._beat_smaller(
                batch, numbers[kept], rules["right"][kept], counts, group
            )
        return keep

    def _beat_smaller(
        self,
        batch: ItemsetBatch,
        numbers: Array,
        right: Array,
        counts: RuleCounts,
        group: ComparedGroup | None = None,
    ) -> Array:
        """Which rules are confident enough beside every rule with part of their antecedent."""
        left = right ^ batch.wholes.take(numbers)
        stands = np.ones(len(numbers), bool)

        def test(rules: Array, dropped: Array) -> Array:
            smaller = left[rules] ^ dropped
            given = self._find(Subsets(batch.sets, numbers[rules], smaller))
            both = self._find(Subsets(batch.sets, numbers[rules], smaller | right[rules]))
            shorter = (group.counts[each.rows] if group else each.counts for each in (both, given))
            beats = self._filters.beats(counts.take(rules), *shorter)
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


def _assigned_rows(team: Team, slab_starts: Array) -> Iterator[Array]:
    """The rows of this rank's itemsets, batch by batch.

    An itemset may give two rules or a million, and its neighbours are much like it. So the itemsets
    go to the ranks round-robin, and each batch draws on every rank's slab.
    """
    longest = int(np.diff(slab_starts).max())
    for done in progress.over(range(0, longest, tuning.rule_batch_itemsets)):
        starts = np.minimum(slab_starts[:-1] + done, slab_starts[1:])
        stops = np.minimum(starts + tuning.rule_batch_itemsets, slab_starts[1:])
        bounds = offsets_of(stops - starts)  # of each slab's share of this batch
        rounds = np.arange(0, bounds[-1], team.size)
        # Each round starts at another rank, or a pattern in the rows could favour one.
        first_ranks = (np.arange(len(rounds)) * GOLDEN_RATIO % 1 * team.size).astype(np.int64)
        positions = rounds + (team.rank + first_ranks) % team.size
        positions = positions[positions < bounds[-1]]
        slabs = np.searchsorted(bounds, positions, side="right") - 1
        yield (starts[slabs] + positions - bounds[slabs]).astype(np.uint32)
