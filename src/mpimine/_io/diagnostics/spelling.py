"""Values that a reader takes for one, though they are spelled apart, as `Tea` and `tea` are.

Words that fold alike are clearly one value. Codes that fold alike, as `77a` and `77A` do, may be
two, so they are ambiguous. `--spelling fold` or `exact` settles both.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpimine._io.columns.schema import Column
from mpimine._mpi.dictionary import reply_keys, send_keys
from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._native._keys import spread_keys
from mpimine._native.keys import Keys, Vocabulary
from mpimine._utils.ambiguity import reading
from mpimine._utils.arrays import Array

AS_ONE = reading("they are one value", spelling="fold")
AS_TWO = reading("they are two values", spelling="exact")


class Example(NamedTuple):
    """Two spellings that fold alike. Of several examples, the least is shown."""

    column: int
    kept: str
    other: str


def is_folded(spelling: str | None, is_free_text: bool) -> bool:
    """Whether values from such a source are folded under this value of `--spelling`."""
    return spelling == "fold" or (spelling is None and is_free_text)


def usual_spellings(
    team: Team,
    values: Keys,
    counts: Array | Callable[[], Array],
    spelling: str | None,
    describe: Callable[[int], str],
    columns: Array | None = None,
) -> Keys | None:
    """Each value under its most frequent spelling on all ranks; None if none changes. Collective.

    `values` are this rank's distinct values, which `counts` cells each hold. Values of different
    `columns` are never one. `describe(column)` names the values for a message: "the items".
    Call it only for values for which `is_folded` holds. Counts that take work can be given as a
    function, which is called only if some values fold alike.
    """
    if not _may_fold_alike(team, values):
        return None
    from mpimine._io.columns.strings import folded, keys_of, text_of_keys

    keys = keys_of(folded(text_of_keys(values)))
    route = Route(team, spread_keys(keys.data, keys.offsets, team.size))
    columns = np.zeros(len(values), np.int64) if columns is None else columns
    owned = _OwnedSpellings(send_keys(route, values), route.send(columns))
    if not team.max(len(owned.variants)):
        return None
    owned.choose(route.send(np.asarray(counts() if callable(counts) else counts, np.int64)))
    found = team.allgather(owned.examples(codes_are_words=spelling == "fold"))
    for is_code, of_ranks in enumerate(zip(*found, strict=True)):
        if total := sum(count for count, _ in of_ranks):
            example = min(example for _, example in of_ranks if example)
            _tell(team, describe(example.column), example, total, bool(is_code))
    return reply_keys(route, owned.usual())


def _may_fold_alike(team: Team, values: Keys) -> bool:
    """The bytes alone rule it out for most inputs, which then need no Arrow and no shuffle."""
    data = values.data
    has_upper, has_lower = (((data - np.uint8(ord(a))) < 26).any() for a in "Aa")
    has_other = data.max(initial=0) >= 128 or (data == ord(".")).any() or values.has_odd_blanks()
    upper, lower, other = team.allreduce(np.array([has_upper, has_lower, has_other], np.int64))
    return bool(other or (upper and lower))


class _OwnedSpellings:
    """All ranks' spellings of the folded values that this rank owns."""

    def __init__(self, values: Keys, columns: Array) -> None:
        from mpimine._io.columns.strings import folded, keys_of, text_of_keys

        # A spelling is a value in a column. Several ranks may have sent the same one.
        self._spelling_of, firsts = _numbered(values, columns)
        self._text, self._columns = text_of_keys(values.take(firsts)), columns[firsts]
        self._folded = folded(self._text)
        self._groups, _ = _numbered(keys_of(self._folded), self._columns)
        self.variants = np.flatnonzero(np.bincount(self._groups)[self._groups] > 1)
        self._usual = np.arange(len(firsts))

    def choose(self, counts: Array) -> None:
        """Pick the most frequent spelling of each folded value; of equals, the first by bytes."""
        import pyarrow.compute as pc

        totals, groups = np.bincount(self._spelling_of, counts), self._groups
        variants = self.variants[pc.sort_indices(self._text.take(self.variants)).to_numpy()]
        variants = variants[np.lexsort((-totals[variants], groups[variants]))]
        _, firsts, group_of = np.unique(groups[variants], return_index=True, return_inverse=True)
        self._usual[variants] = variants[firsts][group_of]

    def examples(self, codes_are_words: bool) -> list[tuple[int, Example | None]]:
        """For words and then for codes: how many spellings give way, and the least example."""
        import pyarrow.compute as pc

        from mpimine._io.columns.strings import are_codes, mask_of, without_zero_decimals

        rare = np.flatnonzero(self._usual != np.arange(len(self._usual)))
        kept, other = self._text.take(self._usual[rare]), self._text.take(rare)
        is_same_number = mask_of(pc.equal(*map(without_zero_decimals, (kept, other))))
        is_code = are_codes(self._folded.take(rare)) & ~is_same_number & (not codes_are_words)
        pairs = list(map(Example, self._columns[rare].tolist(), kept.tolist(), other.tolist()))
        kinds = ([pairs[i] for i in np.flatnonzero(is_code == kind)] for kind in (False, True))
        return [(len(some), min(some, default=None)) for some in kinds]

    def usual(self) -> Keys:
        """The usual spelling of each value that came, in that order."""
        from mpimine._io.columns.strings import keys_of

        return keys_of(self._text).take(self._usual[self._spelling_of])


def _numbered(values: Keys, columns: Array) -> tuple[Array, Array]:
    """A number for each distinct pair of a value and its column, and where each first stands."""
    pairs = Vocabulary().add(values).astype(np.int64) | columns.astype(np.int64) << 32
    _, firsts, numbers = np.unique(pairs, return_index=True, return_inverse=True)
    return numbers, firsts


def _tell(team: Team, what: str, example: Example, total: int, is_code: bool) -> None:
    spell = repr if (example.kept + example.other).isascii() else ascii
    # A key of several columns has a control character between them.
    kept, other = (spell(text.replace("\x1f", "|")) for text in (example.kept, example.other))
    if is_code:
        more = f", as do {total - 1:,} more" if total > 1 else ""
        message = f"among {what}, the codes {kept} and {other} differ only in spelling{more}"
        team.ambiguous(message, AS_ONE, AS_TWO)
    else:
        more = f", and merged {total - 1:,} more spellings likewise" if total > 1 else ""
        team.note(
            f"among {what}, read {other} as {kept}{more}",
            reading("to keep them apart", spelling="exact"),
        )


def tell_of_condition(team: Team, condition: str, cell: str, is_code: bool) -> None:
    """Say that folding decides whether a cell passes a condition of `--where`."""
    message = f"whether {cell!r} passes {condition} depends on its spelling"
    if is_code:
        team.ambiguous(message, AS_ONE, AS_TWO)
    else:
        team.note(
            f"--where {condition!r} overlooks spelling, as in {cell!r}",
            reading("to compare exactly", spelling="exact"),
        )


class Matcher:
    """Finds the values of new data among those that a model knows.

    A value matches itself; or else the same number, as 10.0 does 10; or else, unless `spelling` is
    "exact", the one known value that folds alike.
    """

    def __init__(self, known: Column, spelling: str | None, what: str) -> None:
        """`known` is a pyarrow array of distinct strings. `what` names them: "the items"."""
        self._known, self._spelling, self._what = known, spelling, what
        self._forms: dict[str, tuple[Column, Array]] = {}
        self._examples: dict[bool, Example] = {}  # by whether they are codes

    def find(self, values: Column) -> Array:
        """Each value's index among the known ones, or -1. Give distinct values, for speed."""
        from mpimine._io.columns.strings import are_codes, folded, without_zero_decimals

        found = _indexes(values, self._known)
        self._find_rest(values, found, without_zero_decimals)
        if self._spelling != "exact" and len(respelled := self._find_rest(values, found, folded)):
            new = values.take(respelled)
            is_code = are_codes(folded(new)) & (self._spelling is None)
            pairs = zip(self._known.take(found[respelled]).tolist(), new.tolist(), strict=True)
            for kind, pair in zip(is_code.tolist(), pairs, strict=True):
                example = Example(0, *pair)
                self._examples[kind] = min(self._examples.get(kind, example), example)
        return found

    def _find_rest(self, values: Column, found: Array, form: Callable[[Column], Column]) -> Array:
        """Fill in `found` where just one known value has the same form. Returns those places."""
        from mpimine._io.columns.strings import keys_of

        rest = np.flatnonzero(found < 0)
        if not len(rest):
            return rest
        if form.__name__ not in self._forms:
            forms = form(self._known)
            numbers = Vocabulary().add(keys_of(forms))
            single = np.flatnonzero(np.bincount(numbers)[numbers] == 1)
            self._forms[form.__name__] = forms.take(single), np.append(single, -1)
        forms, indexes = self._forms[form.__name__]
        found[rest] = indexes[_indexes(form(values.take(rest)), forms)]
        return rest[found[rest] >= 0]

    def report(self, team: Team) -> None:
        """Once all values were looked up, tell of those that matched by folding. Collective."""
        everyone = team.allgather(self._examples)
        for is_code in (False, True):
            if examples := [own[is_code] for own in everyone if is_code in own]:
                _tell(team, f"{self._what} in the model and the data", min(examples), 1, is_code)


def _indexes(values: Column, among: Column) -> Array:
    import pyarrow.compute as pc

    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64)
