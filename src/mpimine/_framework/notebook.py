"""A result as a notebook shows it: the finding, the notes and a few rows.

Nothing here is collective, since one rank alone may show a result, and nothing reads more than
`tuning.notebook_ranked_rows` rows and one block.
"""

from collections.abc import Callable, Iterable, Sequence
from html import escape

import pyarrow as pa

from mpimine._io.write.cells import first_rows, simple_columns, stacked
from mpimine._io.write.shown import ShownTable
from mpimine._utils.formatting import counted, percent, short
from mpimine._utils.tuning import tuning

SHOWN_ROWS = 10
SHOWN_COLUMNS = 20
SHOWN_CHARACTERS = 120
SHOWN_NOTE_CHARACTERS = 1000
LEFT = ' style="text-align: left"'


def result_html(finding: str, notes: Sequence[str], tables: Iterable[str]) -> str:
    """The whole display, round the HTML of its tables."""
    parts = [f"<p><strong>{escape(short(finding, SHOWN_NOTE_CHARACTERS))}</strong></p>"]
    parts += [f"<p>{escape(short(note, SHOWN_NOTE_CHARACTERS))}</p>" for note in notes]
    # With these classes, the text between two dollar signs is no formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join([*parts, *tables])}</div>'


def table_html(shown: ShownTable, what: str, total: int | None) -> str:
    """A few of this rank's rows under a caption, or nothing if it has none.

    `what` names the rows, and `total` counts them, where that is known without reading them.
    """
    rows, is_ranked = _few_rows(shown)
    if not len(rows):
        return ""
    caption = f"The first {len(rows)} {what}"
    if total is not None:
        caption = f"The first {len(rows)} of {total:,} {what}"
    if len(rows) == total or len(rows) < SHOWN_ROWS:
        caption = f"All {len(rows)} {what}" if len(rows) > 1 else f"All {what}"
    if is_ranked:
        caption += f", by {shown.keys_in(rows)[0][0]}"
    names = [name for name in rows.column_names if not shown.is_detail(name)][:SHOWN_COLUMNS]
    if hidden := rows.num_columns - len(names):
        caption += f", with {counted(hidden, 'column')} left out"
    rows = shown.spelled(pa.table(simple_columns(rows.select(names)), names))

    heads, columns = [], []
    for name, cells in zip(names, rows.columns, strict=True):
        is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        style = "" if is_number else LEFT
        heads.append(f"<th{style}>{escape(short(name, SHOWN_CHARACTERS))}</th>")
        spell = percent if name in shown.shares else _number_text
        spell = "{:,.2f}".format if name in shown.amounts else spell
        texts = (_cell_text(cell, spell) for cell in cells.to_pylist())
        columns.append([f"<td{style}>{escape(short(t, SHOWN_CHARACTERS))}</td>" for t in texts])
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    return (
        f'<p>{escape(caption)}:</p><table class="dataframe"><thead><tr>{"".join(heads)}</tr>'
        f"</thead><tbody>{body}</tbody></table>"
    )


def _few_rows(shown: ShownTable) -> tuple[pa.Table, bool]:
    """The best rows and True; or the first and False, if they have no ranking or are too many."""
    if not shown.ranking:
        return first_rows(shown.blocks, SHOWN_ROWS), False
    firsts, bests, seen = [], [], 0
    for block in shown.blocks:
        firsts.append(first_rows([block], SHOWN_ROWS))
        seen += len(block)
        if seen > tuning.notebook_ranked_rows:
            return stacked(firsts)[:SHOWN_ROWS], False
        bests.append(first_rows([shown.ranked(block)], SHOWN_ROWS))
    best = shown.ranked(stacked(bests))[:SHOWN_ROWS]
    return best, bool(shown.keys_in(best))


def _cell_text(cell: object, spell: Callable[[float], str]) -> str:
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list):
        return ", ".join(_cell_text(member, spell) for member in cell[:SHOWN_CHARACTERS])
    # A whole number may be an id or a year, so it gets no commas.
    return spell(cell) if isinstance(cell, float) else str(cell)


def _number_text(number: float) -> str:
    return f"{number:,.3f}" if 0.1 <= abs(number) < 1e15 else f"{number:.3g}"
