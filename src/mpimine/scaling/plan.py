"""Which runs a sweep needs."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mpimine._framework.job import Synthetic
from mpimine._framework.registry import find_job
from mpimine._utils.errors import UserError, require_count
from mpimine._utils.records import record

EXPERIMENTS = ("speedup", "scaleup", "sizeup")


class Point(NamedTuple):
    """One setting to time."""

    ranks: int
    size: int  # in multiples of the base data


@record
class Sweep:
    """The arguments of `mpimine scaling`."""

    job: str
    job_options: list[str]
    input: Path | None = None
    output: Path | None = None
    experiments: Sequence[str] = EXPERIMENTS
    ranks: Sequence[int] = (1, 2, 4)
    sizes: Sequence[int] = (1, 2, 4)
    rows: int | None = None
    repeats: int = 3
    launcher: str | None = None

    def __post_init__(self) -> None:
        for ranks in self.ranks:
            require_count("--ranks", ranks)
        for size in self.sizes:
            require_count("--sizes", size)
        if self.rows is not None:
            require_count("--rows", self.rows)
        require_count("--repeats", self.repeats)
        if self.input and self.rows:
            raise UserError("--rows is for generated data; leave out either it or INPUT")
        if self.input and not self.input.exists():
            raise UserError(f"can't read {self.input}: there is no such file")
        self.ranks, self.sizes = sorted({1, *self.ranks}), sorted({1, *self.sizes})

    @property
    def folder(self) -> Path:
        """Where the runs, the table and the plots go."""
        return self.output or Path(f"scaling-{self.job}")

    @property
    def base_rows(self) -> int | None:
        """The rows of generated data at size 1; None for the user's own input."""
        return None if self.input else self.rows or self._synthetic().rows

    def _synthetic(self) -> Synthetic:
        synthetic = find_job(self.job).synthetic
        if synthetic is None:
            raise UserError(f"`{self.job}` has no synthetic input; give an INPUT")
        return synthetic

    def points(self, experiment: str) -> list[Point]:
        """The first is the one that the others are compared with."""
        if experiment == "sizeup":
            return [Point(self.ranks[-1], size) for size in self.sizes]
        return [Point(ranks, ranks if experiment == "scaleup" else 1) for ranks in self.ranks]

    def launch(self, ranks: int, command: str) -> list[str]:
        """The words that start one of our commands."""
        # An `mpirun` beside this Python comes from the same environment as its MPI library.
        default = shutil.which("mpirun", path=Path(sys.executable).parent) or "mpirun"
        launcher = shlex.split(self.launcher) if self.launcher else [default]
        return [*launcher, "-n", str(ranks), sys.executable, "-m", f"mpimine.{command}"]

    def options_at(self, size: int) -> list[str]:
        """For generated data, the defaults keep the work for each row the same at any size."""
        if self.job_options or self.base_rows is None:
            return self.job_options
        return self._synthetic().flags(self.base_rows, size)

    def words(self) -> list[str]:
        """The arguments that run this same sweep."""
        words = [
            self.job,
            *([str(self.input.resolve())] if self.input else []),
            f"--output={self.folder.resolve()}",
        ]
        for name in ("experiments", "ranks", "sizes"):
            words += [f"--{name}", *map(str, getattr(self, name))]
        words += [
            f"--{name}={value}"
            for name in ("rows", "repeats", "launcher")
            if (value := getattr(self, name))
        ]
        return [*words, "--", *self.job_options]
