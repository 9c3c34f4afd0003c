"""The options of the DBSCAN job."""

import re
from collections.abc import Iterable, Set
from contextlib import suppress
from datetime import timedelta
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from mpimine._data.points.options import PointOptions
from mpimine._io.columns.schema import ColumnNames
from mpimine._memory.options import MemoryOptions
from mpimine._neighbors.units import split_unit
from mpimine._utils import options
from mpimine._utils.errors import UserError
from mpimine._utils.options import require_positive
from mpimine._utils.records import record

MOST_SWEPT = 100
SMALLEST_HALO = 20
MOST_SECONDS = 1e12  # its microseconds fit 62 bits
MOST_DURATION = 3650 * 86400  # twice its microseconds are a --min-samples
SPAN = re.compile(r"(.*[\d.]) ?([A-Za-z]*)")
SECONDS_IN = {  # `m` is left out, since it could be minutes, months or metres
    name: seconds
    for seconds, names in {
        1e-6: ["us"],
        1e-3: ["ms"],
        1: ["s", "sec", "second", "seconds"],
        60: ["min", "mins", "minute", "minutes"],
        3600: ["h", "hr", "hour", "hours"],
        86400: ["d", "day", "days"],
    }.items()
    for name in names
}


def _as_eps(flag: str, value: Any) -> float | str | tuple[str, ...]:
    """One distance; or one with a unit, or those of a sweep, as they were written."""
    if isinstance(value, str):
        words = [word.strip() for word in value.split(",")]
        if len(words) == 1:
            number, unit = _distance(flag, value)
            return words[0] if unit else number
        if words[0] == "0":
            raise UserError(
                f"{flag} takes a decimal point, as in 0.5; commas separate a sweep's values"
            )
    elif isinstance(value, Iterable) and getattr(value, "ndim", None) != 0:
        words = list(map(str, sorted(value) if isinstance(value, Set) else value))
    else:
        return require_positive(flag, value)
    distances = {_distance(flag, word) for word in words}
    if len(distances) < len(words) or not 0 < len(words) <= MOST_SWEPT:
        raise UserError(f"{flag} takes from 1 to {MOST_SWEPT} distances, each once")
    if len({unit is None for _, unit in distances}) > 1:
        raise UserError(f"{flag} takes a unit on each of a sweep's values or on none: 50m,100m")
    return tuple(words)


def _distance(flag: str, word: str) -> tuple[float, str | None]:
    number, unit = split_unit(word)
    if isinstance(number, str):
        raise UserError(f"{flag} must be a number, or for haversine one in m or km, not {word!r}")
    return require_positive(flag, number), unit


def _as_seconds(flag: str, value: Any) -> float:
    seconds = value
    if isinstance(value, np.timedelta64):
        seconds = value / np.timedelta64(1, "s")
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str) and (span := SPAN.fullmatch(value.strip())):
        with suppress(KeyError, ValueError):
            seconds = float(span[1]) * SECONDS_IN[span[2].lower() or "s"]
    if not (isinstance(seconds, Real) and 0 <= float(seconds) < inf):
        raise UserError(
            f"{flag} must be a span, not negative, such as 600, 90s, 10min, 2h or 1d, not {value!r}"
        )
    if 0 < float(seconds) < 1e-6:
        raise UserError(
            f"{flag} is under a microsecond, to which times are read; "
            "give it and --time as numbers in a smaller unit, with --time-unit s"
        )
    return float(seconds)


def spelled_span(seconds: float) -> str:
    """`10 min` for 600: in the largest unit of which it is a whole number."""
    unit = next((u for u in ("d", "h", "min") if seconds and not seconds % SECONDS_IN[u]), "s")
    return f"{seconds / SECONDS_IN[unit]:g} {unit}"


@record(frozen=True, kw_only=True)
class DbscanOptions(PointOptions, MemoryOptions):
    """What makes a cluster."""

    title = "dbscan"

    eps: float | str | tuple[str, ...] | None = options.option(
        "the greatest distance between neighbours, for haversine in kilometres or as 50m; "
        "several make a sweep",
        _as_eps,
        "E[,E...]",
    )
    linking_length: float | None = options.option(
        "in place of --eps: friends-of-friends at this share, such as 0.2, of the particles' mean "
        "separation in a periodic box; a command's --min-cluster-size is then "
        f"{SMALLEST_HALO} unless given",
        require_positive,
        "B",
        parse=float,
    )
    min_samples: int = options.count(
        "the neighbours that make a point core, itself included", 5, most=2**50
    )
    min_cluster_size: int = options.count("clusters of fewer points become noise", 1)
    group_by: ColumnNames | None = options.columns(
        "columns, such as a user, in which neighbours must agree"
    )
    time: ColumnNames | None = options.columns(
        "the column of timestamps, dates or numbers; or a date's and a time of day's", "COL[,COL]"
    )
    time_eps: float | None = options.option(
        "the greatest time between neighbours, in seconds or such as 10min, 2h or 1d",
        _as_seconds,
        "SPAN",
    )
    min_duration: float | None = options.option(
        "in place of --min-samples: the time, such as 5min, that must be spent among a point's "
        "neighbours to make it core",
        _as_seconds,
        "SPAN",
    )
    assign_noise: bool = options.switch(
        "add the column `nearest`, in which noise has the label of the nearest clustered point"
    )
    suggest_eps: bool = options.switch(
        "find the k-distance curve and its knee, which is then the default for --eps"
    )
    max_points: int | None = options.count("split a partition while it owns more points than this")
    save_cores: bool = options.switch("keep the core points in an HDF5 result, for `apply`")

    def check(self) -> None:
        super().check()
        if self.linking_length is not None:
            self._check_linking_length()
            # Settled this early so that a checkpoint tells the default from a given 1.
            if not self.given(["min_cluster_size"]):
                object.__setattr__(self, "min_cluster_size", SMALLEST_HALO)
        elif self.eps is None and not self.suggest_eps:
            raise UserError(
                "give --eps, the greatest distance between neighbours; if unsure, use "
                "--suggest-eps; for a simulation's halos, give --linking-length 0.2"
            )
        if len(set(self.distances())) < len(self.swept()):
            raise UserError("--eps takes each distance once")
        if (self.time is None) != (self.time_eps is None):
            raise UserError("--time and --time-eps go together: a column, and a span such as 10min")
        if self.min_duration is not None:
            self._check_duration(self.min_duration)

    def _check_linking_length(self) -> None:
        instead = "in its place, give the length itself as --eps, with --min-samples 1"
        if self.eps is not None:
            raise UserError("give either --eps, a length, or --linking-length, a share of one")
        if self.weight is not None:
            raise UserError(
                "under --linking-length every particle counts as one; give the column as --mass "
                "in place of --weight"
            )
        if self.min_duration or (self.given(["min_samples"]) and self.min_samples != 1):
            flag = "--min-duration" if self.min_duration else "--min-samples"
            raise UserError(
                "--linking-length is friends-of-friends, in which every particle is core; leave "
                f"out {flag}, or give --eps in place of --linking-length"
            )
        for flag in self.given(["group_by", "time"]):
            raise UserError(
                f"{flag} splits the particles, so --linking-length has no one mean separation to "
                f"go by; {instead}"
            )
        if self.standardize or self.metric in ("cosine", "haversine"):
            other = "--standardize" if self.standardize else f"--metric {self.metric}"
            raise UserError(
                f"--linking-length needs a periodic box, which doesn't go with {other}; {instead}"
            )

    def _check_duration(self, seconds: float) -> None:
        if self.time_eps is None:
            raise UserError("--min-duration needs the points' times; give --time and --time-eps")
        if not 0 < seconds <= min(2 * self.time_eps, MOST_DURATION):
            raise UserError(
                "--min-duration must be above 0, under ten years, and at most twice --time-eps, "
                "which is the time that a point's neighbours span; lower it, or raise --time-eps"
            )
        for flag in self.given(["min_samples", "weight"]):
            raise UserError(f"--min-duration counts time and not points, so leave out {flag}")
        if self.suggest_eps or self.swept():
            raise UserError(
                "the points' durations depend on eps, so --min-duration takes one --eps, such as "
                "50m, and no --suggest-eps"
            )

    def swept(self) -> tuple[str, ...]:
        """Each eps of a sweep as it was written; none without a sweep."""
        return self.eps if isinstance(self.eps, tuple) else ()

    def distances(self) -> list[float]:
        """Each eps that was given, in the metric's own unit."""
        given = [self.eps] if isinstance(self.eps, float | str) else self.swept()
        return [self.distance("--eps", eps) for eps in given]


def microseconds_in(span: float | None) -> int | None:
    """--time-eps or --min-duration in the unit that times are read in."""
    return None if span is None else round(min(span, MOST_SECONDS) * 1e6)
