"""Words that programs write where a basket has no more items, or a cell no value."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mpimine._io.cells.spellings import NO_NUMBER
from mpimine._io.diagnostics.decisions import FEWEST_NUMBERS, MOST_STRAY_WORDS
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.errors import listed

# In a text file or a sheet, only a program writes these.
MARKS = ("nan", "NaN", "N/A", "#N/A", "n/a", "#n/a", "<NA>", "NULL", "\\N")
# The others may be items too, as NA is a region.
PADDING_WORDS = frozenset((*MARKS, *NO_NUMBER, "None", "NONE", "?", "-"))
AS_ITEMS = reading("to keep such items", missing_words="")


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
        team.note(f"read {listed(shown)} as no item", AS_ITEMS)


def note_kept_words(team: Team, words: Iterable[str], what: str) -> None:
    """Say that these words, if any, were read as `what`, though they often mean missing."""
    if kept := sorted(words):
        team.note(
            f"{listed(list(map(repr, kept)))} stands among other words, so it is {what}",
            reading("if it means missing", missing_words=kept),
        )
