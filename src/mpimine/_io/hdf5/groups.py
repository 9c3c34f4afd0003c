"""A group as a table: which of its members are its columns."""

import h5py
import numpy as np

from mpimine._io.hdf5.nodes import Node, dangling, follow
from mpimine._utils.arrays import DType

NETCDF_DIMENSION = b"This is a netCDF dimension but not a netCDF variable"  # so it holds no data


class Members:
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
    members = Members(node)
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
