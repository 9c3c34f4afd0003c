"""Decision rules in files."""

import json
from pathlib import Path

import h5py
import numpy as np

from mpimine._data.tables.codebook import Codebook
from mpimine._framework.job import Rows
from mpimine._io.write import hdf5
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine.induce.result import DecisionRules, RuleTable

TOTALS = ("rows", "filtered", "uncovered")


def rows(result: DecisionRules) -> Rows:
    """This rank's rows for CSV and Parquet."""
    import pyarrow as pa

    rules = [result[number] for number in slab(len(result), result.comm.rank, result.comm.size)]
    conditions = [json.dumps(rule.conditions, ensure_ascii=False) for rule in rules]
    yield pa.table(
        {
            "conditions": pa.array(conditions, pa.string()),
            "decision": pa.array([rule.decision for rule in rules], pa.string()),
            "covered": pa.array([rule.covered for rule in rules], pa.int64()),
            "correct": pa.array([rule.correct for rule in rules], pa.int64()),
        }
    )


def write_hdf5(team: Team, result: DecisionRules, path: Path) -> None:
    """Fill an empty file. Collective."""
    whole = result.codebook.datasets("codebook")
    for group, table in [("rules", result.table), ("fallbacks", result.fallback_table)]:
        whole |= {f"{group}/{name}": column for name, column in table._asdict().items()}
    whole["objects_by_decision"] = np.array(result.objects_by_decision, np.int64)
    totals = {name: getattr(result, name) for name in TOTALS}
    hdf5.write_hdf5(team, path, "induce", result.parameters, whole, {}, totals, result.inputs)


def read_hdf5(team: Team, file: h5py.File) -> DecisionRules:
    """What `write_hdf5` wrote."""
    result = DecisionRules(
        comm=team.comm,
        parameters=json.loads(file.attrs["parameters"]),
        codebook=Codebook.read(file["codebook"]),
        table=RuleTable(*(file[f"rules/{name}"][:] for name in RuleTable._fields)),
        fallback_table=RuleTable(*(file[f"fallbacks/{name}"][:] for name in RuleTable._fields)),
        objects_by_decision=file["objects_by_decision"][:].tolist(),
        **json.loads(file.attrs["totals"]),
    )
    if not (_is_sound(result, result.table) and _is_sound(result, result.fallback_table)):
        raise ValueError("its rules are out of range")
    return result


def _is_sound(result: DecisionRules, table: RuleTable) -> bool:
    """Whether all holds that the kernel relies on."""
    offsets, attribute, low, high, decision, covered, correct = table
    sizes = np.array([coding.size for coding in result.codebook.codings])
    return bool(
        len(offsets) - 1 == len(decision) == len(covered) == len(correct)
        and offsets[0] == 0
        and offsets[-1] == len(attribute) == len(low) == len(high)
        and (np.diff(offsets) >= 0).all()
        and ((attribute >= 0) & (attribute < len(sizes) - 1)).all()
        and ((low >= 0) & (low <= high) & (high < sizes[attribute])).all()
        and ((decision >= 0) & (decision < sizes[-1])).all()
        and ((correct > 0) & (correct <= covered)).all()
        and len(result.objects_by_decision) == sizes[-1]
    )
