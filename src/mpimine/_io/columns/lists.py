"""Lists of items that are written as text, as pandas saves a column of lists: `['tea', 'jam']`.

JSON's arrays, NumPy's `['tea' 'jam']` and `[1 2]`, and a database's `{tea,jam}` are such lists too.
"""

import ast
import json
import re
from contextlib import suppress

import pyarrow as pa

from mpimine._io.columns.spellings import LIST, NO_NUMBER

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A value in NumPy's wrapper, as in np.int64(7); a quoted one; or all up to the next comma.
ITEM = re.compile(rf"np\.\w+\(({QUOTED}|[^)]*)\)|({QUOTED})|([^\s,][^,]*)")
BLANK_SEPARATED = re.compile(r"[-\d.\s]+")


def parsed_lists(text: pa.Array) -> pa.Array:
    """The cells as Arrow's lists of strings. A cell that spells no list is one item."""
    coded = text.dictionary_encode()
    lists = pa.array(map(_items_of, coded.dictionary.to_pylist()), pa.large_list(pa.string()))
    return lists.take(coded.indices)


def _items_of(cell: str) -> list[str]:
    if not LIST.fullmatch(cell):
        return [] if cell in ("()", "set()", *NO_NUMBER) else [cell]
    if BLANK_SEPARATED.fullmatch(inner := cell[1:-1]):
        return inner.split()
    return [_unquoted(wrapped or quoted) or bare for wrapped, quoted, bare in ITEM.findall(inner)]


def _unquoted(item: str) -> str:
    if "\\" in item:
        for unescaped in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return str(unescaped(item)).encode().decode()  # which refuses a lone surrogate
    return item[1:-1] if item.startswith(("'", '"')) else item
