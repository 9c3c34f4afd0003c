"""A core's attributes as a workbook and a notebook show them."""

import pyarrow as pa

from mpimine._io.write.shown import ShownTable, SortKey
from mpimine.core.layout import rows
from mpimine.core.result import Core

RANKING: list[SortKey] = [
    (name, "descending") for name in ("significance", "in_reduct", "information_alone")
]
MEANINGS = {
    "name": "the attribute, which is a column of the input",
    "in_core": "whether no other attributes can stand in for it",
    "significance": "the share of the measure that is lost without it; a good predictor scores 0 "
    "if others can replace it",
    "disc_without": "the pairs of objects with different decisions that the others tell apart",
    "positive_without": "the objects whose decision the others settle",
    "information_without": "the bits that the others tell about the decision",
    "in_reduct": "whether it is in the reduct: a set of attributes that can stand in for all",
    "in_reducts": "the numbers of the reducts that have it",
    "information_alone": "the bits that it tells about the decision by itself",
}


def shown_attributes(result: Core) -> ShownTable:
    """The most significant first, and with what each tells by itself."""
    (table,) = rows(result)
    if alone := result.information_alone:
        bits = [alone[name] for name in table["name"].to_pylist()]
        table = table.append_column("information_alone", pa.array(bits, pa.float64()))
    return ShownTable(iter([table]), RANKING, shares=["significance"], meanings=MEANINGS)
