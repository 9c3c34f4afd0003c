"""The options of `convert`."""

from copy import copy
from dataclasses import fields
from pathlib import Path
from typing import Any

from mpimine._data.baskets.options import LAYOUTS, BasketOptions
from mpimine._io.options import ReadOptions
from mpimine._memory.options import MemoryOptions
from mpimine._utils import options
from mpimine._utils.records import record

_BUDGET: dict[str, Any] = {declared.name: declared for declared in fields(MemoryOptions)}


@record(frozen=True, kw_only=True)
class ConvertOptions(BasketOptions, ReadOptions):
    """Those for baskets; but `table` keeps the input as a table."""

    title = "convert"

    layout: str | None = options.choice(
        "`table` stores a table; the others store baskets, and name their layout in the input",
        LAYOUTS,
    )
    memory: int | None = copy(_BUDGET["memory"])
    scratch: Path | None = copy(_BUDGET["scratch"])
