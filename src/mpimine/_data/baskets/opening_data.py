"""Pick the `Source` for baskets that the caller holds: collections, a matrix or a frame."""

from itertools import chain
from typing import Any

import numpy as np

from mpimine._data.baskets.layouts import memory
from mpimine._data.baskets.opening import Opener
from mpimine._data.baskets.parts import Source
from mpimine._data.baskets.roles import refuse_result
from mpimine._io.read.memory import is_frame
from mpimine._io.sources import table_in_memory, warn_of_text_options


def open_data(opener: Opener, data: Any) -> Source:
    """`data` is this rank's own. Collective."""
    if opener.team.max(_is_table(opener, data)):
        return _in_frame(opener, data)
    opener.refuse_columns("the data is a list of baskets", may_be_table=False)
    return _of_collections(opener, () if data is None else data, opener.how.layout is None)


def _is_table(opener: Opener, data: Any) -> bool:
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


def _in_frame(opener: Opener, data: Any) -> Source:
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


def _of_collections(opener: Opener, baskets: Any, is_guess: bool) -> Source:
    warn_of_text_options(opener.team, opener.reading, "data in memory")
    opener.reading.warn_if_given(opener.team, ["dataset"], "the data is in memory")
    return memory.MemorySource(opener.team, baskets, opener.reading, is_guess, opener.sample)


def _labels_of(frame: Any) -> list[Any]:
    return list(frame.keys()) if hasattr(frame, "keys") else []
