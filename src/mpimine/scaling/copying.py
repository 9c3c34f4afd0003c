"""Write copies of an input to one file. A sweep runs this on one rank, since reading needs MPI.

The one argument is JSON: the job, its inputs, its options, the number of copies and the file. The
output is JSON too: the fields of a `Workload`, a refusal, or nothing if no file is needed.
"""

import json
import sys
from pathlib import Path
from typing import Any

from mpimine._framework.budget import open_workspace
from mpimine._framework.registry import find_job
from mpimine._io.write.formats import ROW_WRITERS
from mpimine._io.write.output import whole_or_nothing
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import Keywords, as_flags
from mpimine._utils.errors import UserError


class CopyingTeam(Team):
    """A team whose messages name options by their flags, as the user of `scaling` does."""

    def respell(self, message: str) -> str:
        return message

    def spell(self, options: Keywords) -> str:
        return as_flags(options)


def write_copies(
    name: str, inputs: list[str], arguments: dict[str, Any], count: int, output: str
) -> dict[str, Any]:
    """Write the file, and return how the job's options must change in order to read it."""
    job, path = find_job(name), Path(output)
    assert job.synthetic
    assert job.synthetic.copies
    with CopyingTeam() as team:
        options = job.options.among(arguments)
        open_workspace(team, options)
        copies = job.synthetic.copies(team, list(map(Path, inputs)), options, count)
        team.refuse_if_ambiguous()
        if copies is None:
            return {}
        # An input must keep its values as they are.
        unguarded = {"for_spreadsheets": False} if path.suffix == ".csv" else {}
        with whole_or_nothing(team, path) as scratch:
            ROW_WRITERS[path.suffix](team, scratch, copies.rows, **unguarded)
    return {"arguments": copies.arguments, "growth": copies.growth}


if __name__ == "__main__":
    try:
        answer = write_copies(*json.loads(sys.argv[1]))
    except UserError as error:
        answer = {"refusal": str(error)}
    sys.stdout.write(json.dumps(answer))
