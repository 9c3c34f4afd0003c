"""Decision rules from a table, and classifying with them.

`driver` runs the steps, and `algorithm` explains them.
"""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.induce.api import decision_rules
    from mpimine.induce.classifier import RuleClassifier
    from mpimine.induce.result import DecisionRule, DecisionRules

__all__ = ["DecisionRule", "DecisionRules", "RuleClassifier", "decision_rules"]
__getattr__, __dir__ = exports(
    __name__,
    decision_rules="api",
    RuleClassifier="classifier",
    DecisionRule="result",
    DecisionRules="result",
)
