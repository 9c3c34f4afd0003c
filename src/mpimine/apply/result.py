"""The result of `apply`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from mpi4py import MPI

from mpimine._framework.results import Result
from mpimine._mpi.shuffle import gather
from mpimine._mpi.team import Team
from mpimine.apply.spool import SpilledTables

if TYPE_CHECKING:
    import pandas as pd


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
    spool: SpilledTables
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
        for block in self.spool:
            if self.numbered and self.first_row:
                place = block.column_names.index(self.numbered)
                numbers = pc.add(block[place], self.first_row).cast(block[place].type)
                block = block.set_column(place, self.numbered, numbers)
            yield block

    def to_pandas(self) -> "pd.DataFrame":
        """All rows on rank 0, and none elsewhere; with `replicated=True`, on all. Collective."""
        with Team(self.comm) as team:
            own = pa.concat_tables(map(decoded, self.blocks()))
            rows = pa.concat_tables(gather(team, own) or [own[:0]])
            return (team.broadcast(rows) if self.parameters.get("replicated") else rows).to_pandas()


def decoded(block: pa.Table) -> pa.Table:
    """The block with plain values where it has a dictionary of them, also inside lists."""
    return block.cast(pa.schema(field.with_type(_plain(field.type)) for field in block.schema))


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_large_list(kind):
        return pa.large_list(_plain(kind.value_type))
    return kind.value_type if pa.types.is_dictionary(kind) else kind
