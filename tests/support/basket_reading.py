"""What the ranks of the pool do for the tests of baskets: read them, and name their items."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from mpimine._data.baskets.collect import read_baskets
from mpimine._data.baskets.options import BasketOptions
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._data.baskets.stream import BasketStream
from mpimine._io.options import ReadOptions
from mpimine._memory.workspace import UNLIMITED
from mpimine._mpi.team import Team
from mpimine._utils.arrays import pieces_of
from tests.support.launching import share

SMALL_BLOCKS = {"text_block_bytes": 24, "basket_batch_baskets": 2}
SMALL_BLOCKS |= {"io_least_block_bytes": 24}
BUDGETS = [300, 3000, UNLIMITED]  # a pass for about each basket; for a few; and one for all


class FlagTeam(Team):
    """Its messages keep their flags, as a command's do."""

    def respell(self, message):
        return message


def named(keys, *blocks):
    names = keys.texts()
    baskets = (basket for offsets, items in blocks for basket in pieces_of(items.tolist(), offsets))
    return [sorted({names[item] for item in basket}) for basket in baskets]


def _arguments(comm, data, options):
    source = data if isinstance(data, Path) else share(comm, data)
    return source, BasketOptions.among(options), ReadOptions.among(options)


def _collect(comm, data, options):
    with warnings.catch_warnings(record=True, action="always") as caught, FlagTeam(comm) as team:
        team.workspace.available_bytes = options.get("available_bytes", UNLIMITED)
        baskets = read_baskets(team, *_arguments(comm, data, options))
    said = " ".join([*(str(warning.message) for warning in caught), *team.notes])
    found = named(baskets.names, *baskets.blocks())
    assert (len(baskets), baskets.records) == (len(found), sum(len(b[1]) for b in baskets.blocks()))
    return found, said, baskets.scheme.to_json(), baskets.filtered, baskets.originals


@dataclass
class Mined:
    baskets: list
    said: str
    scheme: ItemScheme
    filtered: int | None
    originals: dict


def mined(on_ranks, ranks, data, **options):
    """All ranks' baskets, sorted, and what rank 0 knows."""
    parts = on_ranks(ranks, _collect, data, options, tuned=SMALL_BLOCKS)
    _, said, scheme, filtered, originals = parts[0]
    baskets = sorted(basket for part in parts for basket in part[0])
    return Mined(baskets, said, ItemScheme.from_json(scheme), filtered, originals)


def _stream(comm, data, scheme, options):
    found = []
    with FlagTeam(comm) as team:
        team.workspace.available_bytes = options.get("available_bytes", UNLIMITED)
        stream = BasketStream(team, *_arguments(comm, data, options), scheme, options.get("keep"))
        first_row = stream.first_row()
        for batch in stream:
            ids = batch.ids.to_pylist() if stream.has_ids else [None] * len(batch)
            kept = [column.to_pylist() for column in batch.kept]
            items = named(batch.names, (batch.offsets, batch.items))
            found += zip((first_row + batch.rows).tolist(), ids, items, *kept, strict=True)
        assert stream.first_row() == first_row
    return found


def streamed(on_ranks, ranks, data, scheme, **options):
    """Each basket's first row, id, items and kept cells, in order."""
    parts = on_ranks(ranks, _stream, data, scheme, options, tuned=SMALL_BLOCKS)
    return [basket for part in parts for basket in part]
