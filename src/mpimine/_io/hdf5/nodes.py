"""Find the dataset or group to read, and the members of a group that are its columns."""

from collections.abc import Callable, Iterator
from pathlib import Path
from posixpath import dirname
from typing import TypeAlias

import h5py
import numpy as np

from mpimine._io.diagnostics.inputs import ANY_DATASET
from mpimine._io.files import Stamp
from mpimine._io.hdf5.opening import check_strings
from mpimine._utils.arrays import DType
from mpimine._utils.errors import UserError, listed

Node: TypeAlias = h5py.Dataset | h5py.Group
NETCDF_DIMENSION = b"This is a netCDF dimension but not a netCDF variable"  # so it holds no data


class NoSuchNode(UserError):
    """`--dataset` names nothing in this file."""


def choose(file: h5py.File, dataset: str | None, fits: Callable[[Node], bool]) -> Node | None:
    """The node that `--dataset` names, or else the only one that fits, in whatever file."""
    path = choose_path(file, dataset, fits)
    return None if path is None else file[path]


def choose_path(file: h5py.File, dataset: str | None, fits: Callable[[Node], bool]) -> str | None:
    """As `choose`, by the node's path in this file."""
    dataset = None if dataset == ANY_DATASET else dataset
    nodes: dict[str, Node] = {"/": file["/"]}
    file.visititems(lambda name, node: nodes.update({f"/{name}": node}))
    _refuse_pandas(file, nodes, dataset)
    if dataset is not None and isinstance(follow(file, dataset), Node):
        return dataset
    if dataset is not None and (target := dangling(file, dataset)):
        raise UserError(f"--dataset: {dataset} of {file.filename} is {target}; restore that")
    candidates = _fitting(nodes, fits) or _fitting(dict(_linked(nodes)), fits)
    if dataset is not None:
        raise NoSuchNode(
            f"--dataset: {file.filename} has no dataset or group {dataset}; "
            f"it offers {listed(candidates) or 'nothing'}"
        )
    if len(candidates) > 1:
        raise UserError(f"{file.filename} holds {listed(candidates)}; pick one with --dataset")
    return candidates[0] if candidates else None


def _fitting(nodes: dict[str, Node], fits: Callable[[Node], bool]) -> list[str]:
    """A matrix in a group that fits, with as many rows as its columns, is one of those."""
    found = {path: node for path, node in nodes.items() if isinstance(node, Node) and fits(node)}
    return [
        path
        for path, node in found.items()
        if not (dirname(path) in found and _is_vector_in(found[dirname(path)], node))
    ]


def _is_vector_in(group: h5py.Group, node: Node) -> bool:
    if not isinstance(node, h5py.Dataset) or node.ndim != 2:
        return False
    members = (follow(group, name) for name in group)
    shapes = {member.shape for member in members if isinstance(member, h5py.Dataset)}
    return {shape for shape in shapes if shape and len(shape) == 1} == {node.shape[:1]}


def _linked(nodes: dict[str, Node]) -> Iterator[tuple[str, Node]]:
    """What the groups' links to other files lead to."""
    for path, group in nodes.items():
        for name in group if isinstance(group, h5py.Group) else ():
            is_external = isinstance(group.get(name, getlink=True), h5py.ExternalLink)
            if is_external and (node := follow(group, name)) is not None:
                yield f"{path.rstrip('/')}/{name}", node


def follow(group: h5py.Group, path: str) -> Node | None:
    """The node at a path, through any links; None if there is none, or a link leads nowhere."""
    try:
        node = group[path]
    except (KeyError, RuntimeError):  # the latter for a circle of links
        if isinstance(group.get(path, getlink=True), h5py.HardLink):
            raise  # it is there, but damaged
        return None
    if node.id.fileno != group.id.fileno:
        check_strings(Stamp.of(Path(node.file.filename)))
    return node


def dangling(group: h5py.Group, path: str) -> str | None:
    """What a link on the way to a path fails to reach, in words; None if there is no such link."""
    steps = path.strip("/").split("/")
    for depth in range(1, len(steps) + 1):
        start = "/".join(steps[:depth])
        link = group.get(start, getlink=True)
        if link is None:
            return None
        if follow(group, start) is None:
            target = f"{link.filename}:{link.path}" if hasattr(link, "filename") else link.path
            return f"a link to {target}, which is missing"
    return None


def _refuse_pandas(file: h5py.File, nodes: dict[str, Node], dataset: str | None) -> None:
    for path, node in nodes.items():
        is_inside = dataset is None or f"/{dataset.strip('/')}/".startswith(f"{path}/")
        if is_inside and "pandas_type" in node.attrs:
            raise UserError(
                f"{file.filename} is in pandas' own HDF5 layout; "
                "save the frame with to_parquet instead"
            )


class GroupMembers:
    """The datasets of a group, in the order of creation if the file tracks it, or else by name."""

    def __init__(self, group: h5py.Group) -> None:
        self._group = group
        order = sorted(group, key=int) if all(name.isdecimal() for name in group) else list(group)
        nodes = {name: follow(group, name) for name in order}
        self.datasets: dict[str, h5py.Dataset] = {
            name: node for name, node in nodes.items() if _has_rows(node)
        }
        self.columns = {name: d for name, d in self.datasets.items() if _is_column(d)}
        lengths = set(map(len, (self.columns or self.datasets).values()))
        self.rows = lengths.pop() if len(lengths) == 1 else None
        self.left_out = [name for name, d in self.datasets.items() if len(d) != self.rows]
        # A link that leads nowhere may well have been a column.
        self.names = [
            name
            for name, node in nodes.items()
            if node is None or (name in self.datasets and len(node) == self.rows)
        ]

    def cell_types(self) -> list[DType]:
        """The type of a row of each of `names`, with its shape."""
        return [_cell_type(self.datasets.get(name)) for name in self.names]

    def unreadable(self) -> dict[int, str]:
        """The links among `names` that lead nowhere."""
        return {
            column: str(dangling(self._group, name))
            for column, name in enumerate(self.names)
            if name not in self.datasets
        }

    def columns_of_length(self, rows: int) -> list[str]:
        """The paths of the plain columns that have so many rows."""
        return [dataset.name for dataset in self.columns.values() if len(dataset) == rows]

    def shapes(self) -> list[str]:
        """Each dataset with its shape, for a message."""
        return [f"{name}: {'x'.join(map(str, d.shape))}" for name, d in self.datasets.items()]


def is_table(node: Node) -> bool:
    """Whether it is a matrix, a compound dataset, or a group of several columns of one length."""
    if isinstance(node, h5py.Dataset):
        return node.ndim == (1 if node.dtype.names else 2)
    members = GroupMembers(node)
    return members.rows is not None and len(members.columns) > 1


def _has_rows(node: Node | None) -> bool:
    if not isinstance(node, h5py.Dataset) or not node.ndim:
        return False
    label = node.attrs["NAME"] if "NAME" in node.attrs else None  # noqa: SIM401 (a miss is slow)
    return not (isinstance(label, bytes) and label.startswith(NETCDF_DIMENSION))


def _is_column(dataset: h5py.Dataset) -> bool:
    return dataset.ndim == 1 and not dataset.dtype.names


def _cell_type(dataset: h5py.Dataset | None) -> DType:
    if dataset is None:
        return np.dtype(float)
    return dataset.dtype if dataset.ndim == 1 else np.dtype((dataset.dtype, dataset.shape[1:]))
