"""Find measurements that were read as words: `12.5 kg`, or numbers among many other words.

Such a column would be left out as an id, or compared for equality. Shares are taken of the rows and
not of each rank's distinct cells, so that they don't depend on the number of ranks.
"""

from collections.abc import Collection

import numpy as np

from mpimine._data.tables.codebook import Legend
from mpimine._data.tables.counting import CountingTables
from mpimine._data.tables.measurements import ROWS_A_LABEL
from mpimine._data.tables.values import Values, share_codes
from mpimine._io.columns.spellings import GROUPED, NO_NUMBER, NUMBER
from mpimine._io.diagnostics import columns as diagnostics
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

PLAIN = f"(?:{NUMBER}|{GROUPED})"
CURRENCY = "[$\N{EURO SIGN}\N{POUND SIGN}\N{YEN SIGN}]"
# A capital right after the digits, as in the seat 12A, is likelier a code's.
UNIT = rf"(?: ?{CURRENCY}|(?: \pL| ?[%°\p{{Ll}}])[\pL/²³]{{0,7}})"
WITH_UNIT = f"-?{CURRENCY} ?{PLAIN}|{PLAIN}{UNIT}"
FRACTION = r"\D*[0-9,]*[0-9][.,][0-9]+\D*"
MOST_UNITS = 3  # `12 Main` and `1st` have more
CODE = r"[\w./-]*\d[\w./-]*|\p{Lu}[\p{Lu}./]* .*\d.*"  # as C536, V58.6 and PC 175
STARTS_NUMBER = np.zeros(256, bool)  # by a cell's first byte; the last two start currency signs
STARTS_NUMBER[list(b"0123456789+-.$\xc2\xe2")] = True


def judge_odd_measurements(
    team: Team, counts: CountingTables, values: list[Values], legend: Legend, ids: Collection[str]
) -> set[str]:
    """Call the attributes ambiguous that are such measurements, and name them. Collective.

    `ids` names the columns in which nearly all rows differ. The codes must be each rank's own.
    """
    found, left_alone = set(), legend.nominal | {len(legend.names) - 1}
    for part in values:
        columns = [column for column in part.spans if column not in left_alone]
        if part.numbers is not None or not columns:
            continue
        tallies = team.allreduce(np.array([_count_cells(part, column) for column in columns]))
        for column, (most_values, like_numbers) in zip(columns, tallies.tolist(), strict=True):
            name = legend.names[column]
            fewest = 0 if name in ids else diagnostics.MOST_LABEL_NUMBERS + 1
            may_measure = like_numbers and most_values >= fewest
            if may_measure and _judge(team, counts, part, column, name, fewest):
                found.add(name)
    return found


def _count_cells(words: Values, column: int) -> tuple[int, int]:
    """A column's distinct cells on this rank, and how many start as a number or a price does."""
    assert words.spellings is not None
    span = words.spans[column]
    starts = words.spellings.offsets[span][~words.is_missing[span]]
    return span.stop - span.start, int(STARTS_NUMBER[words.spellings.data[starts]].sum())


def _judge(
    team: Team, counts: CountingTables, words: Values, column: int, name: str, fewest: int
) -> bool:
    """Whether the column is such a measurement, with at least `fewest` values."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from mpimine._io.columns.strings import is_among, matches, text_of_keys

    assert words.spellings is not None
    cells = text_of_keys(words.spellings.run(words.spans[column]))
    is_number = matches(cells, f"{PLAIN}|{WITH_UNIT}")
    if not team.max(bool(is_number.any())):
        return False
    rows_by_cell = np.zeros(len(cells), np.int64)
    for table in counts:
        np.add.at(rows_by_cell, table.codes[:, column].astype(np.intp), table.weights)

    def count_rows(is_counted: Array) -> int:
        return team.sum(int(rows_by_cell[is_counted].sum()))

    def first(text: pa.Array, most: int) -> list[str]:
        own = text.unique().sort()[: most + 1].tolist()
        return sorted(set().union(*team.allgather(own)))[: most + 1]

    is_known = ~(words.is_missing[words.spans[column]] | is_among(cells, NO_NUMBER))
    rows, numbers = count_rows(is_known), count_rows(is_number)
    if 2 * numbers <= rows:
        return False
    is_plain = matches(cells, PLAIN)
    has_units = 2 * count_rows(is_plain) < numbers
    has_codes = 2 * count_rows(~is_number & matches(cells, CODE)) > rows - numbers
    if has_codes and not has_units:
        return False
    size = int(share_codes(team, words.only(words.columns == column)).totals[0])
    has_fractions = 2 * count_rows(is_number & matches(cells, FRACTION)) > numbers
    may_be_labels = has_codes or diagnostics.ID_NAME.fullmatch(name) or rows >= ROWS_A_LABEL * size
    if size < fewest or (may_be_labels and not has_fractions):
        return False

    odd = cells.filter((is_number if has_units else is_known) & ~is_plain)
    examples = first(odd, diagnostics.MOST_NAMED_WORDS)
    if len(examples) <= diagnostics.MOST_STRAY_WORDS:  # `judge_mixed_columns` names so few
        return False
    if has_units:
        units = first(pc.replace_substring_regex(odd, "[-+0-9., ]", ""), MOST_UNITS)
        if len(units) > MOST_UNITS:
            return False
    diagnostics.judge_odd_measurement(team, name, examples, has_units)
    return True
