"""What the induce job will need, for --estimate."""

import numpy as np

from mpimine._data.tables.packed import KeyLayout
from mpimine._data.tables.sizing import UNKNOWN, size_of_table
from mpimine._framework.estimates import Estimate
from mpimine._io.diagnostics.columns import MOST_LABEL_NUMBERS
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine.induce.algorithm.intervals import MOST_GAPS
from mpimine.induce.algorithm.table import ROUND_BYTES, working_bytes
from mpimine.induce.options import InduceOptions


def estimate(team: Team, source: Source, options: InduceOptions) -> Estimate:
    """The memory that a rank will need, judged from a sample. Collective."""
    size = size_of_table(team, source, options)
    layout, planes = size.layout, None
    if options.cutting == "auto":  # a wide field may be a measurement: a float, with many cuts
        is_wide = layout.bits > MOST_LABEL_NUMBERS.bit_length()
        planes = int(np.where(is_wide, MOST_GAPS, layout.bits).sum())
        greatest = ~np.uint64(0) >> np.where(is_wide, 0, 64 - layout.bits).astype(np.uint64)
        layout = KeyLayout.of(np.zeros_like(greatest), greatest, layout.order.tolist())
    memory = max(
        size.reading_bytes, working_bytes(layout, size.distinct_rows, planes) + ROUND_BYTES
    )
    return Estimate.of(team.workspace, memory, 0, f"{UNKNOWN}; the rules themselves")
