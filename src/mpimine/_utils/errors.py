"""Mistakes that the user can mend, and the checks on options that every job shares."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Integral

Number = int | float | str | Decimal | Fraction


class UserError(ValueError):
    """A bad input, a bad option or a stated limit.

    Every rank of a call raises it. A command prints it, and exits with status 2.

    >>> from mpimine.dbscan import DBSCAN
    >>> DBSCAN(eps=-1).fit([[0, 0]])
    Traceback (most recent call last):
    mpimine.UserError: eps must be a finite number above 0, not -1
    """

    __module__ = "mpimine"  # so that a traceback shows the public name


class UnknownKeyword(UserError, TypeError):
    """A keyword that a function doesn't have, which Python itself calls a TypeError."""


def require_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Accept one of the choices."""
    if not isinstance(value, str | None) or value not in choices:
        known = ", ".join(str(choice) for choice in choices if choice is not None)
        raise UserError(f"{option} must be one of {known}, not {value!r}")


def require_count(option: str, value: object, least: int = 1, most: int = 2**62) -> None:
    """Accept a whole number in the range."""
    if not isinstance(value, Integral) or int(value) < least:
        raise UserError(f"{option} must be a whole number of at least {least}, not {value!r}")
    if int(value) > most:
        raise UserError(f"{option} must be at most {most:,}, not {int(value):,}")


def exact(option: str, value: Number, most: int = 1) -> Fraction:
    """The decimal as it was written, from 0 to `most`: 0.07 is seven hundredths.

    A float that was computed, such as 5 / 6, stands for the simple fraction that it is nearest to.
    """
    if isinstance(value, float) and 0 < value <= most:
        simple = Fraction(value).limit_denominator(10**8)
        if float(simple) == value:
            return simple
    with suppress(ArithmeticError):
        spelled = str(value).strip().replace(",", ".")
        written = value if isinstance(value, Fraction) else Decimal(spelled)
        is_in_range = written == 0 or 1e-18 <= written <= most
        if is_in_range and max(Fraction(written).as_integer_ratio()) < 2**63:  # kernels take it
            return Fraction(written)
    hint = "; 10% is 0.1" if most == 1 else ""
    raise UserError(
        f"{option} must be a number from 0 to {most:,} with at most 18 decimals, not {value}{hint}"
    )


def listed(names: Sequence[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown}, ... ({len(names):,} in all)"
