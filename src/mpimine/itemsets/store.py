"""Itemsets in files."""

import json
from pathlib import Path

import h5py
import numpy as np

from mpimine._data.baskets.scheme import ItemScheme
from mpimine._framework.job import Rows
from mpimine._io.write.hdf5 import Appender, RaggedAppender, Spread, Whole, hdf5_writer, index_type
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, joined, spans
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.trie import SpelledSets, Trie, records_of
from mpimine.itemsets.result import Itemsets


def rows(result: Itemsets) -> Rows:
    """This rank's rows for CSV and Parquet."""
    import pyarrow as pa

    names = pa.array(result.item_names, pa.string())
    for block in result.trie.blocks():
        itemsets = pa.LargeListArray.from_arrays(block.offsets, names.take(block.items))
        yield pa.table(
            {
                "itemset": itemsets,
                "count": block.counts,
                "support": block.counts / result.transactions,
            }
        )


def write_hdf5(team: Team, result: Itemsets, path: Path) -> None:
    """Fill an empty file. Collective."""
    with hdf5_writer(
        team,
        path,
        "itemsets",
        result.parameters,
        item_datasets(result),
        datasets(team, result),
        result.totals(),
        result.inputs,
    ) as out:
        append_itemsets(out, result)


def read_hdf5(team: Team, file: h5py.File) -> Itemsets:
    """The itemsets in a saved result of itemsets or rules, spread over the ranks. Collective."""
    names = file["item_names"].asstr()[:].tolist()
    item_counts = file["item_counts"][:]
    if not len(set(names)) == len(names) == len(item_counts):
        raise ValueError("its item names don't match their counts")
    parameters = json.loads(file.attrs["parameters"])
    totals = json.loads(file.attrs["totals"])
    totals = totals.get("itemsets", totals)  # a file of rules keeps both one level down
    if "scheme" in totals:
        totals["scheme"] = ItemScheme.from_json(totals["scheme"])
    if item_counts.max(initial=0) > totals["transactions"]:
        raise ValueError("its items' counts are out of range")
    trie = Trie(team, _own_records(team, file["itemsets"], item_counts))
    integers = file["integer_items"][:] if "integer_items" in file else ()
    if not all(0 <= item < len(names) for item in integers):
        raise ValueError("its integer items are out of range")
    return Itemsets.of(
        team,
        trie,
        names,
        item_counts,
        parameters.get("itemsets", parameters),
        **totals,
        originals={names[item]: int(names[item]) for item in integers},
    )


def _own_records(team: Team, group: h5py.Group, item_counts: Array) -> Array:
    offsets, items, counts = group["offsets"], group["items"], group["count"]
    if len(offsets) != len(counts) + 1 or offsets[0] != 0 or offsets[-1] != len(items):
        raise ValueError("its offsets don't match its itemsets")
    own = slab(len(counts), team.rank, team.size)
    parts = []
    for span in spans(own.start, own.stop, tuning.write_block_rows):
        bounds = offsets[span.start : span.stop + 1].astype(np.int64)
        if bounds[0] < 0 or bounds[-1] > len(items) or np.diff(bounds).min() < 1:
            raise ValueError("its offsets don't rise")
        block = SpelledSets(bounds - bounds[0], items[bounds[0] : bounds[-1]], counts[span])
        _require_sound(block, item_counts)
        parts.append(records_of(block))
    return joined(parts, np.uint32, 3)


def _require_sound(block: SpelledSets, item_counts: Array) -> None:
    """The kernels trust their input. HDF5's readers report a ValueError as damage to the file."""
    if block.items.min() < 0 or block.items.max() >= len(item_counts):
        raise ValueError("its items are out of range")
    is_in_order = block.items[1:] < block.items[:-1]
    is_in_order[block.offsets[1:-1] - 1] = True  # from one itemset to the next
    if not is_in_order.all():
        raise ValueError("an itemset's items are out of order")
    rarest = block.items[block.offsets[:-1]]
    if block.counts.min() < 1 or (block.counts > item_counts[rarest]).any():
        raise ValueError("its counts are out of range")


def item_datasets(result: Itemsets) -> Whole:
    """The items, which a file of rules has too."""
    datasets: Whole = {"item_names": result.item_names, "item_counts": result.item_counts}
    is_integer = [
        name in result.originals and name.removeprefix("-").isdecimal()
        for name in result.item_names
    ]
    if any(is_integer):
        return {**datasets, "integer_items": np.flatnonzero(is_integer)}
    return datasets


def datasets(team: Team, result: Itemsets) -> Spread:
    """The shapes of what `append_itemsets` writes."""
    rows = int(result.trie.own_by_length.sum())
    ragged = RaggedAppender.datasets(
        team, "itemsets", rows, result.trie.own_items, index_type(len(result.item_names))
    )
    return {**ragged, "itemsets/count": (np.int64, rows)}


def append_itemsets(out: Appender, result: Itemsets) -> None:
    """Write this rank's itemsets."""
    ragged = RaggedAppender(out, "itemsets")
    for block in result.trie.blocks(index_type(len(result.item_names))):
        ragged.append(block.offsets, block.items)
        out.append("itemsets/count", block.counts)
