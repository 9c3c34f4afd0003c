"""Stored decision rules. They are in codes, which `/codebook` explains."""

import json
from itertools import chain
from typing import Any

import numpy as np

from mpimine._data.tables.codebook import Codebook, Coding, check_cuts, value_order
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
from mpimine._mpi.slabs import slab
from mpimine._utils.arrays import offsets_of, pieces_of
from mpimine.induce.options import InduceOptions
from mpimine.induce.result import DecisionRules, DecisionRuleTable

TOTALS: dict[str, Any] = {"rows": int, "filtered": int, "uncovered": int}
TOTALS |= {"by_nearness": bool | None, "default_code": int | None, "validation": dict | None}
_columns, _values, _cuts, _decisions = map(Dimension, ["columns", "values", "cuts", "decisions"])

CODEBOOK = [  # of the attributes, and then the decision
    Dataset("codebook/name", str, _columns),
    Dataset("codebook/kind", str, _columns),  # "bins", "numbers" or "words"
    Offsets("codebook/value_offsets", _columns, _values),
    Dataset("codebook/values", str, _values),
    Offsets("codebook/cut_offsets", _columns, _cuts),
    Dataset("codebook/cuts", np.float64, _cuts),
]
OBJECTS = Dataset("objects_by_decision", np.int64, _decisions)


def _rule_datasets(group: str) -> list[Dataset]:
    """In the order of the fields of a table of rules."""
    rules, conditions = Dimension(group), Dimension(f"conditions of {group}")
    return [
        Offsets(f"{group}/offsets", rules, conditions),
        Dataset(f"{group}/attribute", np.int32, conditions, indexes=_columns),
        Dataset(f"{group}/low", np.int32, conditions),
        Dataset(f"{group}/high", np.int32, conditions),
        Dataset(f"{group}/decision", np.int32, rules, indexes=_decisions),
        Dataset(f"{group}/covered", np.int64, rules),
        Dataset(f"{group}/correct", np.int64, rules),
    ]


RULES, FALLBACKS = _rule_datasets("rules"), _rule_datasets("fallbacks")
_places = Dimension("places in the list")
DECIDED = Dataset("decided", np.int64, _places, 2, optional=True)


def pack(result: DecisionRules) -> Contents:
    """All of the result, which every rank holds."""
    values = by_entry(CODEBOOK, _codebook_values(result.codebook))
    values |= by_entry(RULES, result.table) | by_entry(FALLBACKS, result.fallback_table)
    values[OBJECTS], values[DECIDED] = result.objects_by_decision, result.decided
    totals = {name: total for name in TOTALS if (total := getattr(result, name)) is not None}
    return Contents(totals, values)


def check(stored: Stored) -> None:
    """Refuse parameters that new rows couldn't be read by, and impossible totals."""
    reading = ["missing_words", "spelling", "date_format"]
    check_parameters(stored.parameters, InduceOptions, [], reading)
    totals = stored.totals
    if totals.get("default_code") is not None:
        if not 0 <= totals["default_code"] < stored.size(_decisions):
            raise ValueError("its default decision is out of range")
        stored.require_size(_places, stored.size(RULES[0].rows) + 1)
    if (validation := totals.get("validation")) is not None:
        numbers = [validation.get(name) for name in ("folds", "accuracy", "majority")]
        if not all(isinstance(number, int | float) for number in numbers):
            raise ValueError("its validation lacks a number")


def unpack(stored: Stored) -> DecisionRules:
    """The reverse of `pack`."""
    codebook = _codebook(stored)
    stored.require_size(_decisions, codebook.codings[-1].size)
    return DecisionRules(
        comm=stored.comm,
        parameters=stored.parameters,
        codebook=codebook,
        table=_checked(DecisionRuleTable(*stored.read(RULES)), codebook),
        fallback_table=_checked(DecisionRuleTable(*stored.read(FALLBACKS)), codebook),
        objects_by_decision=stored[OBJECTS].tolist(),
        decided=stored[DECIDED],
        **stored.totals,
    )


def _codebook_values(codebook: Codebook) -> list[Any]:
    codings = codebook.codings
    values, cuts = [each.values for each in codings], [each.cuts or [] for each in codings]
    kinds = [
        "bins" if each.cuts is not None else "numbers" if each.is_numeric else "words"
        for each in codings
    ]
    ragged = [(offsets_of(list(map(len, lists))), list(chain(*lists))) for lists in (values, cuts)]
    return [[each.name for each in codings], kinds, *chain(*ragged)]


def _codebook(stored: Stored) -> Codebook:
    names, kinds, value_offsets, values, cut_offsets, cuts = stored.read(CODEBOOK)
    values, cuts = pieces_of(values, value_offsets), pieces_of(cuts.tolist(), cut_offsets)
    for kind, own_values, own_cuts in zip(kinds, values, cuts, strict=True):
        check_cuts(own_cuts)
        if kind not in ("bins", "numbers", "words") or len(set(own_values)) < len(own_values):
            raise ValueError("its codebook has an unknown kind, or a value twice")
        if kind == "numbers":
            value_order(own_values, is_numeric=True)  # raises for a value that is no number
    return Codebook(
        [
            Coding(name, own_values, kind != "words", own_cuts if kind == "bins" else None)
            for name, kind, own_values, own_cuts in zip(names, kinds, values, cuts, strict=True)
        ]
    )


def _checked(table: DecisionRuleTable, codebook: Codebook) -> DecisionRuleTable:
    """The kernel trusts the codes to be in range."""
    _, attribute, low, high, _, covered, correct = table
    sizes = np.array([coding.size for coding in codebook.codings])
    conditions_fit = (attribute < len(sizes) - 1) & (low >= 0) & (low <= high)
    conditions_fit &= high < sizes[attribute]
    if not (conditions_fit.all() and ((correct > 0) & (correct <= covered)).all()):
        raise ValueError("its rules are out of range")
    return table


def rows(result: DecisionRules) -> Rows:
    """This rank's rows for CSV and Parquet. A list ends with its default."""
    import pyarrow as pa

    own = slab(len(result) + (result.decided is not None), result.comm.rank, result.comm.size)
    rules = [result.with_default(number) for number in own]
    conditions = [json.dumps(rule.conditions, ensure_ascii=False) for rule in rules]
    more = {}
    if result.decided is not None:
        decided, right = result.decided[own.start : own.stop].T
        more = {"decided": pa.array(decided), "right": pa.array(right)}
    yield pa.table(
        {
            "conditions": pa.array(conditions, pa.string()),
            "decision": pa.array([rule.decision for rule in rules], pa.string()),
            "covered": pa.array([rule.covered for rule in rules], pa.int64()),
            "correct": pa.array([rule.correct for rule in rules], pa.int64()),
            **more,
        }
    )


LAYOUT = ResultLayout(
    result_type=DecisionRules,
    totals=TOTALS,
    entries=[*CODEBOOK, OBJECTS, *RULES, *FALLBACKS, DECIDED],
    pack=pack,
    unpack=unpack,
    check=check,
)
