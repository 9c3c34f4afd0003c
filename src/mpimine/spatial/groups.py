"""Number the groups that some columns part the points into."""

from collections.abc import Callable, Iterator

import numpy as np

from mpimine.io.cells.lookalikes import MOST_CHECKED, warn_of_lookalikes
from mpimine.native._keys import spread_keys
from mpimine.native.keys import Keys, Vocabulary, bytes_of
from mpimine.parallel.dictionary import global_numbers, shared_vocabulary
from mpimine.parallel.tape import Deal, Growing, Long, mapped, pieces, rewritten
from mpimine.parallel.team import Team
from mpimine.spatial.carried import text_blocks
from mpimine.spatial.cloud import MOST_WHOLE

KEY_BYTES = 100  # that a distinct key takes on its way to a number, beside copies of itself
KEY_COPIES = 4

KeysIn = Callable[[Long], Iterator[Keys]]  # a key for each row of a column, in blocks


def group_numbers(team: Team, columns: list[Long]) -> Long:
    """A number for each row, the same on all ranks for rows that agree in every column. Collective.

    Cells agree when they are spelled alike, and so do missing ones. The numbers themselves depend
    on the rank count and the budget.
    """
    numbers = [_numbers(team, cells) for cells in columns]
    if len(numbers) == 1:
        return numbers[0]
    rows = mapped(lambda *some: np.column_stack(some), *numbers)
    return _numbered(team, rows, _keys_of_rows)[0]


def _numbers(team: Team, cells: Long) -> Long:
    if isinstance(cells[:0], np.ndarray) and cells[:0].dtype.kind in "biu":
        largest = max(
            max(-int(some.min(initial=0)), int(some.max(initial=0))) for (some,) in pieces(cells)
        )
        if not team.max(largest > MOST_WHOLE):
            return mapped(lambda some: some.astype(np.int64, copy=False), cells)
    numbers, names = _numbered(team, cells, _keys_of_text)
    if names is not None:
        warn_of_lookalikes(team, shared_vocabulary(team, names)[1], "groups")
    return numbers


def _keys_of_text(cells: Long) -> Iterator[Keys]:
    from mpimine.io.cells.spellings import MISSING
    from mpimine.io.cells.strings import contains, is_among, keys_of, trimmed, without

    for text in map(trimmed, text_blocks(cells)):
        has_marks = contains(text, "?").any()
        yield keys_of(without(text, is_among(text, MISSING)) if has_marks else text)


def _keys_of_rows(matrix: Long) -> Iterator[Keys]:
    for (rows,) in pieces(matrix):
        yield Keys(bytes_of(rows), np.arange(len(rows) + 1) * rows[:1].nbytes)


def _numbered(team: Team, column: Long, keys_in: KeysIn) -> tuple[Long, Keys | None]:
    """Each row's number; and this rank's distinct keys, if all ranks' are few enough to check.

    If a key for each row might not fit, the keys take turns by their hash.
    """
    workspace = team.workspace
    turns = workspace.turns_for(team.max(len(column) * KEY_BYTES + column.nbytes * KEY_COPIES))
    taken, seen = 0, Vocabulary()

    def numbers_in(part: Long) -> Long:
        nonlocal taken
        vocabulary, places = Vocabulary(), Growing.like(part, np.empty(0, np.uint32))
        for keys in keys_in(part):
            places.append(vocabulary.add(keys))
        numbers, count = global_numbers(team, vocabulary.keys())
        numbers += taken
        taken += count
        if taken <= MOST_CHECKED:
            seen.add(vocabulary.keys())
        return mapped(numbers.take, places.finish())

    if turns == 1:
        numbers = rewritten(np.asarray, numbers_in(column))  # so that the table of numbers can go
    else:
        deal = Deal(workspace, _turns_of_rows(team, column, keys_in, turns), turns)
        numbers = deal.merge(map(numbers_in, deal.split(column)))
    return numbers, seen.keys() if taken <= MOST_CHECKED else None


def _turns_of_rows(team: Team, column: Long, keys_in: KeysIn, turns: int) -> Long:
    """The first digit of a key's hash picks its owner, so the second picks its turn."""
    found = Growing.like(column, np.empty(0, np.uint32))
    for keys in keys_in(column):
        found.append(spread_keys(keys.data, keys.offsets, team.size * turns) % turns)
    return found.finish()
