"""Rules as text."""

import numpy as np

from mpimine._utils.formatting import aligned, counted
from mpimine.itemsets.result import heading
from mpimine.rules.algorithm.measures import COUNTS
from mpimine.rules.algorithm.table import SIDES
from mpimine.rules.result import Rules

SHOWN_ITEMS = 12
SHOWN_MEASURES = ("confidence", "lift", "count", "antecedent_count")
FORMATS = {"confidence": ".3f", "lift": ".2f", **dict.fromkeys(COUNTS, ",")}


def describe(rules: Rules) -> str:
    """The readable summary."""
    parameters = rules.parameters
    found = (
        f"{counted(rules.total, 'rule')} at a confidence of {parameters['min_confidence']} or more"
    )
    if parameters.get("top_rules") == rules.total:
        found += f", the first by {parameters['sort']}"
    rest = [rules.advice] if rules.advice else _table(rules)
    return "\n".join([*heading(rules.itemsets), found, *rest])


def _table(rules: Rules) -> list[str]:
    names = np.array(rules.itemsets.item_names, object)
    sides = [map(_spelled, rules.shown.side(side).labelled(names)) for side in SIDES]
    measures = dict.fromkeys([*SHOWN_MEASURES, rules.parameters["sort"] or "confidence"])
    counts = rules.shown.counts()
    numbers = [
        [format(value, FORMATS.get(name, ".3g")) for value in counts.measure(name)]
        for name in measures
    ]
    header = [*SIDES, *(name.replace("_", " ") for name in measures)]
    return aligned(header, list(map(list, zip(*sides, *numbers, strict=True))), left=len(SIDES))


def _spelled(names: list[str]) -> str:
    return ", ".join(names if len(names) <= SHOWN_ITEMS else [*names[:SHOWN_ITEMS], "..."])
