"""Tell the delimiter from the first lines: a table's rows have one width, and baskets have not."""

import re
from collections import Counter
from itertools import chain

from mpimine._io.cells.spellings import only_numbers
from mpimine._io.csv.rows import Row, sample_rows, split_rows
from mpimine._io.options import BLANKS
from mpimine._utils.errors import UserError

DELIMITERS = "\t;,|"  # on a tie the earlier wins: commas between semicolons are decimal marks
VOTING_ROWS = 500
TITLE_LINES = 3
QUOTED = re.compile(rb'"[^"]*"')
PADDING_TAB = re.compile(rb"[ \t]*([;,|])[ \t]*\t|\t[ \t]*([;,|])")


def usual_width(rows: list[Row]) -> int:
    """The number of cells that most rows have; the greater on a tie."""
    return _commonest([len(row.cells) for row in rows])[0]


def _commonest(widths: list[int]) -> tuple[int, int]:
    return max(Counter(widths).items(), key=lambda pair: pair[::-1], default=(0, 0))


def table_delimiter(lines: list[bytes]) -> str:
    """The delimiter that gives the most rows one and the same number of cells, above one."""
    votes = {delimiter: _votes(lines, delimiter) for delimiter in DELIMITERS + BLANKS}
    best = max(DELIMITERS, key=votes.__getitem__)
    if votes[BLANKS] and _blanks_win(lines, best, votes):
        return BLANKS
    return best if votes[best] else ";"  # a single column, whose commas can only be decimal marks


def _votes(lines: list[bytes], delimiter: str) -> int:
    offsets = split_rows(b"".join(lines), delimiter).offsets[: VOTING_ROWS + 1]
    width, rows = _commonest((offsets[1:] - offsets[:-1]).tolist())
    return rows if width > 1 else 0


def _blanks_win(lines: list[bytes], rival: str, votes: dict[str, int]) -> bool:
    """Prose is full of blanks, so they must do far better than a mark, unless among numbers."""
    if not _splits_numbers(lines, BLANKS):
        return votes[BLANKS] > 2 * votes[rival]
    if rival == "," and not _splits_numbers(lines, rival):  # they are decimal marks
        return votes[BLANKS] >= votes[rival]
    return votes[BLANKS] > votes[rival]


def _splits_numbers(lines: list[bytes], delimiter: str) -> bool:
    return only_numbers(chain.from_iterable(row.cells for row in sample_rows(lines, delimiter)[1:]))


def bare_lines(lines: list[bytes]) -> list[bytes]:
    """The filled lines, without quoted text and without tabs that only pad another mark."""
    unquoted = QUOTED.sub(b"q", b"".join(lines)).splitlines()
    bare = [line.strip() for line in unquoted if line.strip()]
    return [PADDING_TAB.sub(rb"\1\2", line) if b"\t" in line else line for line in bare]


def item_delimiter(lines: list[bytes], where: str) -> str:
    """For rows of any length: the mark that splits the most lines, or else blanks."""
    bare = bare_lines(lines)
    counts = Counter({mark: sum(mark.encode() in line for line in bare) for mark in DELIMITERS})
    (best, most), (second, fewer) = counts.most_common(2)
    if not most:
        return BLANKS
    if _is_only_in_title(best, bare):
        raise UserError(
            f"{where} has {best!r} only in its first lines, and blanks below. Pass a title with "
            "--skip-lines or remarks with --comment, or name the --delimiter"
        )
    if 2 * fewer < most:
        return best
    commas_are_prose = not any(re.search(rb",(?! )", line) for line in bare)  # "beans, red"
    if "," in (best, second) and commas_are_prose:
        return second if best == "," else best
    raise UserError(
        f"{where} has both {best!r} and {second!r} between its items; pick one with --delimiter"
    )


def _is_only_in_title(mark: str, bare: list[bytes]) -> bool:
    last = max(index for index, line in enumerate(bare) if mark.encode() in line)
    below = bare[last + 1 :]
    with_blanks = sum(b" " in line for line in below)
    return last < TITLE_LINES < with_blanks and 2 * with_blanks > len(below)
