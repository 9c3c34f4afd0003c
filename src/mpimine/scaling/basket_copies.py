"""Copies of baskets that are named by a column.

If such a file were read twice, both rows of each purchase would join the same basket, and there
would be no more baskets than before. So a new column numbers the copies, and joins the name.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from mpimine._data.baskets.layouts.table import TableSource
from mpimine._data.baskets.opening import BasketOpener
from mpimine._data.baskets.options import BasketOptions
from mpimine._framework.job import Copies, Rows
from mpimine._io.options import ReadOptions
from mpimine._io.sources import TEXT_OPTIONS
from mpimine._mpi.team import Team


def basket_copies(
    team: Team, inputs: list[Path], options: BasketOptions, count: int
) -> Copies | None:
    """`count` copies of the table, or None if each row or line is a basket by itself."""
    assert isinstance(options, ReadOptions)
    opener = BasketOpener(team, options, options)
    source = opener.open(inputs)
    if not (isinstance(source, TableSource) and source.scheme.basket_columns):
        return None
    scheme, names, column = source.scheme, source.table.names, "copy"
    while column in map(str.casefold, names):
        column += "_"

    def rows() -> Rows:
        for copy in range(count):
            reopened = opener.open(inputs)
            assert isinstance(reopened, TableSource)
            for batch in reopened.table.batches([], range(len(names))):
                numbers = np.full(len(batch.originals[0]), copy)
                yield pa.table([*batch.originals, numbers], names=[*names, column])

    # The roles that were guessed are spelled out, since the new column could change the guess.
    arguments: dict[str, object] = dict.fromkeys((*TEXT_OPTIONS, "encoding", "dataset"))
    arguments |= {
        "layout": scheme.layout,
        "basket_column": ",".join([*scheme.basket_columns, column]),
    }
    if scheme.layout == "long" and len(scheme.item_columns) == 1:
        arguments["item_column"] = scheme.item_columns[0]
    return Copies(rows(), arguments, "Size m is m copies of the baskets, each with its own ids.")
