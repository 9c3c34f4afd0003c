"""Run a command on all ranks, and end a user's error with one message and status 2."""

import gc
import time

from mpimine._mpi import launch
from mpimine._utils.errors import UserError
from mpimine.cli.commands import find_command
from mpimine.cli.console import Console
from mpimine.cli.parsing import parse
from mpimine.cli.printing import complain


def run_command(command: str, words: list[str]) -> int:
    """Returns the exit status."""
    console = Console()
    if cure := launch.wrong_launcher(console):
        _refuse_launcher(command, cure)
        return 2
    try:
        with console:
            _run(console, command, words)
    except UserError as error:
        if console.is_root:
            complain(command, error)
        console.comm.Barrier()  # so that no rank's exit cuts the message off
        return 2
    return 0


def _refuse_launcher(command: str, cure: str) -> None:
    found = launch.launcher()
    if found and found.place:
        time.sleep(1)  # a launcher may kill the first process, which speaks, when another ends
    else:
        complain(command, UserError(cure))


def _run(console: Console, command: str, words: list[str]) -> None:
    arguments = parse(command, words, console.warn)
    gc.freeze()  # what the imports made is no garbage
    gc.enable()
    console.quiet = arguments.pop("quiet", False)
    console.as_json = arguments.pop("json", False)
    if "help" in arguments:
        console.show({}, arguments["help"])
    else:
        find_command(command).run(console, arguments)
