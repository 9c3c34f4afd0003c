"""The counts of all frequent pairs, and the weighted rules that follow from those counts alone.

Confidences can't be added up: two items that always come together would say the same thing twice.
So the rules that lead to an item get the weights of a ridge regression of that item on their
antecedents. Every sum in its normal equations is the count of an item or of a pair.
"""

from dataclasses import replace

import numpy as np

from mpimine._mpi.shuffle import send_to_all
from mpimine._mpi.slabs import slab
from mpimine._mpi.sort import places_among_equals, stable_order
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined, offsets_of
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import Streams
from mpimine.itemsets.algorithm.trie import COUNT, DEPTH, ITEM
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.filters import ItemConstraints, RuleFilters
from mpimine.rules.algorithm.itemset_index import SalesIndex
from mpimine.rules.algorithm.sets import Sets
from mpimine.rules.algorithm.table import RuleBlock, renumber
from mpimine.rules.kernels._weights import count_pairs, ridge_weights
from mpimine.rules.measures import RuleCounts
from mpimine.rules.options import RuleOptions
from mpimine.rules.recommending import rounded

PAIR_RULE = np.dtype(
    [
        ("antecedent", np.uint32),
        ("consequent", np.uint32),
        ("pair", np.uint32),  # its number in `PairCounts`
        ("weight", np.float64),
    ]
)
PAIR_BYTES = 64  # at the peak, with the rules that are kept
LEAST_WORKING_BYTES = 16 << 20
SHRINKAGE = 20  # baskets added to an antecedent's, so that a rare one seems less telling


@record(frozen=True)
class PairCounts:
    """Pair p is the items `rarer[p]` and `partners[p]`. Every rank has all pairs, in trie order."""

    offsets: Array  # (items + 1,): where each rarer item's pairs start
    rarer: Array
    partners: Array
    counts: Array
    item_counts: Array
    transactions: int

    @classmethod
    def of(cls, team: Team, itemsets: Itemsets) -> "PairCounts":
        """From all frequent itemsets of up to two items. Collective."""
        team.workspace.require(
            len(itemsets) * PAIR_BYTES + LEAST_WORKING_BYTES,
            f"the table of {len(itemsets):,} items and pairs",
            f"give a --min-count above {itemsets.min_count}",
        )
        records = itemsets.trie.records
        records = send_to_all(team, records[records[:, COUNT] > 0])  # the others only lead on
        is_pair = records[:, DEPTH] == 2
        singles = np.flatnonzero(~is_pair)
        offsets = np.append(singles - np.arange(len(singles)), len(records) - len(singles))
        return cls(
            offsets,
            np.repeat(np.arange(len(singles), dtype=np.uint32), np.diff(offsets)),
            records[is_pair, ITEM],
            records[is_pair, COUNT],
            itemsets.item_counts.astype(np.uint32),
            itemsets.transactions,
        )

    def without(self, team: Team, baskets: Streams) -> "PairCounts":
        """The counts, less those of all ranks' `baskets`. Collective."""
        counts, items = np.zeros_like(self.counts), len(self.item_counts)
        item_counts = np.zeros(items, np.int64)
        for stream, bounds in baskets:
            count_pairs(self.offsets, self.partners, bounds, stream, counts)
            item_counts += np.bincount(stream[stream < items], minlength=items)
        return replace(
            self,
            counts=self.counts - team.allreduce(counts),
            item_counts=self.item_counts - team.allreduce(item_counts).astype(np.uint32),
            transactions=self.transactions - team.sum(baskets.baskets),
        )

    def counts_of(self, rules: Array) -> RuleCounts:
        """The counts of some `PAIR_RULE`s."""
        return RuleCounts(
            self.counts[rules["pair"]],
            self.item_counts[rules["antecedent"]],
            self.item_counts[rules["consequent"]],
            self.transactions,
        )

    def own_block(
        self, team: Team, rules: Array, order: str, sales: SalesIndex
    ) -> tuple[RuleBlock, Array]:
        """This rank's slab of the `PAIR_RULE`s, once they are sorted, and its weights."""
        item_rows = (self.offsets[:-1] + np.arange(len(self.item_counts))).astype(np.uint32)

        def rows_of(rules: Array) -> tuple[Array, Array]:
            return rules["pair"] + self.rarer[rules["pair"]] + 1, item_rows[rules["antecedent"]]

        counts = sales.added_to(self.counts_of(rules), *rows_of(rules))
        keys = [counts.sort_key(order), rules["pair"], rules["antecedent"]]
        own = slab(len(rules), team.rank, team.size)
        rules = rules[stable_order(keys)[own.start : own.stop]]
        left, right, numbers = rules["antecedent"], rules["consequent"], rules["pair"].copy()
        pairs = renumber(numbers)
        columns = {
            "itemset": numbers,
            "right": np.where(right > left, 1, 2).astype(np.uint32),
            "antecedent_row": item_rows[left],
            "consequent_row": item_rows[right],
            "antecedent_count": self.item_counts[left],
            "consequent_count": self.item_counts[right],
            **sales.columns(*rows_of(rules)),
        }
        items = np.column_stack([self.rarer[pairs], self.partners[pairs]]).ravel()
        sets = Sets.of(np.full(len(pairs), 2), items)
        rows = pairs + self.rarer[pairs] + np.uint32(1)
        totals = self.transactions, sales.transactions_a
        block = RuleBlock(columns, sets, rows, self.counts[pairs], *totals)
        return block, rules["weight"].copy()


def weighted_rules(
    team: Team, pairs: PairCounts, options: RuleOptions, constraints: ItemConstraints
) -> Array:
    """All ranks' `PAIR_RULE`s, by antecedent, for options that leave nothing open. Collective.

    The consequents are dealt to the ranks, and each rank takes its own in parts of bounded size.
    """
    filters = RuleFilters(options, constraints, pairs.transactions)
    counts = np.where(pairs.counts >= (options.min_count or 1), pairs.counts, np.uint32(0))
    frequent = replace(pairs, counts=counts)
    parts = 1 + 2 * np.count_nonzero(counts) // (team.size * tuning.rule_weighed_at_once)
    part_of_item = np.arange(len(pairs.item_counts)) % (parts * team.size)
    may_follow = constraints.on_right if constraints.on_right.any() else constraints.may_move_right
    found = []
    for part in range(team.rank, parts * team.size, team.size):
        rules = _passing_rules(frequent, filters, may_follow & (part_of_item == part))
        if options.scoring == "confidence":
            rules["weight"] = frequent.counts_of(rules).measure("confidence")
        else:
            rules = _regressed(frequent, rules, options.ridge or 1)
        found.append(_strongest(rules))
    own = _strongest(joined(found, PAIR_RULE))
    return own if team.size == 1 else _strongest(send_to_all(team, own))


def _passing_rules(pairs: PairCounts, filters: RuleFilters, is_consequent: Array) -> Array:
    """The rules that lead to some items and pass the filters, as yet with no weights."""
    on_left = filters.constraints.on_left
    may_lead = on_left if on_left.any() else ~on_left
    if filters.constraints.why_no_rules or on_left.sum() > 1:
        may_lead = np.zeros_like(on_left)
    found = []
    for left, right in [(pairs.rarer, pairs.partners), (pairs.partners, pairs.rarer)]:
        numbers = np.flatnonzero(is_consequent[right])
        numbers = numbers[(pairs.counts[numbers] > 0) & may_lead[left[numbers]]]
        rules = np.zeros(len(numbers), PAIR_RULE)
        rules["antecedent"], rules["consequent"] = left[numbers], right[numbers]
        rules["pair"] = numbers
        counts = pairs.counts_of(rules)
        passes = filters.is_confident(counts.count, counts.antecedent_count)
        found.append(rules[passes & filters.counts_pass(counts)])
    return np.concatenate(found)


def _regressed(pairs: PairCounts, rules: Array, ridge: float) -> Array:
    """For each consequent, the rules whose antecedents tell most about it, with their weights."""
    counts, total = pairs.counts_of(rules), pairs.transactions
    given = counts.antecedent_count.astype(np.float64)
    # For one consequent, this goes as the size of its correlation with the antecedent.
    excess = np.abs(counts.count - given * counts.consequent_count / total)
    strength = (excess / np.sqrt(given * (1 - given / total) + SHRINKAGE)).astype(np.float32)
    rules = rules[stable_order([rules["consequent"], -strength, rules["antecedent"]])]
    rules = rules[places_among_equals(rules["consequent"]) < tuning.rule_most_antecedents]
    weights = ridge_weights(
        pairs.offsets,
        pairs.partners,
        pairs.counts,
        pairs.item_counts,
        offsets_of(np.bincount(rules["consequent"])),
        rules["antecedent"].copy(),
        pairs.counts[rules["pair"]],
        ridge,
    )
    rules["weight"] = rounded(weights)
    return rules[rules["weight"] != 0]


def _strongest(rules: Array) -> Array:
    """Each antecedent's rules of the greatest weights, which bounds the work for a basket."""
    sizes = np.abs(rules["weight"]).astype(np.float32)
    rules = rules[stable_order([rules["antecedent"], -sizes, rules["consequent"]])]
    return rules[places_among_equals(rules["antecedent"]) < tuning.rule_most_consequents]
