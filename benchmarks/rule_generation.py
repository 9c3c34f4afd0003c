"""The itemsets paper's comparison: growing only the consequents that passed, or trying them all."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.peers import Timed
from benchmarks.running import Row, in_new_process, median_of, require_equal
from benchmarks.workloads import FARMS

MIN_COUNT = 200


def make_rules(path: Path, confidence: str, prunes: bool) -> Timed:
    """Time the making alone. The answer is the number of itemsets, of rules and of tests."""
    from mpimine._mpi.team import Team
    from mpimine.itemsets import frequent_itemsets
    from mpimine.rules.algorithm.filters import ItemConstraints, RuleFilters
    from mpimine.rules.algorithm.generation import RuleCollector, RuleGenerator
    from mpimine.rules.algorithm.itemset_index import ItemsetIndex
    from mpimine.rules.options import RuleOptions

    itemsets = frequent_itemsets(path, min_count=MIN_COUNT)
    options = RuleOptions(min_confidence=confidence)
    constraints = ItemConstraints.of(
        options, itemsets.item_names, itemsets.scheme, options.spelling
    )
    filters = RuleFilters(options, constraints, itemsets.transactions)
    collector = RuleCollector(Team().workspace, is_sorted=False, top=None)
    maker = RuleGenerator(Team(), ItemsetIndex(Team(), itemsets), filters, collector)
    maker.prunes = prunes
    started = perf_counter()
    maker.make()
    return started, (len(itemsets), len(collector), maker.tested)


def level_wise_against_all_subsets() -> Iterator[Row]:
    """A row for each of three confidences."""
    for confidence in ("0.3", "0.6", "0.9"):
        pruned, whole = (
            median_of(partial(in_new_process, make_rules, FARMS.path(), confidence, prunes))
            for prunes in (True, False)
        )
        require_equal(f"rules at {confidence}", pruned.answer[:2], whole.answer[:2])
        yield {
            "Itemsets": f"{pruned.answer[0]:,}",
            "Confidence": confidence,
            "Rules": f"{pruned.answer[1]:,}",
            "Level-wise": f"{pruned.answer[2]:,} tests, {pruned.seconds:.2f} s",
            "Every subset": f"{whole.answer[2]:,} tests, {whole.seconds:.2f} s",
        }
