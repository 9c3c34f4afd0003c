"""What the core job will need, for --estimate."""

from mpimine._data.tables.packed import WORKING_COPIES
from mpimine._data.tables.reading import TRACKED_ROW_BYTES
from mpimine._data.tables.sizing import UNKNOWN, size_of_table
from mpimine._framework.estimates import Estimate
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine.core.options import CoreOptions


def estimate(team: Team, source: Source, options: CoreOptions) -> Estimate:
    """The memory and scratch that a rank will need, judged from a sample. Collective."""
    size = size_of_table(team, source, options)
    tracks = size.rows * TRACKED_ROW_BYTES if options.regions is not None else 0
    memory = max(size.reading_bytes, WORKING_COPIES * size.packed_bytes) + tracks
    # The packed rows, and beside them the rows as read, or their partitions and a reduct's classes.
    beside = max(
        size.distinct_rows * size.row_bytes, size.packed_bytes * (3 if options.wants_reduct else 1)
    )
    unknown = UNKNOWN + ("; the work of all reducts" if options.all_reducts else "")
    return Estimate.of(team.workspace, memory, size.packed_bytes + beside + tracks, unknown)
