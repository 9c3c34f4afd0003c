"""The rows of `apply` as a workbook and a notebook show them."""

from mpimine._framework.job import Rows
from mpimine._io.write.shown import ShownTable
from mpimine._utils.formatting import condition_text
from mpimine.apply.result import Applied

# By the model's job, since another model's rows may keep a user's column of such a name.
SHARES = {"rules": ("confidence",), "hdbscan": ("probability",)}
ITEM_COLUMNS = {"rules": ("item", "antecedent")}


def shown_answers(applied: Applied) -> ShownTable:
    """In the input's order."""
    return shown_by_model(applied.model, applied.blocks())


def shown_by_model(model: str, blocks: Rows) -> ShownTable:
    """The rows that a model of this job gave."""
    spellings = dict.fromkeys(ITEM_COLUMNS.get(model, ()), readable_item)
    return ShownTable(blocks, shares=SHARES.get(model, ()), spellings=spellings)


def readable_item(item: str) -> str:
    """`age < 45` for `age=(-inf, 45)`. Any item that is no interval stays as it is."""
    column, _, value = item.rpartition("=")
    return (column and condition_text(column, value)) or item
