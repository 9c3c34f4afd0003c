"""Distances as a user writes them: a number, or under haversine one with a unit, as `50m`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

EARTH_KM = 6371.0088
IN_A_KM = {"m": 1000, "km": 1}
WITH_UNIT = re.compile(r"(?i)\s*(.*?)\s*(k?m)\s*")


def split_unit(value: Any) -> tuple[Any, str | None]:
    """The number and the unit, if there is one. What spells no number stays as it is."""
    if isinstance(value, str):
        found = WITH_UNIT.fullmatch(value)
        with suppress(ValueError):
            return (float(found[1]), found[2].lower()) if found else (float(value), None)
    return value, None


def unit_of(given: Mapping[str, Any]) -> str | None:
    """The unit of distances under a job's parameters; None where it is the coordinates' own."""
    if given["metric"] != "haversine":
        return None
    return "radians" if given.get("angles") == "radians" else "km"


def spell_distance(distance: float, given: Mapping[str, Any]) -> str:
    """The distance with its unit under a job's parameters, as in `0.05 km`."""
    return f"{distance:g} {unit_of(given) or ''}".rstrip()
