"""Columns of text, as pyarrow holds them.

To fold text is to remove the differences that a person overlooks: `Green  Tea.` folds to
`green tea`.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

# Lower-case letters that Unicode's case folding changes further.
OTHER_LOWER_CASE = {"ß": "ss", "ς": "\N{GREEK SMALL LETTER SIGMA}"}
FEWEST_WORD_LETTERS = 3
SHORT_WORDS = ("no",)
SEVERAL_WORDS = r"\pL{3}.* .*\pL{3}"


def as_text(column: Array | pa.Array) -> pa.Array:
    """A column of any type as plain strings. A null or a NaN becomes ""."""
    if isinstance(column, np.ndarray):
        column = pa.array(column, mask=np.isnan(column) if column.dtype.kind == "f" else None)
    elif pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        column = _spelled_floats(column)
    column = column.cast(pa.string())
    return column.fill_null("") if column.null_count else column


def _spelled_floats(floats: pa.Array) -> pa.Array:
    """A whole number keeps its digits, so that a bar code among NaNs is still the same item."""
    text = pc.if_else(pc.is_nan(floats), None, floats).cast(pa.string())
    values = floats.to_numpy(zero_copy_only=False).astype(np.float64)
    is_long = (np.abs(values) >= 1e9) & (np.abs(values) < 1e16) & (values == np.floor(values))
    if not is_long.any():
        return text
    integers = pa.array(np.where(is_long, values, 0).astype(np.int64))
    return pc.if_else(is_long, integers.cast(pa.string()), text)


def trimmed(column: Array | pa.Array) -> pa.Array:
    """As `as_text`, and without outer blanks."""
    text = as_text(column)
    keys = keys_of(text)
    signed = keys.data.view(np.int8)  # bytes beyond ASCII, which may spell a blank, are low too
    if not len(signed) or signed.min() > ord(" "):
        return text
    edges = (signed.take(at, mode="clip").min() for at in (keys.offsets, keys.offsets - 1))
    return text if min(edges) > ord(" ") else pc.utf8_trim_whitespace(text)


def end_to_end(columns: Sequence[Array | pa.Array]) -> pa.Array:
    """Columns as one array of strings, so that one call to Arrow serves them all."""
    plain = pa.StringArray
    parts = [column if type(column) is plain else as_text(column) for column in columns]
    return as_text(parts[0] if len(parts) == 1 else pa.concat_arrays(parts))


def text_of_objects(values: Iterable[object], encoding: str = "utf-8") -> pa.Array:
    """Python objects as trimmed strings."""

    def spell(value: object) -> str:
        if isinstance(value, bytes):
            return value.decode(encoding)
        # As Arrow spells them, since another rank may hold the same column with a type.
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        if isinstance(value, float | np.floating):
            return "" if np.isnan(value) else str(value).removesuffix(".0")
        return "" if value is None else str(value)

    return trimmed(pa.array(map(spell, values), pa.string()))


def keys_of(text: pa.Array) -> Keys:
    """The same bytes, not copied."""
    bounds = _bounds_of(text)
    return Keys(_bytes_in(text), np.subtract(bounds, bounds[0], dtype=np.int64))


def _bounds_of(text: pa.Array) -> Array:
    if not len(text):
        return np.zeros(1, np.int32)
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)


def _bytes_in(text: pa.Array) -> Array:
    first, last = _bounds_of(text)[[0, -1]]
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[first:last]


def text_of_keys(keys: Keys) -> pa.Array:
    """The other way from `keys_of`."""
    wide = pa.LargeStringArray.from_buffers(
        len(keys), pa.py_buffer(keys.offsets), pa.py_buffer(keys.data)
    )
    try:
        return wide.cast(pa.string())
    except pa.ArrowInvalid:
        raise UserError(
            "one rank holds over 2 GiB of distinct text in a column, the limit; use more ranks"
        ) from None


def without(text: pa.Array, blanked: Array) -> pa.Array:
    """The same cells, with those marked as `blanked` made empty."""
    return pc.if_else(blanked, "", text)


def holds_lists(column: Array | pa.Array) -> bool:
    """Whether each cell holds a list."""
    return not isinstance(column, np.ndarray) and pa.types.is_nested(column.type)


def is_filled(text: pa.Array) -> Array:
    """Which cells aren't empty."""
    return np.diff(_bounds_of(text)) > 0


def mask_of(flags: pa.Array) -> Array:
    """Arrow's booleans as NumPy's."""
    return flags.to_numpy(zero_copy_only=False)


def is_among(text: pa.Array, values: Iterable[str]) -> Array:
    """Which cells equal one of the values."""
    return mask_of(pc.is_in(text, pa.array(values, text.type)))


def contains(text: pa.Array, mark: str) -> Array:
    """Which cells hold an ASCII character. Often none does, which the bytes show quickly."""
    if not (_bytes_in(text) == ord(mark)).any():
        return np.zeros(len(text), bool)
    return mask_of(pc.match_substring(text, mark))


def matches(text: pa.Array, pattern: str) -> Array:
    """Which cells match a regular expression as a whole."""
    return mask_of(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def folded(text: pa.Array) -> pa.Array:
    """Each cell in one Unicode form and lower case, with single blanks and no final full stop."""
    data = keys_of(text).data
    is_ascii = data.max(initial=0) < 128
    if is_ascii:
        text = pc.ascii_lower(text)
    else:
        text = pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))
        for letter, usual in OTHER_LOWER_CASE.items():
            text = pc.replace_substring(text, letter, usual)
    if not is_ascii or keys_of(text).has_odd_blanks():
        text = pc.replace_substring_regex(text, r"\s+", " ")
    if not is_ascii or (data == ord(".")).any():
        text = _replaced(text, pc.ends_with(text, "."), r"([^. ]) ?\.$")
    return without_zero_decimals(text)


def without_zero_decimals(text: pa.Array) -> pa.Array:
    """`10` for `10.0`, which is how pandas writes whole numbers in a column that has gaps."""
    if not (keys_of(text).data == ord(".")).any():
        return text
    return _replaced(text, pc.match_substring(text, ".0"), r"^(-?[0-9]+)\.0+$")


def _replaced(text: pa.Array, candidates: pa.Array, pattern: str) -> pa.Array:
    """The pattern's group in place of its match. Regular expressions are slow, so few try it."""
    if not pc.any(candidates).as_py():
        return text
    changed = pc.replace_substring_regex(text.filter(candidates), pattern, r"\1")
    return pc.replace_with_mask(text, candidates, changed)


def are_codes(folded_text: pa.Array) -> Array:
    """Which folded cells are codes, as `77a` and `m` are, where letter case may carry meaning.

    A name of several words, as `set of 3 tins` is, is no code.
    """
    is_name = mask_of(pc.match_substring_regex(folded_text, SEVERAL_WORDS))
    has_digit = mask_of(pc.match_substring_regex(folded_text, r"\pN"))
    letters = pc.count_substring_regex(folded_text, r"\pL").to_numpy()
    is_short_word = mask_of(pc.is_in(folded_text, pa.array(SHORT_WORDS)))
    return (has_digit & ~is_name) | np.logical_and(letters < FEWEST_WORD_LETTERS, ~is_short_word)
