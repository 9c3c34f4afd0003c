"""A stored core. An attribute is named by its row in `/attributes`."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from mpimine._data.tables.codebook import check_cuts
from mpimine._framework.job import Rows
from mpimine._framework.layout import (
    Contents,
    Dataset,
    Dimension,
    Offsets,
    ResultLayout,
    Stored,
    by_entry,
    check_parameters,
)
from mpimine._utils.arrays import offsets_of, pieces_of, spans
from mpimine.core.options import CoreOptions
from mpimine.core.result import Core

TOTALS = {
    "rows": int,
    "objects": int,
    "decision": str,
    "disc": int,
    "positive": int,
    "filtered": int | None,
    "information": float | int | None,
}
_attributes, _core, _witnesses, _decisions, _chosen = map(
    Dimension, ["attributes", "core attributes", "witnesses", "decisions", "chosen attributes"]
)
_steps, _reducts, _members, _cut_attributes, _cuts = map(
    Dimension, ["steps", "reducts", "members of reducts", "cut attributes", "cuts"]
)

NAME = Dataset("attributes/name", str, _attributes)
# Counts of pairs that are too large for int64 are stored as their digits.
DISC_WITHOUT = Dataset("attributes/disc_without", (np.int64, str), _attributes)
POSITIVE_WITHOUT = Dataset("attributes/positive_without", np.int64, _attributes)
BITS_WITHOUT = Dataset("attributes/information_without", np.float64, _attributes, optional=True)
BITS_ALONE = Dataset("attributes/information_alone", np.float64, _attributes, optional=True)
COLUMNS = [  # of `Core.attribute_columns`
    NAME,
    DISC_WITHOUT,
    POSITIVE_WITHOUT,
    BITS_WITHOUT,
    Dataset("attributes/in_core", np.bool_, _attributes, derived=True),
    Dataset("attributes/significance", np.float64, _attributes, derived=True),
    Dataset("attributes/in_reduct", np.bool_, _attributes, derived=True),
    Dataset("attributes/in_reducts", str, _attributes, derived=True),
]
WITNESSES = [
    Dataset("witnesses/attribute", np.int64, _core, indexes=_attributes),
    Dataset("witnesses/rows", np.int64, _core, 2),
]
WITNESS_VALUES = [  # two for each attribute of the core
    Dataset("witnesses/values", str, _witnesses, optional=True),
    Dataset("witnesses/decisions", str, _witnesses, optional=True),
]
APPROXIMATIONS = [
    Dataset("approximations/decision", str, _decisions, optional=True),
    Dataset("approximations/lower", np.int64, _decisions, optional=True),
    Dataset("approximations/upper", np.int64, _decisions, optional=True),
]
REDUCT = Dataset("reduct", np.int64, _chosen, indexes=_attributes, optional=True)
STEPS = [
    Dataset("steps/attribute", np.int64, _steps, indexes=_attributes, optional=True),
    Dataset("steps/measure", str, _steps, optional=True),  # JSON numbers, of any size
]
REDUCTS = [
    Offsets("reducts/offsets", _reducts, _members, optional=True),
    Dataset("reducts/attributes", np.int64, _members, indexes=_attributes, optional=True),
]
CUTS = [
    Dataset("cuts/attribute", np.int64, _cut_attributes, indexes=_attributes, optional=True),
    Offsets("cuts/offsets", _cut_attributes, _cuts, optional=True),
    Dataset("cuts/values", np.float64, _cuts, optional=True),
]


def pack(result: Core) -> Contents:
    """All of the result, which every rank holds."""
    row_of = {name: row for row, name in enumerate(result.attributes)}

    def numbered(names: Iterable[str]) -> list[int]:
        return [row_of[name] for name in names]

    columns, core = result.attribute_columns(), result.core
    values: dict[Dataset, Any] = {
        each: columns.get(each.path.removeprefix("attributes/")) for each in COLUMNS
    }
    values |= by_entry(WITNESSES, [numbered(core), [result.witnesses[name] for name in core]])
    if result.information_alone is not None:
        values[BITS_ALONE] = list(result.information_alone.values())
    if (found := result.witness_values) is not None:
        for dataset, key in zip(WITNESS_VALUES, ("values", "decisions"), strict=True):
            values[dataset] = [text for name in core for text in found[name][key]]
    if (sizes := result.approximations) is not None:
        bounds = ([size[side] for size in sizes.values()] for side in ("lower", "upper"))
        values |= by_entry(APPROXIMATIONS, [list(sizes), *bounds])
    if result.reduct is not None:
        values[REDUCT] = numbered(result.reduct)
    if (steps := result.steps) is not None:
        measures = [json.dumps(step["measure"]) for step in steps]
        values |= by_entry(STEPS, [numbered(step["attribute"] for step in steps), measures])
    if (reducts := result.reducts) is not None:
        offsets = offsets_of(list(map(len, reducts)))
        values |= by_entry(REDUCTS, [offsets, numbered(chain(*reducts))])
    if (cuts := result.cuts) is not None:
        offsets = offsets_of(list(map(len, cuts.values())))
        values |= by_entry(CUTS, [numbered(cuts), offsets, list(chain(*cuts.values()))])
    return Contents({name: getattr(result, name) for name in TOTALS}, values)


def check(stored: Stored) -> None:
    """Refuse parameters that the job wouldn't have taken."""
    check_parameters(stored.parameters, CoreOptions, ["criterion"], ["missing_words"])


def unpack(stored: Stored) -> Core:
    """The reverse of `pack`."""
    names = stored[NAME]
    if len(set(names)) < len(names):
        raise ValueError("its attributes' names repeat")

    def named(numbers: Iterable[int]) -> list[str]:
        return [names[number] for number in numbers]

    def by_name(dataset: Dataset, kind: type) -> Any:
        if dataset in stored:
            return dict(zip(names, map(kind, stored[dataset]), strict=True))

    numbers, pairs = stored.read(WITNESSES)
    core = named(numbers)
    result = Core(
        comm=stored.comm,
        parameters=stored.parameters,
        attributes=names,
        disc_without=by_name(DISC_WITHOUT, int),
        positive_without=by_name(POSITIVE_WITHOUT, int),
        information_without=by_name(BITS_WITHOUT, float),
        information_alone=by_name(BITS_ALONE, float),
        witnesses=dict(zip(core, pairs.tolist(), strict=True)),
        **stored.totals,
    )
    if WITNESS_VALUES[0] in stored:
        values, decisions = stored.read(WITNESS_VALUES)
        result.witness_values = {
            name: {"values": values[pair], "decisions": decisions[pair]}
            for name, pair in zip(core, spans(0, len(values), 2), strict=True)
        }
    if APPROXIMATIONS[0] in stored:
        result.approximations = {
            decision: {"lower": int(lower), "upper": int(upper)}
            for decision, lower, upper in zip(*stored.read(APPROXIMATIONS), strict=True)
        }
    if REDUCT in stored:
        result.reduct = named(stored[REDUCT])
    if STEPS[0] in stored:
        result.steps = [
            {"attribute": names[number], "measure": json.loads(text)}
            for number, text in zip(*stored.read(STEPS), strict=True)
        ]
    if REDUCTS[0] in stored:
        offsets, numbers = stored.read(REDUCTS)
        result.reducts = pieces_of(named(numbers), offsets)
    if CUTS[0] in stored:
        numbers, offsets, cuts = stored.read(CUTS)
        result.cuts = dict(zip(named(numbers), pieces_of(cuts.tolist(), offsets), strict=True))
        for own_cuts in result.cuts.values():
            check_cuts(own_cuts)
    return result


def rows(result: Core) -> Rows:
    """This rank's rows for CSV and Parquet."""
    import pyarrow as pa

    columns: dict[str, Any] = result.attribute_columns()
    if result.disc >= 2**63:
        columns["disc_without"] = pa.array(columns["disc_without"]).cast(pa.decimal128(38))
    table = pa.table(columns)
    yield table if result.comm.rank == 0 else table[:0]


def region_rows(result: Core) -> Rows:
    """This rank's rows for `--regions`."""
    import pyarrow as pa

    regions, result.regions = result.regions, None  # its scratch files go once it is written
    assert regions
    names = pa.array(["positive", "boundary"])
    nothing = np.empty(0, np.int64), np.empty(0, bool), np.empty(0, np.int64)
    for rows, in_boundary, classes in chain([nothing], regions.blocks()):
        region = names.take(in_boundary.view(np.uint8))
        yield pa.table({"row": rows, "region": region, "class": classes})


LAYOUT = ResultLayout(
    result_type=Core,
    totals=TOTALS,
    entries=[
        *COLUMNS,
        BITS_ALONE,
        *WITNESSES,
        *WITNESS_VALUES,
        *APPROXIMATIONS,
        REDUCT,
        *STEPS,
        *REDUCTS,
        *CUTS,
    ],
    pack=pack,
    unpack=unpack,
    check=check,
)
