"""Objects that hold a communicator, and can still be copied and pickled."""

import os
from typing import Any

from mpi4py import MPI

from mpimine._utils.errors import UserError
from mpimine._utils.records import record

_THIS_PROCESS = os.urandom(8)
_PICKLED: dict[int, MPI.Comm] = {}  # by id, which stays theirs while they are held here


@record(frozen=True)
class _Ticket:
    """What stands for a communicator in a pickle."""

    process: bytes
    key: int
    rank: int
    size: int
    is_world: bool

    @classmethod
    def of(cls, comm: MPI.Comm) -> "_Ticket":
        _PICKLED[id(comm)] = comm
        rank, size = (comm.rank, comm.size) if comm else (0, 0)
        return cls(_THIS_PROCESS, id(comm), rank, size, comm == MPI.COMM_WORLD)

    def communicator(self) -> MPI.Comm:
        world = MPI.COMM_WORLD
        if self.process == _THIS_PROCESS and _PICKLED[self.key]:
            return _PICKLED[self.key]
        if self.size == 1:
            return MPI.COMM_SELF
        if self.is_world and (self.rank, self.size) == (world.rank, world.size):
            return world
        return MPI.COMM_NULL  # the other ranks' shares are out of reach


class Portable:
    """A copy shares its communicators. So does a pickle, in the process that made it.

    Elsewhere, what one rank held alone works as before. One rank's share of a larger result keeps
    its own rows, and refuses collective calls.
    """

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: _Ticket.of(value) if isinstance(value, MPI.Comm) else value
            for name, value in vars(self).items()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = value.communicator() if isinstance(value, _Ticket) else value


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
