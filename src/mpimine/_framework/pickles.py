"""Pickles, which are stored data, and so name no class or module that may move.

A pickle of ours is a call of `mpimine._restore(kind, version, state)`. The state holds builtins,
NumPy arrays and the caller's own objects. docs/formats.md lists the kinds.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import mpimine
from mpimine._utils.errors import UserError

if TYPE_CHECKING:
    import pyarrow as pa

PICKLE_VERSION = 1

# For the kinds that have no public name: today's module, and what in it takes the state.
RESTORERS = {
    "result": ("mpimine._framework.results", "unpickled_result"),
    "estimator": ("mpimine._framework.estimator", "unpickled_estimator"),
    "Estimate": ("mpimine._framework.estimates", "Estimate"),
    "RulesBySupport": ("mpimine.rules.frames", "RulesBySupport"),
}


def reduced(kind: str, *state: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns. The kind is in `RESTORERS`, or public, as `rules.Rule` is."""
    return mpimine._restore, (kind, PICKLE_VERSION, state)


def restore(kind: str, version: int, state: tuple[Any, ...]) -> Any:
    """The reverse of `reduced`."""
    if version > PICKLE_VERSION:
        raise UserError("this pickle was made by a newer mpimine; upgrade to open it")
    return named(kind)(*state)


def named(kind: str) -> Any:
    """The class or function that a kind stands for."""
    module, name = RESTORERS.get(kind) or f"mpimine.{kind}".rsplit(".", 1)
    return getattr(import_module(module), name)


def public_name(kind: type) -> str | None:
    """Such as `dbscan.DBSCAN`; or None for a class that no job exports, such as a user's own."""
    package, _, rest = kind.__module__.partition(".")
    job = rest.partition(".")[0]
    if package != "mpimine":
        return None
    is_exported = getattr(import_module(f"mpimine.{job}"), kind.__name__, None) is kind
    return f"{job}.{kind.__name__}" if is_exported else None


def as_arrow_stream(table: "pa.Table") -> bytes:
    """The table in Arrow's IPC format, which keeps every type and is stable across versions."""
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def from_arrow_stream(stream: bytes) -> "pa.Table":
    """The reverse of `as_arrow_stream`."""
    import pyarrow as pa

    return pa.ipc.open_stream(stream).read_all()
