"""Give each point the number of its group, from the columns of --group-by.

Each distinct value becomes a *key*, a string of bytes, and the ranks agree on a number for each
key. With several columns, the rows of those numbers are numbered again.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mpimine._data.points.passthrough import text_blocks
from mpimine._data.points.points import Points
from mpimine._io.columns.schema import Column
from mpimine._io.diagnostics.spelling import is_folded, usual_spellings
from mpimine._memory.columns import (
    ColumnBuilder,
    LongColumn,
    mapped,
    pieces,
    rewritten,
)
from mpimine._memory.passes import PassAssignment
from mpimine._mpi.dictionary import global_numbers
from mpimine._mpi.team import Team
from mpimine._native._keys import spread_keys
from mpimine._native.keys import Keys, Vocabulary, bytes_of
from mpimine._neighbors.point_set import MOST_WHOLE
from mpimine._utils.arrays import Array

KEY_BYTES = 100  # that a distinct key takes on its way to a number, beside copies of itself
KEY_COPIES = 4
NEGATIVE_ZERO = r"^-(0([.,]0*)?)$"

KeysIn = Callable[[LongColumn], Iterator[Keys]]  # a key for each row of a column, in blocks
# Takes a rank's distinct keys, and a function that counts the rows of each. Returns the key that
# replaces each, or None if none is replaced. Collective.
Merge = Callable[[Keys, Callable[[], Array]], Keys | None]


def group_numbers(team: Team, points: Points) -> LongColumn:
    """A number for each point, equal on all ranks for points of the same group. Collective.

    Two cells agree if they are spelled alike under --spelling, or are both missing. If a rare
    spelling is merged into a usual one, `points.respelled` gets the column with the usual one. The
    numbers themselves depend on the rank count and the budget.
    """
    numbers = combined(team, [_numbers(team, points, column) for column in points.roles.groups])
    team.refuse_if_ambiguous()
    return numbers


def combined(team: Team, numbers: list[LongColumn]) -> LongColumn:
    """From the group numbers in each of several columns, one number for each row. Collective."""
    if len(numbers) == 1:
        return numbers[0]
    rows = mapped(lambda *some: np.column_stack(some), *numbers)
    return _numbered(team, rows, _keys_of_rows)


def text_numbers(
    team: Team, cells: LongColumn, merge: Merge, is_counted: LongColumn | None = None
) -> LongColumn:
    """A number for each cell, equal for equal text. Collective.

    `merge` may first join spellings that differ only in case or spacing. It can ask for each
    spelling's count, which covers the rows where `is_counted` is true.
    """
    return _numbered(team, cells, _keys_of_text, merge, is_counted)


def _numbers(team: Team, points: Points, column: int) -> LongColumn:
    cells, table = points.cells(column), points.table
    if isinstance(cells[:0], np.ndarray) and cells[:0].dtype.kind in "biu":
        largest = max(
            max(-int(some.min(initial=0)), int(some.max(initial=0))) for (some,) in pieces(cells)
        )
        if not team.max(largest > MOST_WHOLE):
            return mapped(lambda some: some.astype(np.int64, copy=False), cells)
    if not is_folded(table.options.spelling, column in table.schema.free_text):
        return _numbered(team, cells, _keys_of_text)
    changes: dict[str, str] = {}

    def merge(values: Keys, counts: Callable[[], Array]) -> Keys | None:
        what = f"the groups in {table.names[column]!r}"
        usual = usual_spellings(team, values, counts, table.options.spelling, lambda _: what)
        if usual is not None:
            pairs = zip(values.texts(), usual.texts(), strict=True)
            changes.update((rare, kept) for rare, kept in pairs if rare != kept)
        return usual

    numbers = text_numbers(team, cells, merge)
    if team.max(bool(changes)):
        points.respelled[column] = _respelled(cells, changes)
    return numbers


def _respelled(cells: LongColumn, changes: dict[str, str]) -> LongColumn:
    import pyarrow as pa
    import pyarrow.compute as pc

    from mpimine._io.columns.strings import trimmed

    rare, usual = (pa.array(list(some), pa.string()) for some in (changes, changes.values()))

    def respell(some: Column) -> Column:
        text = pa.chunked_array(list(map(trimmed, text_blocks(some))), pa.string())
        return pc.coalesce(usual.take(pc.index_in(text, rare)), text)

    return mapped(respell, cells)


def _keys_of_text(cells: LongColumn) -> Iterator[Keys]:
    import pyarrow.compute as pc

    from mpimine._io.columns.spellings import MISSING
    from mpimine._io.columns.strings import contains, is_among, keys_of, trimmed, without

    for text in map(trimmed, text_blocks(cells)):
        if pc.any(pc.starts_with(text, "-0")).as_py():
            text = pc.replace_substring_regex(text, NEGATIVE_ZERO, r"\1")
        has_marks = contains(text, "?").any()
        yield keys_of(without(text, is_among(text, MISSING)) if has_marks else text)


def _folded_keys(cells: LongColumn) -> Iterator[Keys]:
    from mpimine._io.columns.strings import folded, keys_of, text_of_keys

    return (keys_of(folded(text_of_keys(keys))) for keys in _keys_of_text(cells))


def _keys_of_rows(matrix: LongColumn) -> Iterator[Keys]:
    for (rows,) in pieces(matrix):
        yield Keys(bytes_of(rows), np.arange(len(rows) + 1) * rows[:1].nbytes)


def _numbered(
    team: Team,
    column: LongColumn,
    keys_in: KeysIn,
    merge: Merge | None = None,
    is_counted: LongColumn | None = None,
) -> LongColumn:
    """Each row's number. If a key for each row might not fit, the keys go in passes by hash."""
    workspace = team.workspace
    passes = workspace.passes_for(team.max(len(column) * KEY_BYTES + column.nbytes * KEY_COPIES))
    taken = 0

    def numbers_in(part: LongColumn, counted: LongColumn | None) -> LongColumn:
        nonlocal taken
        vocabulary, growing = Vocabulary(), ColumnBuilder.like(part, np.empty(0, np.uint32))
        for keys in keys_in(part):
            growing.append(vocabulary.add(keys))
        keys, codes = vocabulary.keys(), growing.finish()
        merged = merge(keys, partial(_counts, codes, counted, len(keys))) if merge else None
        numbers, count = global_numbers(team, keys if merged is None else merged)
        numbers += taken
        taken += count
        return mapped(numbers.take, codes)

    if passes == 1:  # rewritten, so that the table of numbers can go
        return rewritten(np.asarray, numbers_in(column, is_counted))
    pass_of_row = _passes_of_rows(team, column, _folded_keys if merge else keys_in, passes)
    assignment = PassAssignment(workspace, pass_of_row, passes)
    return assignment.merge(assignment.run(lambda _, *rows: numbers_in(*rows), column, is_counted))


def _counts(codes: LongColumn, is_counted: LongColumn | None, keys: int) -> Array:
    counts = np.zeros(keys, np.int64)
    for some, mask in pieces(codes, is_counted):
        counts += np.bincount(some if mask is None else some[mask], minlength=keys)
    return counts


def _passes_of_rows(team: Team, column: LongColumn, keys_in: KeysIn, passes: int) -> LongColumn:
    """The first digit of a key's hash picks its owner, so the second picks its pass."""
    found = ColumnBuilder.like(column, np.empty(0, np.uint32))
    for keys in keys_in(column):
        found.append(spread_keys(keys.data, keys.offsets, team.size * passes) % passes)
    return found.finish()
