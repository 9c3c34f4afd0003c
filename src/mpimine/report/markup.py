"""Pieces of a page. Every function escapes the text that it is given, and bounds its size."""

import base64
import io
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mpimine._utils.formatting import percent, short

MOST_TABLE_BYTES = 900_000
MOST_CELL_CHARACTERS = 400
MOST_UNSEARCHED_ROWS = 10
SEARCH_BOX = '<input type="search" placeholder="Search" aria-label="Search this table">'
# The browser draws the text, so any script works, and a $ in a name is no formula.
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def listing(names: Iterable[str]) -> str:
    """The names with commas between, up to just past what a cell shows."""
    most = MOST_CELL_CHARACTERS + 1
    return ", ".join(name[:most] for name in names)[:most]


class Page:
    """The parts of a page's body, added in order."""

    def __init__(self) -> None:
        self.parts: list[str] = []

    def heading(self, text: str) -> None:
        """Start a section."""
        self.parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        """Add text."""
        self.parts.append(f"<p>{escape(short(text, 5000))}</p>")

    def finding(self, text: str) -> None:
        """Add the sentences that the page opens with."""
        self.parts.append(f'<p class="finding">{escape(short(text, 5000))}</p>')

    def facts(self, facts: Iterable[tuple[str, str]]) -> None:
        """Add texts, each beside its label."""
        entries = (f"<dt>{escape(name)}<dd>{escape(short(text, 5000))}" for name, text in facts)
        self.parts.append(f"<dl>{''.join(entries)}</dl>")

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[Any]],
        total: int = 0,
        which: str = "first",
        shares: Collection[str] = (),
    ) -> None:
        """Add a table that can be sorted, and searched if long.

        `total` counts the rows that these were picked from, and `which` says how they were.
        The columns that `shares` names are shown as percentages.
        """
        lines = []
        size = 0
        are_shares = [name.replace(" ", "_") in shares or name in shares for name in header]
        for row in rows:
            lines.append(f"<tr>{''.join(map(_cell, row, are_shares))}</tr>")
            size += len(lines[-1].encode())
            if size > MOST_TABLE_BYTES:
                break
        total = max(total, len(rows))
        if len(lines) < total:
            self.paragraph(
                f"A sample: the {which} {len(lines):,} of {total:,}. The result file has all."
            )
        search = SEARCH_BOX if len(lines) > MOST_UNSEARCHED_ROWS else ""
        heads = "".join(map(_head, header, rows[0] if rows else header))
        body = "\n".join(lines)
        self.parts.append(
            f'<section>{search}<div class="rows"><table><thead><tr>{heads}</tr></thead>'
            f"<tbody>{body}</tbody></table></div></section>"
        )

    @contextmanager
    def plot(self, description: str, height: float = 3.6) -> Iterator[Axes]:
        """Add what the block draws on the axes, as a picture of this height in inches."""
        with rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
            figure = Figure(figsize=(9, height), layout="constrained")
            yield figure.subplots()
            picture = io.BytesIO()
            figure.savefig(picture, format="svg", dpi=110, metadata={"Date": None})
        source = base64.b64encode(picture.getvalue()).decode()
        self.parts.append(
            f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{source}">'
        )

    def bars(
        self,
        names: Sequence[str],
        values: Sequence[float],
        label: str,
        colours: Any = "C0",
        are_shares: bool = False,
    ) -> None:
        """Add a horizontal bar for each name, from the top down."""
        with self.plot(label, 0.8 + 0.24 * len(names)) as axes:
            axes.barh(
                range(len(names)),
                values,
                color=colours,
                tick_label=[short(name, 40) for name in names],
            )
            axes.set(xlabel=label, ylim=(max(len(names), 1) - 0.4, -0.6), xlim=(0, None))
            if are_shares:
                axes.xaxis.set_major_formatter(percent_tick)
            elif all(float(value).is_integer() for value in values):
                axes.locator_params("x", integer=True)


def percent_tick(share: float, _: float) -> str:
    """A share on an axis."""
    return f"{100 * share:.6g}%"


def _head(name: str, example: Any) -> str:
    alignment = "" if isinstance(example, str) else " class=n"
    return f"<th{alignment}><button>{escape(short(name, 60))}</button></th>"


def _cell(value: Any, is_share: bool) -> str:
    if isinstance(value, str):
        return f"<td>{escape(short(value, MOST_CELL_CHARACTERS))}</td>"
    if value != value:
        return '<td class=n data-value="-Infinity">-</td>'
    if is_share:
        shown = percent(value)
    elif isinstance(value, int):
        shown = f"{value:,}"
    else:
        shown = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f'<td class=n data-value="{str(value).replace("inf", "Infinity")}">{shown}</td>'
