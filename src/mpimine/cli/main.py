"""The entry point of every command. It imports nothing heavy before the thread counts are set."""

import gc
import sys
from typing import NoReturn

from mpimine import __version__
from mpimine._utils.errors import UserError
from mpimine.cli.commands import purposes
from mpimine.cli.process import complain, prepare_process, print_result


def main(command: str | None = None) -> NoReturn:
    """Run `mpimine COMMAND ...`, or `python -m mpimine.COMMAND ...` if the command is given."""
    words = sys.argv[1:]
    command = command or (words.pop(0) if words else "--help")
    prepare_process()
    try:
        status = _dispatch(command, words)
    except UserError as error:
        complain(command, error)
        status = 2
    if status:  # HDF5 crashes at exit if a traceback still holds a virtual dataset
        gc.collect()
    gc.freeze()  # no need to search for garbage at exit
    sys.exit(status)


def _dispatch(command: str, words: list[str]) -> int:
    if command in ("-h", "--help", "--version"):
        print_result(__version__ if command == "--version" else _overview())
        return 0
    if command == "scaling":
        import mpi4py

        mpi4py.rc.initialize = False  # it starts MPI jobs, so it must not be one
        from mpimine.cli.scaling import run_alone

        return run_alone(words)
    if any(word.startswith(("-n", "--n-jobs")) for word in words):
        from mpimine.cli.starting import start_ranks

        start_ranks(command, words)
    from mpimine.cli.console import run_command

    return run_command(command, words)


def _overview() -> str:
    lines = [f"  {name:9} {purpose}" for name, purpose in purposes().items()]
    usage = [
        "usage: [mpirun -n RANKS] mpimine COMMAND [--help] ...",
        "       mpimine COMMAND -n RANKS|all ...",
    ]
    return "\n".join([*usage, "", *lines])
