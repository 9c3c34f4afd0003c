"""What may be no item of a basket: returns, ids, quantities, lists, and padding.

Padding is a word, such as `NaN`, that a program writes where a basket has no more items.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mpimine._io.columns.spellings import FLAG, NO_NUMBER
from mpimine._io.diagnostics.columns import (
    FEWEST_NUMBERS,
    ID_NAME,
    MOST_STRAY_WORDS,
    is_counter,
    is_id,
    is_named_counter,
)
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import listed

QUANTITY_WORDS = {"quantity", "quantities", "qty", "qnty", "units", "pieces", "pcs", "menge"}
QUANTITY_WORDS |= {"anzahl", "cantidad", "quantité", "quantite", "qte", "qté", "quantità"}
QUANTITY_WORDS |= {"quantidade", "qtd", "aantal", "antal", "ilość", "количество", "수량", "数量"}
QUANTITY_NAME = re.compile(  # by the whole name
    r"(item ?)?count|amount|.*(quantity|qty)|(n|no|nr|num|number|total)( of)? ?items"
)
ITEM_MARKS = {",": ",", ";": ";", "|": "|", "\t": "tab"}  # as typed
FEWEST_ROWS = 10  # of which an item may well be in every one
# In a text file or a sheet, only a program writes these.
MARKS = ("nan", "NaN", "N/A", "#N/A", "n/a", "#n/a", "<NA>", "NULL", "\\N")
# The others may be items too, as NA is a region.
PADDING_WORDS = frozenset((*MARKS, *NO_NUMBER, "None", "NONE", "?", "-"))
# These are padding only among words, and only where one follows itself.
FILLERS = frozenset(("0", "0.0", ".", "na", "none", "nil"))
AS_ITEMS = reading("to keep such items", missing_words="")


def is_named_like_quantity(name: str) -> bool:
    """As `Quantity`, `order_qty` and `UnitsSold` are, but not `UnitPrice` or `discount`."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return not QUANTITY_WORDS.isdisjoint(words) or bool(QUANTITY_NAME.fullmatch(" ".join(words)))


def judge_returns(team: Team, name: str, rows: int, ignored: Sequence[str]) -> None:
    """So many rows have a negative number in a column that is named like a quantity."""
    team.ambiguous(
        f"{name!r} is negative in {rows:,} row(s), which may be returns",
        reading("only the rows with a positive quantity count", quantity=name),
        reading("every row counts", ignore=[*ignored, name] if ignored else name),
    )


def ids_beside_items(
    names: Sequence[str], head: Sequence[Sequence[str]], width: int, is_onehot: bool
) -> list[str]:
    """The ids among some of the `width` columns of a one-hot or wide table, by its head."""
    counters = [
        name for name, cells in zip(names, head, strict=True) if is_named_counter(name, cells)
    ]
    differing = [
        (name, list(cells))
        for name, cells in zip(names, head, strict=True)
        if is_id(len(set(cells)), len(cells)) and not any(map(_is_fraction, cells))
    ]
    ids = [
        name
        for name, cells in differing
        if is_counter(cells)
        or (ID_NAME.fullmatch(name) and len(differing) < width)
        or (is_onehot and _are_labels(cells))
    ]
    ids = ids or counters
    if not ids and is_onehot and len(differing) == 1 and differing[0][0] == names[0]:
        ids = [names[0]]
    return ids if len(ids) < width else []


def _is_fraction(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e.*)?", cell))


def _are_labels(cells: Sequence[str]) -> bool:
    return not any(FLAG.fullmatch(cell) or re.fullmatch(r"[-\d.,]+", cell) for cell in cells)


class OneHotFacts(NamedTuple):
    """A one-hot table in which some numbers are neither 0 nor 1."""

    names: Sequence[str]
    with_quantities: list[str]
    everywhere: list[str]  # those of them that are positive in every row
    rows: int
    first_counts_rows: bool
    share_present: float  # of all cells


def judge_quantities(
    team: Team, table: OneHotFacts, ignored: Sequence[str], is_guess: bool
) -> None:
    """Such numbers may be quantities, ids, codes or the items. `is_guess`: no layout was named."""
    first = table.names[0]
    is_odd_one = len(table.with_quantities) < len(table.names) / 2
    ids = [
        name
        for name in table.everywhere
        if ID_NAME.fullmatch(name) or (is_odd_one and table.rows >= FEWEST_ROWS)
    ]
    if table.first_counts_rows and table.rows > 3 and first not in ids:
        ids.insert(0, first)
    others = [
        reading("each cell is the item COLUMN=value", layout="table"),
        reading("the cells are the items", layout="wide"),
    ]
    if len(table.names) == 2:
        others.append(reading("a row is a basket's id and one item", layout="long"))
    if ids and len(ids) < len(table.names):
        stated = {"layout": "onehot"} if is_guess else {}
        team.ambiguous(
            f"{listed(list(map(repr, ids)))} has a number in every row, as an id has",
            reading("it is not an item", **stated, ignore=[*ignored, *ids]),
            reading("it is the quantity of an item", **stated, columns=list(table.names)),
            *(others if is_guess else ()),
        )
    elif is_guess:
        message = f"column {table.with_quantities[0]!r} holds numbers other than 0 and 1"
        if table.everywhere or table.share_present > 2 / 3:
            team.ambiguous(message, reading("they are quantities", layout="onehot"), *others)
        else:
            team.note(f"{message}, which are read as quantities", *others[:2])


def judge_lone_items(team: Team, examples: Sequence[str], open_layout: str | None) -> None:
    """Every basket has one item. `open_layout` is the layout if a cell may yet be a list in it."""
    message = f"there is just one item to a basket, such as {listed([*map(repr, examples)], 3)}"
    held = {mark: sum(mark in name for name in examples) for mark in ITEM_MARKS}
    mark, absent = max(held, key=held.__getitem__), min(held, key=held.__getitem__)
    if open_layout is None or 3 * held[mark] < len(examples):
        team.note(f"{message}; if a cell lists several, use --item-delimiter or --delimiter")
        return
    split: dict[str, Any] = {"item_delimiter": ITEM_MARKS[mark]}
    whole = {"item_delimiter": ITEM_MARKS[absent]}
    if open_layout == "lines":
        split, whole = split | {"no_header": True}, {"layout": "lines"}
    team.ambiguous(
        message, reading("a cell lists several items", **split), reading("it is one item", **whole)
    )


def note_lists(team: Team, name: str) -> None:
    """Say that a column's text was read as lists."""
    team.note(f"read each cell of the column {name!r} as a list of items")


def judge_even_lists(team: Team, name: str) -> None:
    """For `convert`: a column's lists of integers have one length, and none repeats a number."""
    team.ambiguous(
        f"the lists in column {name!r} are all of one length",
        reading("they are baskets", item_column=name),
        reading("they are vectors", layout="table"),
    )


def note_many_numbers(team: Team, names: Sequence[str]) -> None:
    """These columns of COLUMN=value hold so many numbers that bins are likely to serve better."""
    if names:
        team.note(
            f"each of the many numbers in {listed(list(map(repr, names)), 5)} is an item",
            reading("for bins", discretize="quantile"),
        )


class Places(NamedTuple):
    """Where one of the words stands in all baskets."""

    is_before_items: bool  # in some basket
    is_doubled: bool  # in some basket, it follows itself


def may_be_padded(missing_words: Sequence[str]) -> bool:
    """An empty word in `--missing-words` says that only the named words are missing."""
    return "" not in missing_words


def padding_among(
    team: Team,
    words: dict[str, Places],
    is_free_text: bool,
    are_rows_even: bool,
    are_items_numbers: bool,
) -> list[str]:
    """Those of the words that are no items, with a note.

    `are_rows_even` says that the baskets are rows of one length, as filling them up makes them.
    """

    def is_padding(word: str, places: Places) -> bool:
        if word in FILLERS:
            return places.is_doubled and not places.is_before_items
        if (is_free_text and word in MARKS) or (are_items_numbers and word in (*NO_NUMBER, "?")):
            return True
        return not places.is_before_items and (are_rows_even or places.is_doubled)

    found = sorted(word for word, places in words.items() if is_padding(word, places))
    note_padding(team, found)
    note_kept_words(team, (words.keys() - found) & {*MARKS, *NO_NUMBER}, "an item")
    return found


def judge_words_among_numbers(
    team: Team, name: str, words: Sequence[str], numbers: int, is_settled: bool
) -> None:
    """Under --discretize: a column has these words, beside so many distinct numbers."""
    shown = listed(list(map(repr, words[:MOST_STRAY_WORDS])))
    if is_settled or len(words) > MOST_STRAY_WORDS or numbers < FEWEST_NUMBERS:
        team.note(f"{name!r} holds words such as {shown}, so it is left uncut")
        return
    team.ambiguous(
        f"{name!r} can't be cut, as it holds {shown} among its numbers",
        reading("such a cell is missing", missing_words=list(words)),
        reading("the column holds labels, and stays uncut", missing_words=""),
    )


def note_padding(team: Team, words: Iterable[str]) -> None:
    """Say that these words, if any, were read as no item."""
    if shown := sorted(map(repr, words)):
        team.note(f"read {listed(shown)} as padding, which is not an item", AS_ITEMS)


def note_kept_words(team: Team, words: Iterable[str], what: str) -> None:
    """Say that these words, if any, were read as `what`, though they often mean missing."""
    if kept := sorted(words):
        team.note(
            f"{listed(list(map(repr, kept)))} stands among other words, so it is {what}",
            reading("if it means missing", missing_words=kept),
        )
