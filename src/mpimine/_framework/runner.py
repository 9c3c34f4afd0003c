"""The steps round a job's driver that a command and a Python call share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mpimine._framework.budget import open_workspace
from mpimine._framework.job import Job
from mpimine._io.write.formats import ROW_WRITERS, SIDE_FILE_SUFFIXES
from mpimine._io.write.output import check_output, whole_or_nothing
from mpimine._memory.options import MemoryOptions
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.options import Options


def run_job(team: Team, job: Job[Any, Any], source: Any, options: Options) -> Any:
    """The job's result, made within its budget; or its `Estimate`, if that was asked for."""
    if isinstance(options, MemoryOptions):
        open_workspace(team, options)
        if options.estimate:
            if job.estimate is None:
                raise UserError("this job can't tell its needs beforehand; leave out --estimate")
            estimate = job.estimate(team, source, options)
            team.refuse_if_ambiguous()
            return estimate
    result = job.run(team, source, options)
    result.notes = team.share_notes()
    result.time_spellings = team.time_spellings
    return result


def side_paths(job: Job[Any, Any], options: Options) -> dict[str, Path]:
    """The side files that were asked for, by option."""
    return {name: path for name in job.side_files if (path := getattr(options, name))}


def check_side_files(
    team: Team, job: Job[Any, Any], options: Options, inputs: list[Path], taken: Sequence[Path] = ()
) -> None:
    """Refuse, before the work, one that couldn't be written or that has another output's place."""
    places = {path.resolve() for path in taken}
    for path in side_paths(job, options).values():
        if path.resolve() in places:
            raise UserError(f"{path} is named for two outputs; give each a file of its own")
        places.add(path.resolve())
        check_output(team, path, [*SIDE_FILE_SUFFIXES, *job.side_writers], inputs)


@contextmanager
def side_files(team: Team, job: Job[Any, Any], options: Options, result: Any) -> Iterator[None]:
    """Write them now. They take their names when the block ends well."""
    with ExitStack() as files:
        for name, path in side_paths(job, options).items():
            scratch = files.enter_context(whole_or_nothing(team, path))
            suffix = path.suffix.lower()
            with team.phase("write"):
                if suffix in job.side_writers:
                    job.side_writers[suffix](team, result, scratch)
                else:
                    ROW_WRITERS[suffix](team, scratch, job.side_files[name](result))
        yield
