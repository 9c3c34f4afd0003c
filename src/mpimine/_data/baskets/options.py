"""How an input holds its baskets."""

from typing import Any

from mpimine._io.columns.schema import ColumnNames
from mpimine._io.options import DELIMITER_NAMES
from mpimine._utils import options
from mpimine._utils.errors import UserError
from mpimine._utils.options import Options, require_text
from mpimine._utils.records import record

LAYOUTS = ("lines", "long", "onehot", "wide", "table")
COLUMN_OPTIONS = (
    "basket_column",
    "item_column",
    "item_delimiter",
    "quantity",
    "columns",
    "ignore",
    "context",
)
MOST_BINS = 100_000

_UNFIT = {
    "lines": ("basket_column",),
    "onehot": ("item_column", "item_delimiter", "quantity"),
    "wide": ("item_column", "quantity"),
    "table": ("item_column", "item_delimiter", "quantity"),
}


def _as_item_delimiter(flag: str, value: Any) -> str:
    if not require_text(flag, value):
        raise UserError(f"{flag} needs the text that stands between two items, such as ','")
    return DELIMITER_NAMES.get(value.lower(), value)


@record(frozen=True, kw_only=True)
class BasketOptions(Options):
    """The layout, and the role of each column."""

    title = "baskets"

    layout: str | None = options.choice(
        "a basket on each line (lines); an item in each row (long); a column for each item "
        "(onehot); a row's cells as its items (wide), or as items COLUMN=value (table)",
        LAYOUTS,
    )
    basket_column: ColumnNames | None = options.columns(
        "the columns that name a row's basket, such as an order, or a customer and a day"
    )
    item_column: str | int | None = options.column(
        "the column that holds an item in each row, or a list of them"
    )
    item_delimiter: str | None = options.option(
        "split each cell of items at this text, `tab` or `space`", _as_item_delimiter, "C"
    )
    quantity: str | int | None = options.column(
        "count a row only if this column is positive, so that a return is no purchase"
    )
    columns: ColumnNames | None = options.columns(
        "the columns that hold the items; by default, all that have no other role"
    )
    ignore: ColumnNames | None = options.columns("columns that hold no items, such as an id")
    context: ColumnNames | None = options.columns(
        "add COLUMN=value from these columns to each basket, for a rule's left side only"
    )
    exclude_item: Any = options.items("leave this item out; its basket still counts")
    discretize: str | None = options.choice(
        "cut the numbers in COLUMN=value into bins of equal count or equal width, or not at all",
        ("quantile", "width", "none"),
    )
    bins: int | None = options.count("the number of bins; by default 4", least=2, most=MOST_BINS)

    def check(self) -> None:
        super().check()
        if unfit := self.given(_UNFIT.get(self.layout or "", ())):
            raise UserError(f"{unfit[0]} is for --layout long, not {self.layout}")
        if self.bins is not None and not self.cuts_numbers:
            raise UserError("--bins needs --discretize quantile or --discretize width")
        if self.cuts_numbers and self.layout != "table" and self.context is None:
            raise UserError(
                "--discretize cuts the columns of --layout table or of --context; give one of those"
            )

    @property
    def cuts_numbers(self) -> bool:
        """Whether the numbers in COLUMN=value are cut into bins."""
        return self.discretize not in (None, "none")

    @property
    def names_item_column(self) -> bool:
        """Whether the options say that the items lie in one column of a table."""
        if self.layout not in (None, "lines"):
            return self.layout == "long"
        return bool(self.given(("basket_column", "item_column", "item_delimiter")))


SALES_OPTIONS = ("price", "compare", "item_names")


@record(frozen=True, kw_only=True)
class SalesOptions(Options):
    """The further columns of a table that itemsets and rules can make use of."""

    title = "value, comparison and names"

    price: str | int | None = options.column(
        "add the column `value`: what a set's items earn, at this price times any --quantity"
    )
    compare: str | None = options.text(
        "compare the baskets for which this holds, group a, with the rest, group b",
        "'COL OP VALUE'",
    )
    item_names: str | int | None = options.column(
        "show each item under its most frequent value in this column, such as a description"
    )


NO_SALES = SalesOptions()
