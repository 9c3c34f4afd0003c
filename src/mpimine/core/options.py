"""The options of the core job."""

from fractions import Fraction
from pathlib import Path

from mpimine._data.tables.options import TableOptions
from mpimine._utils import options
from mpimine._utils.errors import Number, UserError, exact
from mpimine._utils.records import record

CRITERIA = ("discernibility", "positive-region", "entropy")


@record(frozen=True, kw_only=True)
class CoreOptions(TableOptions):
    """The measure, and which reducts to find."""

    title = "core"

    criterion: str = options.choice(
        "the measure: pairs told apart, objects settled, or bits of information",
        CRITERIA,
        "discernibility",
    )
    reduct: bool = options.switch("find one reduct")
    tolerance: Number | None = options.exact_number(
        "find a reduct that may lose this share of the measure", "T"
    )
    prefer: str | None = options.choice(
        "which reduct to find; by default a short one, unless that merely tells the rows apart",
        ("short", "informative"),
    )
    all_reducts: bool = options.switch("find every reduct")
    regions: str | Path | None = options.side_file(
        "write each row's region and class, which show the rows that contradict each other"
    )

    def check(self) -> None:
        """Refuse options that don't go together."""
        super().check()
        if self.all_reducts and self.exact_tolerance:
            raise UserError("--all-reducts lists exact reducts only; leave out --tolerance")

    @property
    def wants_reduct(self) -> bool:
        """Whether one reduct is to be found, which `--tolerance` and `--prefer` imply."""
        return self.reduct or self.tolerance is not None or self.prefer is not None

    @property
    def exact_tolerance(self) -> Fraction:
        """The tolerance, exactly as it was written."""
        return exact("--tolerance", self.tolerance or 0)
