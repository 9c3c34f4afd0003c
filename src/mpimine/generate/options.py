"""The options of `generate`. Those for reading apply to the table of `--from`."""

from mpimine._io.options import ReadOptions
from mpimine._utils import options
from mpimine._utils.records import record


@record(frozen=True, kw_only=True)
class GenerateOptions(ReadOptions):
    """The number of rows and the seed determine the data."""

    title = "generate"

    rows: int | None = options.count("rows, baskets or points; by default a million or more")
    seed: int = options.count("of the random numbers", 0, least=0)
