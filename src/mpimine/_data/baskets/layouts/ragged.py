"""Baskets in HDF5: a group with `offsets`, `items` and perhaps `item_names`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from mpimine._data.baskets.blocks import (
    BASKET_CELLS,
    BasketBlock,
    BasketSource,
    block_cells,
    spans_of_cells,
)
from mpimine._data.baskets.names import are_among, renumbered
from mpimine._io import hdf5
from mpimine._io.columns.missing import MissingWords
from mpimine._io.columns.schema import FEWEST_SAMPLE_ROWS
from mpimine._io.files import InputFile, Stamp
from mpimine._io.hdf5.nodes import is_table
from mpimine._io.numbering import finish_reading
from mpimine._io.options import ReadOptions
from mpimine._io.read.arrays import column_of
from mpimine._io.read.hdf5 import rows_in_chunks
from mpimine._io.sampling import SampledInput
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning


class RaggedGroup(NamedTuple):
    """Where a file holds its baskets."""

    path: str
    baskets: int
    records: int
    linked: list[Stamp]  # other files that hold some of them


def find_group(path: Path, dataset: str | None) -> RaggedGroup | None:
    """None where the file holds a table instead."""
    with hdf5.opened(path) as content:
        job = hdf5.job_of(content)
        if job not in (None, *hdf5.INPUT_JOBS):
            raise UserError(f"{path} is a saved result of `{job}`, not baskets")
        if job and "table" in content:
            return None
        inside = hdf5.choose_path(content, dataset, lambda n: _is_ragged(n) or is_table(n))
        if inside is None or not _is_ragged(content[inside]):
            return None
        offsets, items = content[inside]["offsets"], content[inside]["items"]
        linked = hdf5.check_sources(offsets) + hdf5.check_sources(items)
        is_shaped = offsets.ndim == items.ndim == 1 and offsets.dtype.kind in "iu" and len(offsets)
        if not is_shaped or offsets[0] != 0 or offsets[-1] != len(items):
            raise UserError(
                f"{offsets.name} of {path} must hold n + 1 integers, "
                f"from 0 to the length of {items.name}"
            )
        return RaggedGroup(inside, len(offsets) - 1, len(items), linked)


def _is_ragged(node: hdf5.Node) -> bool:
    if not isinstance(node, h5py.Group):
        return False
    return all(isinstance(node.get(name), h5py.Dataset) for name in ("offsets", "items"))


class RaggedSource(BasketSource):
    """Each rank reads an even share of the baskets."""

    may_be_padded = False

    def __init__(
        self,
        team: Team,
        files: list[InputFile],
        first: RaggedGroup,
        options: ReadOptions,
        sample: SampledInput | None,
    ) -> None:
        super().__init__(str(files[0].path))
        self._team = team
        self._files = files
        self._encoding = options.encoding
        self._no_items = MissingWords(options.missing_words).words | {""}
        self._groups = [first]
        if files[1:]:
            self._groups += team.on_root(lambda: [_group(f.path, options) for f in files[1:]])
        starts = offsets_of([group.baskets for group in self._groups]).tolist()
        stretches = [slab(starts[-1], team.rank, team.size)]
        if sample and starts[-1] > (wanted := self._sample_baskets()):
            stretches = sample.stretches(starts[-1], wanted)
            sample.read = sum(map(len, stretches))
        self._shares: list[tuple[InputFile, RaggedGroup, range]] = []
        for stretch in stretches:
            for file, group, start in zip(files, self._groups, starts, strict=False):
                low, high = stretch.start - start, stretch.stop - start
                if rows := range(max(low, 0), min(high, group.baskets)):
                    self._shares.append((file, group, rows))

    def _sample_baskets(self) -> int:
        baskets = sum(group.baskets for group in self._groups)
        records = sum(group.records for group in self._groups)
        return max(
            tuning.input_sample_cells * baskets // (baskets + records + 1), FEWEST_SAMPLE_ROWS
        )

    def count_rows(self) -> int:
        return sum(len(rows) for _, _, rows in self._shares)

    def blocks(self, streaming: bool) -> Iterator[BasketBlock]:
        rows_by_file: Counter[Path] = Counter()
        most = block_cells(self._team.workspace, streaming)
        with progress.counting(sum(len(rows) for *_, rows in self._shares)) as work:
            for file, group, rows in self._shares:
                rows_by_file[file.path] += len(rows)
                for block in self._read(file, group, rows, most):
                    with work.doing(len(block)):
                        yield block
        linked = [stamp for group in self._groups for stamp in group.linked]
        self.inputs = finish_reading(self._team, self._files, rows_by_file, linked)

    def _read(
        self, file: InputFile, group: RaggedGroup, rows: range, most: int
    ) -> Iterator[BasketBlock]:
        with hdf5.reopened(file.path) as content:
            node = content[group.path]
            named = self._stored_numbers(node)
            is_gap = np.empty(0, bool)  # by item number
            for lengths, wanted in _runs(node, rows, most):
                block = BasketBlock(lengths, self._items(node["items"], wanted, named))
                if len(is_gap) < len(self.numbers.names()):
                    is_gap = are_among(self.numbers.names(), self._no_items)
                yield block.keeping(~is_gap[block.items]) if is_gap.any() else block

    def _stored_numbers(self, node: h5py.Group) -> Array | None:
        """The number of each of the `item_names`, if the items are indexes into such."""
        stored = node.get("item_names", node.file.get("item_names"))
        if stored is None or node["items"].dtype.kind not in "iuf":
            return None
        try:
            names = [
                (name.decode(self._encoding) if isinstance(name, bytes) else str(name)).strip()
                for name in hdf5.read_whole(stored).tolist()
            ]
        except UnicodeError:
            raise UserError(
                f"the item_names of {stored.file.filename} are not {self._encoding}; "
                "name their --encoding"
            ) from None
        return self.numbers.of_names(Keys.of_texts(names))

    def _items(self, stored: h5py.Dataset, wanted: range, named: Array | None) -> Array:
        items = np.empty(len(wanted), np.uint32)
        step = rows_in_chunks(self._team.workspace, [stored])
        blocks = hdf5.read_blocks(stored, wanted, step)
        for span, block in zip(spans(0, len(items), step), blocks, strict=True):
            if named is None:
                items[span] = self.numbers.of_cells(column_of(block, self._encoding))
            else:
                _require_indexes(block, len(named), stored.file.filename)
                items[span] = block
        return items if named is None else renumbered(items, named)


def _runs(node: h5py.Group, rows: range, most: int) -> Iterator[tuple[Array, range]]:
    """The baskets' lengths and where their items lie, in runs of about `most` cells."""
    for span in spans(rows.start, rows.stop, 1 + most // BASKET_CELLS):
        bounds = range(span.start, span.stop + 1)
        offsets = next(hdf5.read_blocks(node["offsets"], bounds, len(bounds))).astype(np.int64)
        lengths = np.diff(offsets)
        if lengths.min() < 0 or offsets[0] < 0 or offsets[-1] > len(node["items"]):
            raise UserError(f"{node['offsets'].name} of {node.file.filename} must never decrease")
        for run in spans_of_cells(offsets, most):
            yield lengths[run], range(offsets[run.start], offsets[run.stop])


def _require_indexes(items: Array, count: int, where: str) -> None:
    is_whole = items.dtype.kind != "f" or (items == np.floor(items)).all()
    if not (is_whole and items.min() >= 0 and items.max() < count):
        wrong = items[~np.isin(items, np.arange(count))][0]
        raise UserError(f"item {wrong} of {where} is not an index into the {count} item_names")


def _group(path: Path, options: ReadOptions) -> RaggedGroup:
    found = find_group(path, options.dataset)
    if found is None:
        raise UserError(f"{path} lacks the `offsets` and `items` that the first part has")
    return found
