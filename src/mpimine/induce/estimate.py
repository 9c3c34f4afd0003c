"""What the induce job will need, for --estimate."""

from mpimine._data.tables.sizing import UNKNOWN, size_of_table
from mpimine._framework.estimates import Estimate
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine.induce.algorithm.table import working_bytes
from mpimine.induce.options import InduceOptions


def estimate(team: Team, source: Source, options: InduceOptions) -> Estimate:
    """The memory that a rank will need, judged from a sample. Collective."""
    size = size_of_table(team, source, options)
    memory = max(size.reading_bytes, working_bytes(size.layout, size.distinct_rows))
    return Estimate.of(team.workspace, memory, 0, f"{UNKNOWN}; the rules themselves")
