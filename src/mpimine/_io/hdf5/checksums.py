"""A result's checksums: the CRC-32 of each dataset and of each attribute, as zlib computes it.

A CRC is linear. That of two runs of bytes A and B, laid end to end, is

    crc(A B) = crc(A) * x^(8 len(B)) + crc(B)     modulo the CRC's polynomial, where + is XOR

So each rank takes the CRC of its own rows and shifts it past the bytes that follow them. The XOR of
all ranks' terms is the dataset's CRC, however the rows were shared out.
"""

import json
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import h5py
import numpy as np
from mpi4py import MPI

from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._native._crc import crc32, shifted
from mpimine._native.keys import bytes_of
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

# Root attributes. Either tells that the file has checksums, so damage to one can't hide them.
CHECKSUMS_ATTRIBUTE, METHOD_ATTRIBUTE = "mpimine_checksums", "mpimine_checksum_method"
METHOD = "crc32"
STRINGS_AT_ONCE = 1 << 16


class DatasetChecksum(NamedTuple):
    """What was written at one path."""

    dtype: str  # as NumPy spells it
    shape: list[int]
    crc: int  # of the rows' bytes; strings of any length are in UTF-8, each with a NUL after it

    @classmethod
    def of(cls, values: Array) -> Self:
        """Of a whole dataset."""
        is_text = values.dtype.hasobject
        crc = _crc_of_strings(map(str.encode, values)) if is_text else crc32(bytes_of(values).data)
        return cls(values.dtype.str, list(values.shape), crc)


@record
class Checksums:
    """Of all that mpimine wrote to a file. What a user has added since is not listed."""

    attributes: dict[str, int]  # the CRC of each value's text
    datasets: dict[str, DatasetChecksum]

    @classmethod
    def of_file(cls, file: h5py.File) -> Self | None:
        """The checksums that the file holds, or None for a file of an earlier release."""
        if CHECKSUMS_ATTRIBUTE not in file.attrs and METHOD_ATTRIBUTE not in file.attrs:
            return None
        try:
            text = file.attrs[CHECKSUMS_ATTRIBUTE]
            listed = json.loads(text)
            datasets = {path: DatasetChecksum(*each) for path, each in listed["datasets"].items()}
            checksums = cls(listed["attributes"], datasets)
            if checksums.to_json() == text:
                return checksums
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise damaged(file, "its list of checksums is missing or has changed")

    def to_json(self) -> str:
        """The two lists, and their own CRC."""
        listed = {"attributes": self.attributes, "datasets": self.datasets}
        return json.dumps(listed | {"crc": crc32(json.dumps(listed).encode())})

    def add_attributes(self, attributes: Mapping[str, object]) -> None:
        """List these root attributes too."""
        self.attributes |= {name: _crc_of_attribute(value) for name, value in attributes.items()}

    def check_attributes(self, file: h5py.File) -> None:
        """Refuse a file in which a listed attribute is missing or has changed."""
        for name, crc in self.attributes.items():
            if name not in file.attrs or _crc_of_attribute(file.attrs[name]) != crc:
                raise damaged(file, f"its attribute {name!r} is missing or fails its checksum")

    def check_datasets(self, team: Team, file: h5py.File) -> None:
        """The same for datasets. Each rank reads its slab of each, in small blocks. Collective."""
        terms = []
        for path, (dtype, shape, _) in self.datasets.items():
            node = file.get(path)
            if not isinstance(node, h5py.Dataset):
                raise damaged(file, f"it lacks {path}")
            if node.dtype.str != dtype or node.shape != tuple(shape):
                raise damaged(file, f"the type or the shape of its {path} has changed")
            terms.append(_own_term(team, node))
        for (path, written), crc in zip(self.datasets.items(), combined(team, terms), strict=True):
            if crc != written.crc:
                raise damaged(file, f"its {path} fails its checksum")


def damaged(file: h5py.File, finding: str) -> UserError:
    """The refusal of a damaged result."""
    return UserError(f"{file.filename} is damaged: {finding}; copy it again, or run its job again")


def combined(team: Team, terms: list[int]) -> list[int]:
    """Each dataset's CRC, from this rank's `shifted` term of it. Collective."""
    return team.allreduce(np.array(terms, np.uint32), MPI.BXOR).tolist()


def _own_term(team: Team, dataset: h5py.Dataset) -> int:
    crc = 0
    if dataset.dtype.hasobject:  # the bytes after a slab of strings are unknown, and they are few
        for span in spans(0, len(dataset) if team.is_root else 0, STRINGS_AT_ONCE):
            crc = _crc_of_strings(dataset[span], crc)
        return crc
    own = slab(len(dataset), team.rank, team.size)
    row_bytes = dataset.dtype.itemsize * math.prod(dataset.shape[1:])
    for span in spans(own.start, own.stop, 1 + tuning.checksum_block_bytes // max(row_bytes, 1)):
        crc = crc32(bytes_of(dataset[span]).data, crc)
    return shifted(crc, (len(dataset) - own.stop) * row_bytes)


def _crc_of_strings(strings: Iterable[bytes], crc: int = 0) -> int:
    return crc32(b"\0".join([*strings, b""]), crc)


def _crc_of_attribute(value: object) -> int:
    return crc32(str(value).encode(errors="surrogateescape"))
