"""What the core job will need, for --estimate."""

from dataclasses import replace

from mpimine._data.tables.packed import WORKING_COPIES
from mpimine._data.tables.reading import TRACKED_ROW_BYTES
from mpimine._data.tables.sizing import UNKNOWN, size_of_table
from mpimine._framework.estimates import Estimate, linear_seconds
from mpimine._io.files import paths_in
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine.core.driver import run_core
from mpimine.core.options import CoreOptions


def estimate(team: Team, source: Source, options: CoreOptions) -> Estimate:
    """A rank's memory and scratch, and the job's time, judged from a sample. Collective."""
    size = size_of_table(team, source, options)
    tracks = size.rows * TRACKED_ROW_BYTES if options.regions is not None else 0
    memory = max(size.reading_bytes, WORKING_COPIES * size.packed_bytes) + tracks
    # The packed rows, and beside them the rows as read, or their partitions and a reduct's classes.
    beside = max(
        size.distinct_rows * size.row_bytes, size.packed_bytes * (3 if options.wants_reduct else 1)
    )
    unknown = UNKNOWN + ("; the work of all reducts" if options.all_reducts else "")
    needs = Estimate.of(team.workspace, memory, size.packed_bytes + beside + tracks, unknown)
    # A reduct's time depends on what is found, and that of scratch or --regions on the disk.
    is_core_alone = not (options.wants_reduct or options.all_reducts or options.regions)
    if team.max(needs.scratch_bytes) or not (is_core_alone and paths_in(source)):
        return needs
    team.refuse_if_ambiguous()
    so_far = team.clock.age()
    with team.phase("sample"):
        try:
            seconds = linear_seconds(
                team, source, lambda ranks, some: run_core(ranks, some, options)
            )
        except UserError:  # on all ranks; the whole table may well lack a sample's fault
            return needs
    return replace(needs, seconds=team.max(int(1000 * (so_far + seconds))) / 1000)
