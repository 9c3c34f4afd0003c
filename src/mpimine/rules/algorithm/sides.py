"""Which items must, or may, stand on each side of a rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpimine._data.baskets.matching import KnownItems
from mpimine._data.baskets.names import item_name
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine.rules.options import RuleOptions


@record(frozen=True)
class Sides:
    """Each array has a flag for every frequent item."""

    on_left: Array
    on_right: Array
    may_move_right: Array  # the items that a consequent may take beside those `on_right`
    obstacle: str | None  # why no rule can pass, where the items alone show that

    @classmethod
    def of(
        cls, options: RuleOptions, names: list[str], scheme: ItemScheme, spelling: str | None
    ) -> "Sides":
        """What the options ask of the frequent items, which were read with this `spelling`."""
        known = KnownItems.of_mined(names, scheme, spelling)
        on_left, left_obstacle = _named(options.antecedent, "--antecedent", names, known)
        on_right, right_obstacle = _named(options.consequent, "--consequent", names, known)
        is_context = scheme.is_context(names)
        allowed = ~is_context
        if options.consequent_column is not None:
            allowed = scheme.of_column(names, options.consequent_column)
        if (is_context & (on_right | allowed)).any():
            flag = "--consequent" if (is_context & on_right).any() else "--consequent-column"
            raise UserError(
                f"{flag} asks for a --context item, and those stand only on a rule's left; "
                "use --antecedent for one"
            )
        if (on_right & ~allowed).any():
            raise UserError("--consequent is no value of --consequent-column; leave out either")
        obstacle = left_obstacle or right_obstacle
        if (on_left & on_right).any():
            obstacle = "--antecedent and --consequent name the same item, which no rule has twice"
        if on_right.sum() > (options.longest_consequent or len(names)):
            obstacle = "--consequent names more items than a consequent may have"
        return cls(on_left, on_right, allowed & ~on_left & ~on_right, obstacle)

    @property
    def required(self) -> Array:
        """The numbers of the items that every rule has."""
        return np.flatnonzero(self.on_left | self.on_right)


def _named(
    wanted: Sequence[Any] | None, flag: str, names: list[str], known: KnownItems
) -> tuple[Array, str | None]:
    """A flag for each wanted item, and what to say if one of them isn't frequent."""
    flags = np.zeros(len(names), bool)
    if not wanted:
        return flags, None
    numbers = {name: number for number, name in enumerate(names)}
    for name in known.named_by(list(map(item_name, wanted))):
        if name not in numbers:
            close = [other for other in names if other.casefold() == name.casefold()]
            hint = f"; {close[0]!r} is one" if close else "; check it, or lower the support"
            return flags, f"{flag}: no frequent item is called {name!r}{hint}"
        flags[numbers[name]] = True
    return flags, None
