"""The space that points lie in: a plane or the globe, degrees or radians, a periodic box."""

import math
from collections.abc import Sequence

from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading

Bounds = Sequence[tuple[float, float]]  # the least and the greatest value on each axis

# Of a latitude and a longitude. The margin is for pi rounded to float32, or to four decimals.
MOST_RADIANS = (math.pi / 2 + 1e-4, math.tau + 1e-4)
BOX_MARGIN = 0.05  # of its length: a simulation lets particles drift a little before it wraps them
SAME_LENGTH = 1e-5  # the relative error of a length that was typed with six digits


def doubt_plane(team: Team, latitude: str, longitude: str, in_the_way: Sequence[str]) -> None:
    """For coordinates that are named like degrees, where no metric was given.

    `in_the_way` are the given options that haversine doesn't go with.
    """
    without = f"; leave out {' and '.join(in_the_way)}" if in_the_way else ""
    team.ambiguous(
        f"{latitude!r} and {longitude!r} are named like a latitude and a longitude",
        reading(f"places on the globe, with distances in km{without}", metric="haversine"),
        reading("plain numbers, with distances in their own unit", metric="euclidean"),
    )


def check_order(team: Team, first: str, second: str) -> None:
    """For the default columns of haversine, where neither is named like a latitude or longitude."""
    if (first.lower(), second.lower()) == ("x", "y"):
        team.ambiguous(
            f"haversine takes the latitude first, but {first!r} is usually the longitude",
            reading(f"{second!r} is the latitude", columns=[second, first]),
            reading(f"{first!r} is the latitude", columns=[first, second]),
        )


def check_angles(team: Team, bounds: Bounds) -> None:
    """For latitudes and longitudes, where no option says what unit they are in."""
    largest = [max(-least, greatest) for least, greatest in bounds]
    if any(largest) and all(size <= most for size, most in zip(largest, MOST_RADIANS, strict=True)):
        team.ambiguous(
            "every latitude and longitude is small enough to be in radians",
            reading("they are degrees", angles="degrees"),
            reading("they are radians, as in scikit-learn", angles="radians"),
        )


def check_box(team: Team, names: Sequence[str], bounds: Bounds, lengths: Sequence[float]) -> None:
    """For points in a periodic box, where no option says to wrap them into it."""
    outside = [
        (name, least, greatest, length)
        for name, (least, greatest), length in zip(names, bounds, lengths, strict=True)
        if length and (least < 0 or greatest > length)
    ]
    if not outside:
        return
    far = [axis for axis in outside if not _lies_in_a_box(*axis[1:])]
    name, least, greatest, length = (far or outside)[0]
    finding = (
        f"{name!r} runs from {least:g} to {greatest:g}, and the periodic box is {length:g} long"
    )
    if far:
        team.ambiguous(
            f"{finding}; if that is in another unit, mend --periodic",
            reading("the box is right, and the points are wrapped into it", wrap=True),
        )
    else:
        team.note(
            f"{finding}: wrapped the points into it; for an open axis, give --periodic 0 there"
        )


def _lies_in_a_box(least: float, greatest: float, length: float) -> bool:
    """A box starts at 0 or has its centre there, unless the points fill one elsewhere."""
    reach = length * (0.5 + BOX_MARGIN)
    is_usual = any(mid - reach <= least and greatest <= mid + reach for mid in (length / 2, 0))
    return is_usual or abs(greatest - least - length) <= length * BOX_MARGIN


def check_snapshot_box(team: Team, lengths: Sequence[float], stored: Sequence[float]) -> None:
    """For a periodic box and the one in a snapshot's header, where no option says to wrap."""
    meant = [own if length else 0 for length, own in zip(lengths, stored, strict=True)]
    if all(math.isclose(*pair, rel_tol=SAME_LENGTH) for pair in zip(lengths, meant, strict=True)):
        return
    team.ambiguous(
        f"--periodic gives the box {_sides(lengths)}, "
        f"but the snapshot's header has {_sides(stored)}",
        reading("in place of the given box: the header is right", periodic=meant),
        reading("the given box is right, and the points are wrapped into it", wrap=True),
    )


def _sides(lengths: Sequence[float]) -> str:
    return " x ".join(f"{length:g}" for length in lengths)
