"""Give equal values equal codes on all ranks. No rank sees all of a column's values.

Each value goes, tagged with its column, to an owner that a hash picks. A column's codes are those
of rank 0's values, then rank 1's, and so on. So they depend on the number of ranks, and nothing
may follow from their order: a `Codebook` has codes that don't.
"""

import numpy as np

from mpimine._data.tables.values import Values
from mpimine._mpi.shuffle import Route, exchange
from mpimine._mpi.team import Team
from mpimine._native._keys import gather_keys, spread_keys
from mpimine._native._order import group_order
from mpimine._native.keys import Keys, Vocabulary, bytes_of
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

TAG_BYTES = 4
MOST_VALUES = 2**32


@record
class SharedValues:
    """Values with the codes that all ranks share."""

    values: Values
    codes: Array  # by entry
    totals: Array  # how many codes each column has


def share_codes(team: Team, values: Values) -> SharedValues:
    """Number each column's values from 0. Collective."""
    keys = _tagged_keys(values)
    route = None
    if team.size > 1:
        route = Route(team, spread_keys(keys.data, keys.offsets, team.size))
        by_owner = keys.take(route.order)
        data = exchange(team, by_owner.data, np.diff(by_owner.offsets[offsets_of(route.counts)]))
        keys = Keys(data, offsets_of(route.send(np.diff(keys.offsets).astype(np.uint32))))
    vocabulary = Vocabulary()
    numbers = vocabulary.add(keys)
    owned = vocabulary.keys()

    tags = gather_keys(owned.data, owned.offsets[:-1].copy(), np.arange(len(owned) + 1) * TAG_BYTES)
    order, counts = group_order(tags.view(np.uint32), len(values.columns))
    counts_by_rank = np.array(team.allgather(counts))
    totals = counts_by_rank.sum(axis=0)
    if totals.max() > MOST_VALUES:
        raise UserError("a column has over 2^32 distinct values, the limit; --ignore it")
    shifts = counts_by_rank[: team.rank].sum(axis=0) - offsets_of(counts)[:-1]
    codes = np.empty(len(owned), np.uint32)
    codes[order] = np.arange(len(owned)) + np.repeat(shifts, counts)
    return SharedValues(values, route.reply(codes[numbers]) if route else codes[numbers], totals)


def _tagged_keys(values: Values) -> Keys:
    """Each entry's key, after its column's place among the values' columns."""
    tags = np.repeat(np.arange(len(values.columns), dtype=np.uint32), np.diff(values.bounds))
    if (keys := values.spellings) is None:
        records = np.empty(len(tags), [("tag", np.uint32), ("number", np.float64)])
        records["tag"], records["number"] = tags, values.numbers
        return Keys.of_numbers(records)
    tag_starts = np.arange(len(tags) + 1) * TAG_BYTES
    offsets = keys.offsets + tag_starts
    # Gather pieces in turn: a tag, its key, the next tag, and so on.
    sources = np.column_stack([len(keys.data) + tag_starts[:-1], keys.offsets[:-1]]).ravel()
    targets = np.column_stack([offsets, offsets + TAG_BYTES]).ravel()[:-1]
    return Keys(gather_keys(np.concatenate([keys.data, bytes_of(tags)]), sources, targets), offsets)
