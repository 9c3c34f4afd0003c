"""Saved models, what is done with each, and seeded damage to their files."""

import json
import random

import h5py
import numpy as np
import pandas as pd

import mpimine
from mpimine._io.hdf5.checksums import CHECKSUMS_ATTRIBUTE, METHOD_ATTRIBUTE
from mpimine.apply import apply
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from mpimine.induce import decision_rules
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules

_rng = np.random.default_rng(0)
POINTS = pd.DataFrame(_rng.normal(size=(90, 2)) + np.arange(90)[:, None] % 3 * 6, columns=[*"xy"])
VISITS = POINTS.assign(site=["a", "b\0c"] * 45, when=np.arange(90).astype("M8[s]"))
TABLE = POINTS.assign(k=np.arange(90) % 4, d=[*"pqr"] * 30)
BASKETS = [[item for item in "abcdef" if _rng.random() < 0.5] or ["a"] for _ in range(60)]

# Each makes its result on one rank.
MODELS = {
    "core": lambda comm: find_core(TABLE, comm=comm, reduct=True, discretize="quantile"),
    "induce": lambda comm: decision_rules(TABLE, comm=comm, discretize="quantile"),
    "itemsets": lambda comm: frequent_itemsets(BASKETS, 0.1, comm=comm),
    "rules": lambda comm: association_rules(
        BASKETS, comm=comm, min_support=0.1, min_confidence=0.5
    ),
    "dbscan": lambda comm: DBSCAN(
        1, min_samples=3, group_by="site", time="when", time_eps=40, standardize=True, comm=comm
    ).fit(VISITS),
    "hdbscan": lambda comm: HDBSCAN(5, comm=comm).fit(POINTS),
    "apply": lambda comm: apply(MODELS["induce"](comm), TABLE, comm=comm, explain=True),
}
NEW_DATA = {"core": TABLE, "induce": TABLE, "rules": BASKETS, "dbscan": VISITS, "hdbscan": POINTS}
PLACES = ("data", "attributes", "metadata", "end")


def save_model(comm, kind, path):
    MODELS[kind](comm).save(path)


def remove_checksums(file):
    """Make an open result like one of an earlier release."""
    del file.attrs[CHECKSUMS_ATTRIBUTE], file.attrs[METHOD_ATTRIBUTE]


def copy_as_released(source, target):
    """A copy with no checksums, in the oldest format of HDF5, as earlier releases wrote it."""

    def copy(name, node):
        if isinstance(node, h5py.Dataset):
            new.create_dataset(name, data=node[:], dtype=node.dtype)

    with h5py.File(source) as old, h5py.File(target, "w") as new:
        new.attrs.update(old.attrs)
        remove_checksums(new)
        del new.attrs["time_spellings"]
        old.visititems(copy)


def uses_of(comm, kind, path):
    """Each way to read a saved result, as a function that gives this rank's answer."""

    def loaded():
        result = mpimine.load(path, comm=comm)
        result = getattr(result, "result_", result)
        return str(result), json.dumps(result.summary(), default=str), result.parameters

    def applied():
        data = NEW_DATA[kind][comm.rank :: comm.size]
        return apply(path, data, comm=comm, replicated=False).to_pandas().to_csv()

    uses = [loaded, applied] if kind in NEW_DATA else [loaded]
    if kind == "itemsets":
        uses.append(lambda: association_rules(path, comm=comm).to_pandas().to_csv())
    if kind == "hdbscan":
        uses.append(lambda: HDBSCAN(8, comm=comm).fit(path).labels_.tolist())
    return uses


def bytes_by_place(path):
    """The offsets of a file's datasets, of its attributes' text, and of all else but padding."""
    content, places = path.read_bytes(), {"data": [], "attributes": []}

    def add(_, node):
        if isinstance(node, h5py.Dataset) and (start := node.id.get_offset()):
            places["data"].append(range(start, start + node.id.get_storage_size()))

    with h5py.File(path) as file:
        file.visititems(add)
        for text in [*file.attrs, *file.attrs.values()]:
            if isinstance(text, str) and (start := content.find(text.encode())) >= 0:
                places["attributes"].append(range(start, start + len(text)))
    taken = {offset for spans in places.values() for span in spans for offset in span}
    rest = [at for at in range(len(content)) if at not in taken and any(content[at : at + 8])]
    return places | {"metadata": [rest], "end": [range(len(content))]}


def damaged_copies(path, count, seed):
    """The place, the offset and the bytes of copies that have one bit flipped, or are cut short."""
    content, places, rng = path.read_bytes(), bytes_by_place(path), random.Random(seed)
    for place in rng.choices(PLACES, (5, 5, 5, 1), k=count):
        spans = places[place]
        offset = rng.choice(rng.choices(spans, [len(span) ** 0.5 for span in spans])[0])
        copy = bytearray(content)
        if place == "end":
            del copy[offset:]
        else:
            copy[offset] ^= 1 << rng.randrange(8)
        yield place, offset, copy


def outcome_of(use, sound_answer):
    """One of "same", "changed", "damaged" and "refused", which is for any other cause."""
    try:
        return "same" if use() == sound_answer else "changed"
    except mpimine.UserError as error:
        return "damaged" if "damaged" in str(error) else "refused"
