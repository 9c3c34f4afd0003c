"""Pick the `BasketSource` that reads an input: files, or the caller's collections or frame."""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._data.baskets.blocks import BasketSource
from mpimine._data.baskets.layouts import memory
from mpimine._data.baskets.layouts.ragged import RaggedSource, find_group
from mpimine._data.baskets.options import (
    COLUMN_OPTIONS,
    NO_SALES,
    SALES_OPTIONS,
    BasketOptions,
    SalesOptions,
)
from mpimine._data.baskets.roles import (
    assign_roles,
    options_like_model,
    possible_quantities,
    refuse_result,
    reserve_for_sales,
)
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import ColumnNames
from mpimine._io.files import InputFile, find_files, paths_in
from mpimine._io.options import ReadOptions
from mpimine._io.read.memory import is_frame
from mpimine._io.sampling import SampledInput, Source, source_and_sample
from mpimine._io.sources import (
    table_in,
    table_in_memory,
    table_of,
    warn_of_text_options,
    with_sheets_as_text,
)
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

if TYPE_CHECKING:
    from mpimine._data.baskets.layouts.table import TableSource


@record(frozen=True)
class BasketOpener:
    """Holds the options and the model that together say how an input is to be read."""

    team: Team
    how: BasketOptions
    reading: ReadOptions
    model: ItemScheme | None = None  # whose columns a new input is likely to have
    keep: ColumnNames | None = None
    is_literal: bool = False  # for a model that an earlier version made: every row and line counts
    sample: SampledInput | None = None  # set by `open`, if it is given one
    sales: SalesOptions = NO_SALES

    def open(self, source: Source) -> BasketSource:
        """`source` is a path, a list of paths, or this rank's own baskets. Collective."""
        source, sample = source_and_sample(source)
        opener = replace(self, sample=sample)
        if not (paths := paths_in(source)):
            return open_data(opener, source)
        files, reading = with_sheets_as_text(self.team, find_files(self.team, paths), self.reading)
        opener = replace(opener, reading=reading)
        if files[0].format == "text" and reading.dataset is None:
            return opener._in_text(files)
        if files[0].format == "HDF5" and (ragged := opener._ragged(files)):
            return ragged
        return opener.in_table(table_in(self.team, files, reading, lists=True, sample=sample))

    def _in_text(self, files: list[InputFile]) -> BasketSource:
        from mpimine._data.baskets.layouts.lines import LinesSource, dialect_of

        team, how = self.team, self.how
        if self.model and self.model.layout and how.layout is None:
            names = team.on_root(partial(self._header, files[0], self.model.layout))
            how = options_like_model(self.model, how, names)
        if how.layout in (None, "lines") and not how.names_item_column:
            if sheet := next((file for file in files if file.lacks_results), None):
                from mpimine._io.read.excel import no_results

                raise no_results(str(sheet.path))
            is_guess = how.layout is None
            describe = partial(dialect_of, team, files, self.reading, is_guess, self.is_literal)
            if dialect := team.on_root(describe):
                source = LinesSource(team, files, self.reading, dialect, self.sample)
                self.refuse_columns(f"{source.where} is read as one basket a line")
                return source
            reading = replace(self.reading, header=True)
            return replace(self, how=replace(how, layout="wide"), reading=reading)._in_text(files)
        from mpimine._io.read.text import TextReader

        reader = TextReader(team, files, self.reading, self.sample, ragged=how.layout == "wide")
        return self.in_table(
            table_of(team, reader, files, self.reading, lists=True, sample=self.sample)
        )

    def _header(self, file: InputFile, model_layout: str) -> list[str]:
        """The names of a text file's columns; none if it is likelier to hold basket lines."""
        from mpimine._io.csv.head import read_head
        from mpimine._io.csv.other_layouts import other_layout
        from mpimine._io.read.text import header_names

        # A one-hot table's header is made of items, and so is a first basket.
        if model_layout == "onehot" and not other_layout(read_head(file, self.reading)):
            return []
        return header_names(file, self.reading, ragged=model_layout == "wide")

    def _ragged(self, files: list[InputFile]) -> BasketSource | None:
        group = self.team.on_root(lambda: find_group(files[0].path, self.reading.dataset))
        if group is None:
            return None
        reason = f"{files[0].path} holds baskets as `offsets` and `items`"
        self.refuse_columns(reason, may_be_table=False)
        if self.how.layout != "lines":
            self.how.warn_if_given(self.team, ["layout"], reason)
        warn_of_text_options(self.team, self.reading, "HDF5")
        return RaggedSource(self.team, files, group, self.reading, self.sample)

    def in_table(self, table: Table) -> "TableSource":
        """The baskets in a table's columns."""
        from mpimine._data.baskets.layouts.table import TableSource

        how = self.how
        if self.model:
            how = replace(
                options_like_model(self.model, how, table.names), context=self.model.context
            )
            for name in self.model.context:
                table.find(name, "the model's context")
        kept = table.find_all(self.keep, "--keep")
        reserved = kept + reserve_for_sales(self.team, table, self.sales)
        scheme = assign_roles(self.team, table, how, reserved, self.model)
        suspected = [] if self.is_literal else possible_quantities(table, how, scheme, reserved)
        return TableSource(self.team, table, scheme, how, kept, suspected, self.sales)

    def column_options(self) -> list[str]:
        """The flags of the given options that only a table can serve."""
        keep = [] if self.keep is None else ["--keep"]
        sales = self.sales.given(SALES_OPTIONS)
        return self.how.given(COLUMN_OPTIONS) + self.reading.given(["where"]) + keep + sales

    def refuse_columns(self, reason: str, may_be_table: bool = True) -> None:
        """For an input that has no columns, by this `reason`: refuse the options that need some."""
        hint = "leave it out"
        if may_be_table:
            hint = "if it is a table, name its layout, such as --layout wide or --layout table"
        if may_be_table and self.sales.given(["price", "item_names"]):
            hint = "if it is a table, give --basket-column and --item-column"
        if flags := self.column_options():
            raise UserError(f"{flags[0]} needs the columns of a table, and {reason}; {hint}")
        self.reading.warn_if_given(self.team, ["decimal"], "an item's name is its text")
        self.reading.warn_if_given(self.team, ["date_format", "time_unit"], reason)
        if self.model and self.model.context:
            self.team.note(
                f"{reason}, so it has no column {self.model.context[0]!r}: rules with a context "
                "apply only where a basket spells it as an item, COLUMN=value"
            )


def open_data(opener: BasketOpener, data: Any) -> BasketSource:
    """The source for this rank's own collections, matrix or frame. Collective."""
    if opener.team.max(_is_table(opener, data)):
        return _in_frame(opener, data)
    opener.refuse_columns("the data is a list of baskets", may_be_table=False)
    return _of_collections(opener, () if data is None else data, opener.how.layout is None)


def _is_table(opener: BasketOpener, data: Any) -> bool:
    """Whether this rank's data is to be read by its columns."""
    layout = opener.how.layout
    if is_frame(data) or opener.how.names_item_column:
        return True
    if layout == "wide":  # whose rows may differ in length, unless columns are named
        return bool(opener.column_options())
    if layout is not None:
        return layout != "lines"
    is_matrix = hasattr(data, "toarray") or (isinstance(data, np.ndarray) and data.ndim == 2)
    return is_matrix and data.dtype.kind in "biuf"


def _in_frame(opener: BasketOpener, data: Any) -> BasketSource:
    team, how = opener.team, opener.how
    if how.item_column is None:
        refuse_result(list(map(str, _labels_of(data))), "the data")
    objects = {}
    label = memory.label_of_collections(team, data, how.item_column)
    if label is not None:
        baskets = memory.collections_in(data, label)
        is_plain = how.layout in (None, "lines") and not (opener.model and opener.model.layout)
        if is_plain and set(opener.column_options()) <= {"--item-column"}:
            return _of_collections(opener, baskets, is_guess=False)
        objects = memory.objects_by_name(chain.from_iterable(baskets))
        data = memory.with_lists_of_names(data, label, baskets)
    source = opener.in_table(
        table_in_memory(team, data, opener.reading, lists=True, sample=opener.sample)
    )
    if source.scheme.layout == "onehot":  # the items are the caller's labels
        labels = range(len(source.table.names)) if data is not None else ()
        objects = memory.objects_by_name(_labels_of(data) if is_frame(data) else labels)
    source.objects = memory.shared_objects(team, objects)
    return source


def _of_collections(opener: BasketOpener, baskets: Any, is_guess: bool) -> BasketSource:
    warn_of_text_options(opener.team, opener.reading, "data in memory")
    opener.reading.warn_if_given(opener.team, ["dataset"], "the data is in memory")
    return memory.MemorySource(opener.team, baskets, opener.reading, is_guess, opener.sample)


def _labels_of(frame: Any) -> list[Any]:
    return list(frame.keys()) if hasattr(frame, "keys") else []
