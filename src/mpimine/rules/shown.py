"""Rules as a workbook and a notebook show them, and what their measures mean."""

from mpimine._io.write.shown import ShownTable, SortKey
from mpimine.itemsets import shown as itemsets
from mpimine.rules.algorithm.table import SIDES
from mpimine.rules.layout import rows
from mpimine.rules.measures import RANKING
from mpimine.rules.result import Rules

SHARES = (*itemsets.SHARES, "confidence", "confidence_a", "confidence_b")
MEANINGS = {
    "antecedent": "the rule's left side: if a basket has these items",
    "consequent": "the rule's right side: then the basket tends to have these too",
    "weight": "what the rule counts for in the recommender's score of its consequent",
    "confidence": "of the baskets with the antecedent, the share that have the consequent too",
    "lift": "how many times likelier the consequent is there than in any basket; 1 is no link",
    "support": "the share of all baskets that have both sides",
    "count": "the number of those baskets; a rule that rests on few may be chance",
    "antecedent_count": "the number of baskets with the antecedent",
    "consequent_count": "the number of baskets with the consequent",
    "leverage": "the support, less what it would be with no link",
    "conviction": "how many times more often the rule would fail with no link",
    "jaccard": "of the baskets with either side, the share that have both",
    "kulczynski": "the mean of the confidences in both directions",
    "cosine": "the geometric mean of the confidences in both directions",
    "certainty": "how much of the consequent's way to certainty the antecedent covers",
    "zhangs_metric": "from -1, the sides never meet, to 1, they go together",
    "imbalance": "0 where the two sides are equally common, near 1 where one is far rarer",
    "chi_squared": "how far the counts are from those with no link",
    "p_value": "the chance of so many shared baskets with no link; among many rules, some are "
    "low by luck",
    "confidence_a": "the confidence in group a",
    "confidence_b": "the confidence in group b",
    **itemsets.SALES_MEANINGS,
}


def shown_rules(rules: Rules) -> ShownTable:
    """The best first, unless the job sorted them."""
    ranking: list[SortKey] = list(itemsets.ASKED_FOR)
    ranking += [(name, "descending") for name in ("weight", *RANKING)]
    scheme = rules.itemsets.scheme
    return ShownTable(
        rows(rules),
        ranking=() if rules.parameters["sort"] else ranking,
        shares=SHARES,
        amounts=["value"],
        spellings=dict.fromkeys(SIDES if scheme.cuts else (), scheme.readable),
        meanings=MEANINGS,
    )
