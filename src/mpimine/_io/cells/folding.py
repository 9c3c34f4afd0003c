"""Text without the differences that a reader overlooks: `Green  Tea.` folds to `green tea`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._io.cells.strings import keys_of, mask_of
from mpimine._utils.arrays import Array

# Lower-case letters that Unicode's case folding changes further.
OTHER_LOWER_CASE = {"ß": "ss", "ς": "\N{GREEK SMALL LETTER SIGMA}"}
FEWEST_WORD_LETTERS = 3
SHORT_WORDS = ("no",)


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
    """Which folded cells are codes, as `77a` and `m` are, where letter case may carry meaning."""
    has_digit = mask_of(pc.match_substring_regex(folded_text, r"\pN"))
    letters = pc.count_substring_regex(folded_text, r"\pL").to_numpy()
    is_short_word = mask_of(pc.is_in(folded_text, pa.array(SHORT_WORDS)))
    return has_digit | np.logical_and(letters < FEWEST_WORD_LETTERS, ~is_short_word)
