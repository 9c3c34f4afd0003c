"""The result of `apply`: its rows, which may wait in scratch, and its readable summary."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from mpi4py import MPI

from mpimine._framework.results import Result
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._utils.formatting import aligned, counted, percent
from mpimine._utils.tuning import tuning

if TYPE_CHECKING:
    import pandas as pd


class SpilledTables:
    """One rank's blocks of rows, of one schema. They can be read any number of times."""

    def __init__(self, blocks: Iterable[pa.Table], workspace: Workspace) -> None:
        self._blocks = SpillPartitions(workspace, most_held=tuning.apply_most_held_bytes)
        for block in blocks:
            self._blocks.append(block)
        self.rows = int(self._blocks.rows[0])

    def __iter__(self) -> Iterator[pa.Table]:
        return (table for (table,) in self._blocks.blocks())


@dataclass(repr=False, eq=False)
class Applied(Result):
    """A model's answers for new data. The rows stay spread over the ranks; `len` is their total.

    Attributes
    ----------
    model : str
        The job that made the model.
    totals : dict
        What the model counted, such as `hit_rate` or `accuracy`.

    Examples
    --------
    >>> import mpimine
    >>> rules = mpimine.induce.decision_rules({"sky": ["sun", "rain"], "walk": ["yes", "no"]})
    >>> mpimine.apply(rules, {"sky": ["rain"], "walk": ["no"]}).totals["accuracy"]
    1.0
    """

    job = "apply"

    comm: MPI.Comm
    model: str
    parameters: dict[str, Any]
    totals: dict[str, Any]
    heading: list[str]  # the model's own words on the totals
    total_rows: int
    output: SpilledTables
    numbered: str | None = None  # a column to which `first_row` is yet to be added
    first_row: int = 0
    first_rows: Sequence[list[Any]] = ()  # a few, for the readable summary

    def __len__(self) -> int:
        return self.total_rows

    def summary(self) -> dict[str, Any]:
        """The job's own fields of what `--json` prints."""
        return {"model": self.model, **self.totals}

    def blocks(self) -> Iterator[pa.Table]:
        """This rank's rows, as at least one Arrow table."""
        for block in self.output:
            if self.numbered and self.first_row:
                place = block.column_names.index(self.numbered)
                numbers = pc.add(block[place], self.first_row).cast(block[place].type)
                block = block.set_column(place, self.numbered, numbers)
            yield block

    def to_arrow(self) -> pa.Table:
        """All rows on rank 0, and none elsewhere; with `replicated=True`, on all. Collective."""
        rows = super().to_arrow()
        with Team(self.comm) as team:
            return team.broadcast(rows) if self.parameters.get("replicated") else rows

    def to_pandas(self) -> "pd.DataFrame":
        """The rows of `to_arrow`, as a data frame. Collective."""
        return self.to_arrow().to_pandas()


SHOWN_ROWS = 10
SHOWN_COLUMNS = 10
SHOWN_CHARACTERS = 40


def with_first_rows(team: Team, applied: Applied) -> Applied:
    """The result, with the first of all ranks' rows on every rank. Collective."""
    own: list[list[Any]] = []
    for block in applied.blocks():
        own += cells_of(block[: SHOWN_ROWS - len(own)], SHOWN_COLUMNS)
        if len(own) == SHOWN_ROWS:
            break
    rows = [row for rows in team.allgather(own) for row in rows]
    return replace(applied, first_rows=rows[:SHOWN_ROWS])


def cells_of(block: pa.Table, most_columns: int) -> list[list[Any]]:
    """The rows of a small block, as Python's values."""
    columns = [column.to_pylist() for column in block.columns[:most_columns]]
    return list(map(list, zip(*columns, strict=True)))


def describe(applied: Applied) -> str:
    """The model's own words, and the first rows."""
    header = next(applied.blocks()).column_names[:SHOWN_COLUMNS]
    rows = [list(map(spell, row)) for row in applied.first_rows]
    if not rows:
        return "\n".join([*applied.heading, "There are no rows to write."])
    title = f"The first {len(rows)} of {len(applied):,} rows:"
    if len(rows) == len(applied):
        title = f"{counted(len(rows), 'row')}:"
    return "\n".join([*applied.heading, title, *aligned(header, rows, left=len(header))])


def finding(applied: Applied) -> str:
    """What the model did with the new data, and how often it was right, if that is known."""
    totals, done = applied.totals, f"The model gave answers for {applied.heading[0]}."
    if "recommendations" in totals:
        done = f"The model made {applied.heading[0]}."
    if totals.get("accuracy") is not None:
        return f"{done} It was right {percent(totals['accuracy'])} of the time."
    if totals.get("hit_rate") is not None:
        return (
            f"{done} With one item hidden in each basket, its list had that item "
            f"{percent(totals['hit_rate'])} of the time, against "
            f"{percent(totals['popularity_hit_rate'])} for the most popular items."
        )
    return done


def spell(value: Any) -> str:
    """A cell as short text."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    text = ", ".join(map(spell, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "..."
