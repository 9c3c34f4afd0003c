"""Association rules, and recommendations from them.

`driver` gives the steps, and `algorithm` explains how rules are made. `mined` and `frames` take in
itemsets that were mined earlier. `first_look` and `recommender` choose their own options.
`recommending` builds the index of the rules, `predict` serves `apply` from that index, and
`evaluation` sees to it that recommendations are tried only on new baskets.
"""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.rules.api import association_rules
    from mpimine.rules.recommending import Recommendation
    from mpimine.rules.result import Rule, Rules

__all__ = ["Recommendation", "Rule", "Rules", "association_rules"]
__getattr__, __dir__ = exports(
    __name__,
    association_rules="api",
    Recommendation="recommending",
    Rule="result",
    Rules="result",
)
