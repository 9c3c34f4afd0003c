"""Our own layouts for inputs in HDF5, which `convert` and `generate` write."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

import numpy as np

from mpimine._io.numbering import InputEntry
from mpimine._io.write.hdf5 import RaggedAppender, hdf5_writer, index_type
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, DType
from mpimine._utils.records import record


@record
class StoredTable:
    """A column of text holds indexes into its `values`, which only rank 0 needs.

    A block has an array for each column, and then one for each of the `spellings`.
    """

    names: list[str]
    dtypes: list[DType]
    rows: int  # on this rank
    blocks: Callable[[], Iterator[list[Array]]]
    values: dict[int, list[str]] = field(default_factory=dict)
    nominal: set[int] = field(default_factory=set)
    spellings: dict[int, DType] = field(default_factory=dict)  # of floats' text, as written
    free_text: set[int] = field(default_factory=set)
    row_labels: set[int] = field(default_factory=set)
    units: dict[int, str] = field(default_factory=dict)
    inputs: Sequence[InputEntry] = ()

    def write_hdf5(
        self, team: Team, path: Path, job: str, parameters: Mapping[str, Any]
    ) -> dict[str, int]:
        """As one matrix where that loses nothing, or else as a group. Returns the totals."""
        matrix_type = self._matrix_type()
        table: dict[str, tuple[Any, ...]]
        if matrix_type is None:
            table = {f"table/{c}": (dtype, self.rows) for c, dtype in enumerate(self.dtypes)}
        else:
            table = {"table": (matrix_type, self.rows, len(self.names))}
        spread = table | {f"spellings/{c}": (kind, self.rows) for c, kind in self.spellings.items()}
        whole: dict[str, Array | list[str]] = {
            **{f"values/{column}": values for column, values in self.values.items()},
            "column_names": self.names,
            "nominal_columns": np.array(sorted(self.nominal), np.int64),
            "free_text_columns": np.array(sorted(self.free_text), np.int64),
            "row_label_columns": np.array(sorted(self.row_labels), np.int64),
        }
        if self.units:
            whole["column_units"] = [self.units.get(c, "") for c in range(len(self.names))]
        totals = {"rows": team.sum(self.rows), "columns": len(self.names)}
        with hdf5_writer(team, path, job, parameters, whole, spread, totals, self.inputs) as out:
            for block in self.blocks():
                columns, spelled = block[: len(self.names)], block[len(self.names) :]
                parts = columns if matrix_type is None else [np.column_stack(columns)]
                for name, rows in zip(spread, parts + spelled, strict=True):
                    out.append(name, rows)
        return totals

    def _matrix_type(self) -> DType | None:
        """The columns' common type, unless it changes their kind or over doubles their size."""
        common = np.result_type(*set(self.dtypes))
        kinds = {dtype.kind.replace("u", "i") for dtype in (common, *self.dtypes)}
        mean_size = np.mean([dtype.itemsize for dtype in self.dtypes])
        return common if len(kinds) == 1 and common.itemsize <= 2 * mean_size else None


@record
class StoredBaskets:
    """Baskets whose items are indexes into `names`."""

    names: list[str]
    blocks: Callable[[], Iterator[tuple[Array, Array]]]  # offsets and items; called twice
    inputs: Sequence[InputEntry] = ()

    def write_hdf5(
        self, team: Team, path: Path, job: str, parameters: Mapping[str, Any]
    ) -> dict[str, int]:
        """As `offsets`, `items` and `item_names`. Returns the totals."""
        baskets = records = 0
        for offsets, items in self.blocks():
            baskets += len(offsets) - 1
            records += len(items)
        spread = RaggedAppender.datasets(team, "", baskets, records, index_type(len(self.names)))
        totals = {
            "transactions": team.sum(baskets),
            "records": team.sum(records),
            "items": len(self.names),
        }
        whole = {"item_names": self.names}
        with hdf5_writer(team, path, job, parameters, whole, spread, totals, self.inputs) as out:
            ragged = RaggedAppender(out, "")
            for block in self.blocks():
                ragged.append(*block)
        return totals
