"""A core in files. In HDF5, an attribute is named by its place in `/attributes`."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpimine._framework.job import Rows
from mpimine._io.write import hdf5
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of, pieces_of, spans
from mpimine.core.result import Core

TOTALS = ("rows", "objects", "decision", "disc", "positive")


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


def write_hdf5(team: Team, result: Core, path: Path) -> None:
    """Fill an empty file. Collective."""
    place = {name: index for index, name in enumerate(result.attributes)}

    def places(names: Any) -> Array:
        return np.array([place[name] for name in names], np.int64)

    whole = {f"attributes/{name}": column for name, column in result.attribute_columns().items()}
    whole["witnesses/attribute"] = places(result.core)
    pairs = [result.witnesses[name] for name in result.core]
    whole["witnesses/rows"] = np.array(pairs, np.int64).reshape(-1, 2)
    if result.information_alone is not None:
        whole["attributes/information_alone"] = np.array([*result.information_alone.values()])
    if (found := result.witness_values) is not None:
        for part in ("values", "decisions"):
            whole[f"witnesses/{part}"] = [
                text for name in result.core for text in found[name][part]
            ]
    if (sizes := result.approximations) is not None:
        whole["approximations/decision"] = list(sizes)
        for side in ("lower", "upper"):
            whole[f"approximations/{side}"] = np.array([size[side] for size in sizes.values()])
    if result.reduct is not None:
        whole["reduct"] = places(result.reduct)
    if result.steps is not None:
        whole["steps/attribute"] = places(step["attribute"] for step in result.steps)
        whole["steps/measure"] = [json.dumps(step["measure"]) for step in result.steps]
    if result.reducts is not None:
        whole["reducts/offsets"] = offsets_of(list(map(len, result.reducts)))
        whole["reducts/attributes"] = places(chain(*result.reducts))
    if result.cuts is not None:
        whole["cuts/attribute"] = places(result.cuts)
        whole["cuts/offsets"] = offsets_of(list(map(len, result.cuts.values())))
        whole["cuts/values"] = np.array(list(chain(*result.cuts.values())), np.float64)
    totals = {name: getattr(result, name) for name in (*TOTALS, "filtered", "information")}
    hdf5.write_hdf5(team, path, "core", result.parameters, whole, {}, totals, result.inputs)


def read_hdf5(team: Team, file: h5py.File) -> Core:
    """What `write_hdf5` wrote, in this or an earlier release."""

    def texts(path: str) -> list[str]:
        return file[path].asstr()[:].tolist()

    def named(path: str) -> list[str]:
        places = file[path][:]
        if ((places < 0) | (places >= len(names))).any():
            raise ValueError(f"its {path} is out of range")
        return [names[place] for place in places]

    def by_name(column: str, kind: type) -> Any:
        if (dataset := file.get(f"attributes/{column}")) is not None:
            return dict(zip(names, map(kind, dataset[:]), strict=True))

    names = texts("attributes/name")
    if len(set(names)) < len(names):
        raise ValueError("its attributes' names repeat")
    core = named("witnesses/attribute")
    result = Core(
        comm=team.comm,
        parameters=json.loads(file.attrs["parameters"]),
        attributes=names,
        disc_without=by_name("disc_without", int),
        positive_without=by_name("positive_without", int),
        information_without=by_name("information_without", float),
        information_alone=by_name("information_alone", float),
        witnesses=dict(zip(core, file["witnesses/rows"][:].tolist(), strict=True)),
        **json.loads(file.attrs["totals"]),
    )
    if "witnesses/values" in file:
        values, decisions = texts("witnesses/values"), texts("witnesses/decisions")
        result.witness_values = {
            name: {"values": values[pair], "decisions": decisions[pair]}
            for name, pair in zip(core, spans(0, len(values), 2), strict=True)
        }
    if "approximations" in file:
        lower, upper = (file[f"approximations/{side}"][:].tolist() for side in ("lower", "upper"))
        result.approximations = {
            name: {"lower": lower[place], "upper": upper[place]}
            for place, name in enumerate(texts("approximations/decision"))
        }
    if "reduct" in file:
        result.reduct = named("reduct")
    if "steps" in file:
        steps = zip(named("steps/attribute"), texts("steps/measure"), strict=True)
        result.steps = [{"attribute": name, "measure": json.loads(text)} for name, text in steps]
    if "reducts" in file:
        result.reducts = pieces_of(named("reducts/attributes"), file["reducts/offsets"][:])
    if "cuts" in file:
        cuts = pieces_of(file["cuts/values"][:].tolist(), file["cuts/offsets"][:])
        result.cuts = dict(zip(named("cuts/attribute"), cuts, strict=True))
    return result
