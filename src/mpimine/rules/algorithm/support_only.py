"""mlxtend's `support_only`: rules from itemsets whose subsets need not be known."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._framework.pickles import reduced
from mpimine._mpi.shuffle import gather
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.measures import MLXTEND_MEASURES
from mpimine.rules.frames import is_itemset_frame
from mpimine.rules.options import DEFAULT_THRESHOLD, RuleOptions

if TYPE_CHECKING:
    import pandas as pd

TAKEN = {"metric", "min_threshold", "num_itemsets", "max_results"}


class RulesBySupport:
    """Rules of which only the support is known, so they can't be saved or applied."""

    def __init__(self, frame: "pd.DataFrame", total: int) -> None:
        self._frame, self._total = frame, total

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("RulesBySupport", self._frame, self._total)

    def __len__(self) -> int:
        return self._total

    def to_pandas(self) -> "pd.DataFrame":
        """All rules on rank 0, and none elsewhere. As in mlxtend, the other measures are NaN."""
        return self._frame


def rules_by_support(team: Team, source: Any, options: RuleOptions) -> RulesBySupport:
    """Every split of each itemset whose support reaches `min_threshold`. Collective."""
    import pandas as pd

    if others := options.given(vars(options).keys() - TAKEN):
        raise UserError(f"support_only=True takes only min_threshold; leave out {others[0]}")
    frame = source.to_pandas() if isinstance(source, Itemsets) else source
    if not team.max(is_itemset_frame(frame)):
        raise UserError("support_only=True needs itemsets: a result, or mlxtend's frame")
    own = zip(frame["itemsets"], frame["support"], strict=True) if is_itemset_frame(frame) else ()
    least = DEFAULT_THRESHOLD if options.min_threshold is None else options.min_threshold
    supports: dict[frozenset[Any], float] = {}
    for part in gather(team, [(frozenset(items), s) for items, s in own if s >= least]):
        supports.update(part)
    total = team.broadcast(sum(max(2 ** len(items) - 2, 0) for items in supports))
    if total > options.max_results:
        raise UserError(f"there are {total:,} rules; raise min_threshold, or --max-results")
    rows = [(*sides, support) for items, support in supports.items() for sides in _splits(items)]
    rules = pd.DataFrame(rows, columns=["antecedents", "consequents", "support"])
    columns = ["antecedents", "consequents", *MLXTEND_MEASURES]
    return RulesBySupport(rules.reindex(columns=columns, fill_value=np.nan), total)


def _splits(items: frozenset[Any]) -> Iterator[tuple[frozenset[Any], frozenset[Any]]]:
    for length in range(len(items) - 1, 0, -1):
        for left in map(frozenset, combinations(sorted(items, key=str), length)):
            yield left, items - left
