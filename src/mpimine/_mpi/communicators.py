"""Communicators in pickles, and the check that one can be used."""

import os
from typing import Any

from mpi4py import MPI

from mpimine._utils.errors import UserError

_THIS_PROCESS = os.urandom(8)
_PICKLED: dict[int, MPI.Comm] = {}  # by id, which stays theirs while they are held here


def ticket_of(comm: MPI.Comm) -> dict[str, Any]:
    """What stands for a communicator in a pickle."""
    _PICKLED[id(comm)] = comm
    return {
        "process": _THIS_PROCESS,
        "key": id(comm),
        "rank": comm.rank if comm else 0,
        "size": comm.size if comm else 0,
        "is_world": comm == MPI.COMM_WORLD,
    }


def communicator_of(ticket: dict[str, Any]) -> MPI.Comm:
    """The same communicator, in the process that made the ticket.

    Elsewhere, what one rank held alone works as before. One rank's share of a larger result gets
    the null communicator, so it keeps its own rows and refuses collective calls.
    """
    world = MPI.COMM_WORLD
    if ticket["process"] == _THIS_PROCESS and _PICKLED[ticket["key"]]:
        return _PICKLED[ticket["key"]]
    if ticket["size"] == 1:
        return MPI.COMM_SELF
    if ticket["is_world"] and (ticket["rank"], ticket["size"]) == (world.rank, world.size):
        return world
    return MPI.COMM_NULL


def usable(comm: Any) -> MPI.Comm:
    """The communicator, if ranks can talk through it."""
    if not isinstance(comm, MPI.Comm):
        raise UserError(f"comm must be an mpi4py communicator or None, not {comm!r}")
    if not comm:
        raise UserError(
            "comm is null or freed. A pickle holds only one rank's share of a result; "
            "to take all of it elsewhere, use `save` and `mpimine.load`"
        )
    return comm
