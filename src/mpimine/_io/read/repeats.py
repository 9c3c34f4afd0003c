"""Under mpirun each rank passes its own rows, or else all pass the same. Tell which."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from mpimine._io.diagnostics.copies import counts_once
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import spans

SAMPLED_ROWS = 64
COMPARED_ROWS = 1 << 14  # at once


def own_rows(
    team: Team, replicated: bool | None, rows: int, columns_in: Callable[[slice], Iterable[Any]]
) -> range:
    """Which of its `rows` a rank is to read: its slab if all hold the same. Collective.

    A sample shows that shares differ. Only where it doesn't are all rows compared.
    """
    if team.size == 1 or replicated is False:
        return range(rows)
    is_same = _is_shared(team, rows)
    sample = slice(0, rows, 1 + rows // SAMPLED_ROWS)
    for span in [sample, *(() if replicated else spans(0, rows, COMPARED_ROWS))]:
        is_same = is_same and _is_shared(team, list(map(_checksum, columns_in(span))))
    is_whole = counts_once(team, replicated, rows, is_same)
    return slab(rows, team.rank, team.size) if is_whole else range(rows)


def own_baskets(team: Team, replicated: bool | None, baskets: Iterable[Any]) -> Iterable[Any]:
    """As `own_rows`. An iterator is used up only if all ranks' start alike."""
    if team.size == 1 or replicated is False:
        return baskets
    rest = map(_lasting, baskets)
    first = list(islice(rest, SAMPLED_ROWS))
    if not replicated and not _is_shared(team, _checksum(first)):
        is_used = isinstance(baskets, Iterator) or any(
            isinstance(basket, Iterator) for basket in islice(baskets, SAMPLED_ROWS)
        )
        return chain(first, rest) if is_used else baskets
    held = [*first, *rest]
    own = own_rows(team, replicated, len(held), lambda span: [held[span]])
    return held[own.start : own.stop]


def _lasting(basket: Any) -> Any:
    """A basket that can be gone through twice."""
    return list(basket) if isinstance(basket, Iterator) else basket


def _is_shared(team: Team, value: object) -> bool:
    return all(other == value for other in team.allgather(value))


def _checksum(cells: Any) -> int:
    if isinstance(cells, np.ndarray) and not cells.dtype.hasobject and not cells.dtype.names:
        return zlib.crc32(cells.tobytes())
    if hasattr(cells, "to_pylist"):
        cells = cells.to_pylist()
    elif isinstance(cells, np.ndarray):
        cells = cells.ravel().tolist()
    return zlib.crc32(ascii(list(map(_spelled, cells))).encode())


def _spelled(cell: Any) -> object:
    """Alike on all ranks, though each goes through a set in an order of its own."""
    if isinstance(cell, str | bytes) or not isinstance(cell, Iterable):
        return cell
    return sorted(map(str, cell.items() if isinstance(cell, Mapping) else cell))
