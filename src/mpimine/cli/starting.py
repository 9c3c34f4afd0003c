"""`-n N`: the command becomes its MPI library's launcher, which runs the command on N ranks."""

import os
import signal
from argparse import ArgumentParser, ArgumentTypeError
from typing import NoReturn

from mpimine._mpi import launchers
from mpimine._mpi.launchers import MOST_RANKS
from mpimine._utils.errors import UserError

FLAGS = ("-n", "--n-jobs")


def rank_count(word: str) -> int:
    """The ranks that the value of `-n` stands for."""
    if word in ("all", "-1"):
        return launchers.most_ranks()
    if not (word.isdecimal() and 1 <= int(word) <= MOST_RANKS):
        raise ArgumentTypeError(f"give a number of ranks from 1 to {MOST_RANKS}, or `all`")
    return int(word)


class _RankParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see --help)")


def start_ranks(command: str, words: list[str]) -> None:
    """If the words ask for several ranks and no launcher has started any, never return."""
    parser = _RankParser(add_help=False, allow_abbrev=False)
    parser.add_argument(*FLAGS, type=rank_count, default=1)
    if launchers.is_launched() or {"-h", "--help"} & {*words}:
        return
    given, others = parser.parse_known_args(words)
    if given.n_jobs == 1:
        return
    import mpi4py

    mpi4py.rc.initialize = False  # the library is loaded only to find its launcher
    launch, variables = launchers.local_launch(given.n_jobs)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and not by a launcher
        signal.signal(ignored, signal.SIG_DFL)
    launch += ["-m", "mpimine", command, "-n", str(given.n_jobs), *others]
    try:
        os.execve(launch[0], launch, variables)
    except OSError as error:
        raise UserError(f"can't start ranks with {launch[0]}: {error.strerror}") from None
