"""Find the dataset or group to read."""

from collections.abc import Callable, Iterator
from pathlib import Path
from posixpath import dirname
from typing import TypeAlias

import h5py

from mpimine._io.changes import Stamp
from mpimine._io.diagnostics.formats import ANY_DATASET
from mpimine._io.hdf5.opening import check_strings
from mpimine._utils.errors import UserError, listed

Node: TypeAlias = h5py.Dataset | h5py.Group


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
