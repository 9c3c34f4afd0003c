"""`apply` with a reduct: write the reduced table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from mpimine._data.tables.codebook import Coding
from mpimine._data.tables.new_rows import (
    RowCoder,
    column_named,
    columns_named,
    kept_columns,
    open_new_table,
    passing_originals,
)
from mpimine._io.sampling import Source
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed
from mpimine._utils.formatting import counted
from mpimine.apply.applier import Applier
from mpimine.core.result import Core


class ReductApplier(Applier[Core]):
    """The kept columns, the reduct's attributes, and the decision if it is there."""

    takes = ("keep",)

    def rows(self, source: Source) -> Iterator[pa.Table]:
        """The reduced table, with cut attributes as bins and the others as written. Collective."""
        model = self.model
        if model.reduct is None:
            raise UserError("the model holds no reduct; make it again, with --reduct")
        table = open_new_table(self.team, source, self.options, model.parameters)
        columns = dict(zip(model.reduct, columns_named(table, model.reduct), strict=True))
        if (decision := column_named(table, model.decision)) is not None:
            columns[model.decision] = decision
        kept = kept_columns(table, self.options.keep, taken=list(columns))
        columns = {table.names[column]: column for column in kept} | columns
        if not columns:
            raise UserError("the model's reduct is empty, so no column is left; --keep some")

        codings = [Coding(n, cuts=c) for n, c in (model.cuts or {}).items() if n in model.reduct]
        cut = [columns[coding.name] for coding in codings]
        plain = {name: column for name, column in columns.items() if column not in cut}
        coder = RowCoder(self.team, table, cut, codings)

        def reduced(bins: Array, originals: list[pa.Array]) -> pa.Table:
            output = dict(zip(plain, originals, strict=True))
            for coding, own in zip(codings, bins.T, strict=True):
                output[coding.name] = pa.array(own, mask=own == coding.size - 1)
            return pa.table({name: output[name] for name in columns})

        blank = [pa.array([], table.original_type(column)) for column in plain.values()]
        yield reduced(np.empty((0, len(cut)), np.int32), blank)
        for batch in coder.batches(originals=list(plain.values())):
            yield reduced(coder.codes(batch), passing_originals(batch))
        coder.settle()
        self._numbering, self._names = table.numbering, list(columns)
        self.inputs = table.numbering.inputs

    def totals(self) -> dict[str, Any]:
        """The fields of the JSON summary."""
        filtered = self._numbering.filtered
        return {
            "rows": self._numbering.total - filtered,
            "filtered": filtered,
            "columns": self._names,
        }

    def describe(self, totals: dict[str, Any]) -> list[str]:
        """The first lines of the readable summary."""
        return [f"{counted(totals['rows'], 'row')}, reduced to {listed(totals['columns'])}"]
