"""Print to streams that may be closed or full."""

import os
import sys
from typing import TextIO

from mpimine._utils.errors import UserError


def print_result(text: object) -> None:
    """Print to stdout. A reader that has left, as `head` does, is no fault; a full disk is one."""
    error = _print(text, sys.stdout)
    if error and not isinstance(error, BrokenPipeError):
        raise UserError(f"can't write to standard output: {error.strerror}")


def print_note(text: str) -> None:
    """Print to stderr, if anyone can read it."""
    _print(text, sys.stderr)


def complain(command: str, error: Exception) -> None:
    """Print the one message with which a command fails."""
    print_note(f"mpimine {command}: error: {error}")


def _print(text: object, stream: TextIO | None) -> OSError | None:
    if stream is None:  # closed before Python started
        return None
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again at exit
        return error
    return None
