"""Rules in files. docs/rules.md has the layout."""

import json
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from mpimine._framework.job import Rows
from mpimine._io.write.hdf5 import RaggedAppender, Spread, hdf5_writer, index_type
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import spans
from mpimine._utils.tuning import tuning
from mpimine.itemsets import store as itemset_store
from mpimine.rules.algorithm.measures import COUNTS, STANDARD_MEASURES
from mpimine.rules.algorithm.run import RuleRun
from mpimine.rules.algorithm.sets import LONGEST, Sets
from mpimine.rules.algorithm.table import SIDES, RuleTable
from mpimine.rules.kernels._sets import unite
from mpimine.rules.result import Rules

BLOCK_BYTES = 4 << 20


def rows(rules: Rules) -> Rows:
    """This rank's rows for CSV, Parquet and the like."""
    import pyarrow as pa

    names = pa.array(rules.itemsets.item_names, pa.string())
    for block in _in_small_blocks(rules):
        counts = block.counts()
        sides = {side: block.side(side).as_lists(names) for side in SIDES}
        yield pa.table(sides | {name: counts.measure(name) for name in _measures(rules)})


def _in_small_blocks(rules: Rules) -> Iterator[RuleTable]:
    """Blocks whose items take about `BLOCK_BYTES` at most, once they are spelled out."""
    name_bytes = np.array([len(name.encode()) + 4 for name in rules.itemsets.item_names])
    for block in rules.run.blocks():
        itemsets = block.itemsets
        rule_bytes = name_bytes.take(itemsets.items).sum() / max(len(itemsets), 1)
        step = int(BLOCK_BYTES / (rule_bytes + 8 * len(_measures(rules)))) + 1
        yield from map(block.take, spans(0, max(len(block), 1), step))


def _measures(rules: Rules) -> list[str]:
    return [*STANDARD_MEASURES, *rules.parameters.get("measures", ())]


def write_hdf5(team: Team, rules: Rules, path: Path) -> None:
    """Fill an empty file. Collective."""
    spread = {**itemset_store.datasets(team, rules.itemsets), **_datasets(team, rules)}
    whole = itemset_store.item_datasets(rules.itemsets)
    totals = {"itemsets": rules.itemsets.totals(), "advice": rules.advice}
    with hdf5_writer(
        team, path, "rules", rules.parameters, whole, spread, totals, rules.inputs
    ) as out:
        itemset_store.append_itemsets(out, rules.itemsets)
        ragged = {side: RaggedAppender(out, f"rules/{side}") for side in SIDES}
        for block in rules.run.blocks():
            own_rows = block.itemset_rows.take(block.columns["itemset"])
            side_rows = [block.columns[f"{side}_row"] for side in SIDES]
            out.append("rules/itemset_rows", np.column_stack([own_rows, *side_rows]))
            for side in SIDES:
                sets = block.side(side)
                ragged[side].append(sets.offsets, sets.items)
            counts = block.counts()
            for name in _measures(rules):
                out.append(f"rules/{name}", counts.measure(name))


def _datasets(team: Team, rules: Rules) -> Spread:
    """The shapes of this rank's share of `/rules`."""
    count = len(rules.run)
    spread: dict[str, tuple[object, ...]] = {"rules/itemset_rows": (np.uint32, count, 3)}
    for name in _measures(rules):
        spread[f"rules/{name}"] = (np.int64 if name in COUNTS else np.float64, count)
    item_type = index_type(len(rules.itemsets.item_names))
    for side in SIDES:
        items = rules.run.items_on[side]
        spread |= RaggedAppender.datasets(team, f"rules/{side}", count, items, item_type)
    return spread


def read_hdf5(team: Team, file: h5py.File) -> Rules:
    """What `write_hdf5` wrote; each rank takes a slab of the rules. Collective."""
    itemsets = itemset_store.read_hdf5(team, file)
    own = slab(len(file["rules/count"]), team.rank, team.size)
    blocks = list(spans(own.start, own.stop, tuning.rule_block_rules)) or [slice(0, 0)]
    tables = (read_block(file, span, itemsets.transactions) for span in blocks)
    run = RuleRun(tables, team.workspace)
    parameters = json.loads(file.attrs["parameters"])
    return Rules.of(team, itemsets, run, parameters, json.loads(file.attrs["totals"])["advice"])


def read_block(file: h5py.File, span: slice, transactions: int) -> RuleTable:
    """Some consecutive rules."""
    group = file["rules"]
    left, right = (_read_side(group[side], span, len(file["item_names"])) for side in SIDES)
    own_rows, left_rows, right_rows = group["itemset_rows"][span].T.copy()
    both, left_counts, right_counts = (group[name][span] for name in COUNTS)
    counts_fit = (both > 0) & (both <= np.minimum(left_counts, right_counts))
    counts_fit &= np.maximum(left_counts, right_counts) <= transactions
    if not counts_fit.all() or (left.lengths() + right.lengths() > LONGEST).any():
        raise ValueError("the counts or lengths of its rules are impossible")

    items, subsets = unite(left.offsets, left.items, right.offsets, right.items)
    rows, firsts, numbers = np.unique(own_rows, return_index=True, return_inverse=True)
    columns = {
        "itemset": numbers.astype(np.uint32),
        "right": subsets,
        "antecedent_row": left_rows,
        "consequent_row": right_rows,
        "antecedent_count": left_counts.astype(np.uint32),
        "consequent_count": right_counts.astype(np.uint32),
    }
    itemsets = Sets(left.offsets + right.offsets, items).take(firsts)
    return RuleTable(columns, itemsets, rows, both[firsts].astype(np.uint32), transactions)


def _read_side(group: h5py.Group, span: slice, item_count: int) -> Sets:
    """The kernels check no bounds, so what a file says of them is checked here."""
    offsets = group["offsets"][span.start : span.stop + 1].astype(np.int64)
    lengths = np.diff(offsets)
    if len(lengths) != span.stop - span.start or not ((lengths > 0) & (lengths < LONGEST)).all():
        raise ValueError("the offsets of its rules are out of order")
    items = group["items"][offsets[0] : offsets[-1]].astype(np.uint32)
    if len(items) != offsets[-1] - offsets[0] or (items >= item_count).any():
        raise ValueError("the items of its rules are out of range")
    return Sets(offsets - offsets[0], items)
