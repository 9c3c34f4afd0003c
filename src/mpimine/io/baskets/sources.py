"""Open any input as baskets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mpimine.errors import UserError, listed, require_choice
from mpimine.io.baskets import tables
from mpimine.io.baskets.builder import Baskets
from mpimine.io.baskets.hdf5 import find_group, read_ragged
from mpimine.io.baskets.memory import read_collections, share_originals
from mpimine.io.files import InputFile, find_files, paths_in
from mpimine.io.memory import is_frame
from mpimine.io.options import ReadOptions
from mpimine.io.sources import open_table, table_in
from mpimine.io.table import Names, Table
from mpimine.parallel.team import Team

LAYOUTS = ("lines", "long", "onehot")


@dataclass
class BasketOptions:
    layout: str | None = None
    basket_column: str | int | None = None
    item_column: str | int | None = None
    ignore: Names | None = None

    def __post_init__(self) -> None:
        require_choice("--layout", self.layout, (None, *LAYOUTS))
        if self.basket_column is not None and self.layout not in (None, "long"):
            raise UserError(f"--basket-column is for --layout long, not {self.layout}")
        if self.item_column is not None and self.layout == "onehot":
            raise UserError("--item-column is for --layout long, not onehot")


def read_baskets(team: Team, source: Any, how: BasketOptions, options: ReadOptions) -> Baskets:
    """`source` is a path, a list of `Path`s, or this rank's own baskets."""
    paths = paths_in(source)
    baskets = _from_files(team, find_files(team, paths), how, options) if paths else _from_memory(team, source, how)
    if not team.sum(len(baskets)):
        raise UserError(f"{paths[0] if paths else 'the data'} is empty: it has no rows")
    return baskets


def _from_files(team: Team, files: list[InputFile], how: BasketOptions, options: ReadOptions) -> Baskets:
    kind = files[0].format
    if kind == "HDF5" and team.on_root(lambda: find_group(files[0].path, options.dataset)):
        return _without(read_ragged(team, files, options), how)
    names_columns = how.basket_column is not None or how.item_column is not None
    if kind == "text" and how.layout in (None, "lines") and not names_columns and options.dataset is None:
        from mpimine.io.baskets.lines import read_lines

        return _without(read_lines(team, files, options, check_layout=how.layout is None), how)
    return _from_table(team, table_in(team, files, options), how, onehot_by_default=kind != "Parquet")


def _without(baskets: Baskets, how: BasketOptions) -> Baskets:
    if how.ignore is not None:
        raise UserError("--ignore leaves out columns of a one-hot table, and this input is none")
    return baskets


def _from_memory(team: Team, data: Any, how: BasketOptions) -> Baskets:
    is_matrix = hasattr(data, "toarray") or (isinstance(data, np.ndarray) and data.ndim == 2)
    is_table = is_frame(data) or (is_matrix and data.dtype.kind in "biuf" and how.layout != "lines")
    if not team.max(is_table or how.layout in ("long", "onehot") or how.basket_column is not None):
        return read_collections(team, [] if data is None else data)
    table = open_table(team, data, ReadOptions())
    baskets = _from_table(team, table, how, onehot_by_default=True)
    if baskets.names.texts() == table.names:  # one-hot, so the items are the caller's column labels
        labels = data.columns if hasattr(data, "iloc") else range(len(table.names)) if is_matrix else ()
        baskets.originals = share_originals(team, labels)
    return baskets


def _from_table(team: Team, table: Table, how: BasketOptions, onehot_by_default: bool) -> Baskets:
    item = None if how.item_column is None else table.find(how.item_column, "--item-column")
    lists = table.schema.lists if item is None else table.schema.lists & {item}
    if len(lists) == 1 and how.layout in (None, "lines") and how.basket_column is None:
        return tables.read_lists(team, table, min(lists))
    if how.layout == "long" or item is not None or how.basket_column is not None:
        basket = None if how.basket_column is None else table.find(how.basket_column, "--basket-column")
        return tables.read_long(team, table, *_long_columns(table, basket, item))
    if how.layout == "onehot" or (how.layout is None and onehot_by_default):
        ignored = table.find_all(how.ignore, "--ignore")
        if columns := [column for column in range(len(table.names)) if column not in ignored]:
            return tables.read_onehot(team, table, columns)
        raise UserError("--ignore leaves no column")
    raise UserError(
        f"{table.where} is a table with the columns {listed(table.names)}; say how it holds baskets with "
        "--layout onehot, with --basket-column and --item-column, or with --item-column for a column of lists"
    )


def _long_columns(table: Table, basket: int | None, item: int | None) -> tuple[int, int]:
    if len(table.names) == 2:
        basket = (0 if item is None else 1 - item) if basket is None else basket
        item = 1 - basket if item is None else item
    if basket is None or item is None or basket == item:
        raise UserError(f"pick two of {listed(table.names)} with --basket-column and --item-column")
    return basket, item
