"""What a job gives `apply`, so that its results can serve as models."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from mpimine._framework.results import Result
from mpimine._io.numbering import InputEntry
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine.apply.options import ApplyOptions

if TYPE_CHECKING:
    import pyarrow as pa

ModelT = TypeVar("ModelT", bound=Result)


class Applier(ABC, Generic[ModelT]):
    """Passes new data through a model. A job names its subclass as `Job.applier`.

    `model` is the job's result. One read from a file is spread over the team; one that a caller
    loaded may be whole on each rank, and then `model.comm.size` is 1. `options` has the reading
    options too. Every method may run collectives, and raise `UserError` for an unfit model.

    What is resident once `__init__` has run counts as the model, and must fit in the budget: so
    build there what `rows` needs. Where its size is plain sooner, call `team.workspace.require`.
    """

    takes: ClassVar[tuple[str, ...]] = ()  # its options, beside those for reading and memory
    working_bytes = 24 << 20  # what `rows` holds beside the model: a block in, and a block out

    # A rank may not know the number of its first row until all have read theirs. So it may count
    # from 0 in the column that `numbered` names, and say in `rows_read` how many input rows it had.
    numbered: str | None = None
    rows_read = 0
    inputs: Sequence[InputEntry] = ()  # the files of the new data, once `rows` has ended

    def __init__(self, team: Team, model: ModelT, options: ApplyOptions) -> None:
        self.team = team
        self.model = model
        self.options = options

    @abstractmethod
    def rows(self, source: Source) -> Iterator["pa.Table"]:
        """This rank's output, in the input's order: at least one block, and all of one schema."""

    @abstractmethod
    def totals(self) -> dict[str, Any]:
        """The fields of the JSON summary, the same on all ranks. Called after `rows` has ended."""

    def output_bytes(self, source: Source) -> float | None:
        """For --estimate, in place of `rows`: about the `nbytes` of all ranks' output, if known."""
        return None

    def data_bytes(self) -> tuple[float, float]:
        """After `output_bytes`: what more a rank holds if that fits, and else what it spills."""
        return 0, 0

    def first_row(self) -> int:
        """What to add to the column `numbered`. Called after `rows` has ended."""
        return int(self.team.offsets(self.rows_read)[self.team.rank])

    def describe(self, totals: dict[str, Any]) -> list[str]:
        """The first lines of the readable summary."""
        return [f"{name.replace('_', ' ')}: {value}" for name, value in totals.items()]
