"""An input that can be read in two ways, and the one message that lists all such findings."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from mpimine._utils.options import flag_of

Keywords = Mapping[str, Any]


class Reading(NamedTuple):
    """One way to read an input: what it means, and the options that choose it."""

    meaning: str
    options: Keywords


class Ambiguity(NamedTuple):
    """Something in an input that has several likely readings, whose answers differ."""

    finding: str
    readings: Sequence[Reading]


def reading(meaning: str, **options: Any) -> Reading:
    """As in `reading("the first line is data", no_header=True)`."""
    return Reading(meaning, options)


def describe(ambiguities: Sequence[Ambiguity], spell: Callable[[Keywords], str]) -> str:
    """The refusal. `spell` writes a reading's options so that they can be pasted."""
    wanted = "one of its options" if len(ambiguities) == 1 else "one option for each point"
    lines = [f"the input can be read in more than one way, so add {wanted}:"]
    for finding, readings in ambiguities:
        options = [spell(each.options) for each in readings]
        width = min(max(map(len, options)), 40)
        lines.append(f"* {finding}")
        lines += [
            f"    {spelled:<{width}}  {each.meaning}"
            for spelled, each in zip(options, readings, strict=True)
        ]
    return "\n".join(lines)


def as_flags(options: Keywords) -> str:
    """The options as words of a shell command. A list is joined with commas."""
    words = []
    for name, value in options.items():
        flag = flag_of(name)
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        if value is True:
            words.append(flag)
        else:
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)


def as_arguments(options: Keywords) -> str:
    """The options as keyword arguments of a Python call."""
    return ", ".join(f"{name}={value!r}" for name, value in options.items())
