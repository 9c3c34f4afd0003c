"""Dataclasses that cost little at start-up.

`dataclass` compiles up to six methods for each class, which took a tenth of a small job's time.
A record compiles only its `__init__`, and shares the rest.
"""

from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)


@overload
def record(kind: Class, /) -> Class: ...
@overload
def record(*, frozen: bool = False, kw_only: bool = False) -> Callable[[Class], Class]: ...
@dataclass_transform(field_specifiers=(field,))
def record(kind: Any = None, /, *, frozen: bool = False, kw_only: bool = False) -> Any:
    """As `dataclass`."""

    def decorate(kind: Any) -> Any:
        dataclass(kind, eq=False, repr=False, kw_only=kw_only)
        shared: dict[str, Any] = {"__eq__": _equal, "__repr__": _spelled, "__hash__": None}
        if frozen:
            shared |= {"__hash__": _hashed, "__setattr__": _set_once}
        for name, method in shared.items():
            if name not in vars(kind):
                setattr(kind, name, method)
        return kind

    return decorate(kind) if kind else decorate


def _compared(self: Any) -> tuple[Any, ...]:
    return tuple(getattr(self, each.name) for each in fields(self) if each.compare)


def _equal(self: Any, other: Any) -> Any:
    return _compared(self) == _compared(other) if type(self) is type(other) else NotImplemented


def _hashed(self: Any) -> int:
    return hash(_compared(self))


def _spelled(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__name__}({', '.join(shown)})"


def _set_once(self: Any, name: str, value: Any) -> None:
    values = self.__dict__
    if name in values:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")
    values[name] = value
