"""Replace the codes of numeric attributes by bins."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mpimine._data.tables.bins import Numbers, bins_of, choose_cuts
from mpimine._data.tables.codebook import Legend
from mpimine._data.tables.counting import CountingTable, CountingTables
from mpimine._data.tables.options import TableOptions
from mpimine._data.tables.packed import RowCounter
from mpimine._data.tables.reading import require_values
from mpimine._data.tables.values import Values
from mpimine._io.columns.spellings import GROUPED, MISSING, NO_NUMBER, NUMBER
from mpimine._io.diagnostics import columns as diagnostics
from mpimine._memory.workspace import Share
from mpimine._mpi.dictionary import global_numbers
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys
from mpimine._utils.ambiguity import reading
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import listed

BLOCK_ROWS = 1 << 15


def discretize(
    team: Team,
    counts: CountingTables,
    values: list[Values],
    legend: Legend,
    options: TableOptions,
    tidy: bool,
) -> dict[int, Array]:
    """Cut the numeric attributes, and give their cuts. Collective.

    The other columns' codes must be shared already.
    """
    numbers_by_code = {
        column: part.numbers[span]
        for part in values
        if part.numbers is not None
        for column, span in part.spans.items()
    }

    def numbers(column: int, codes: Array) -> Array:
        if column in numbers_by_code:
            return numbers_by_code[column][codes]
        return codes.astype(legend.dtypes[column]).astype(np.float64)

    def columns_to_cut() -> Iterator[Numbers]:
        small_codes = _decision_numbering(team, counts) if options.discretize == "mdl" else None
        for column, codes, weights in _tallies(team, counts, legend.cuttable, bool(small_codes)):
            decisions = small_codes(codes[:, -1]) if small_codes else None
            yield Numbers(numbers(column, codes[:, 0]), weights, decisions)

    assert options.discretize
    chosen = choose_cuts(team, columns_to_cut(), options.discretize, options.bins, tidy)
    cuts = dict(zip(legend.cuttable, chosen, strict=True))
    if max(map(len, chosen), default=0) >= np.iinfo(counts.dtype).max:
        counts.dtype = np.dtype(np.int64)
    dtype = counts.dtype

    def put_in_bins(table: CountingTable) -> None:
        table.codes = table.codes.astype(dtype, copy=False)
        for span in spans(0, len(table), BLOCK_ROWS):
            for column in cuts:
                codes = table.codes[span, column]
                codes[:] = _binned(codes, cuts[column], partial(numbers, column))
        table.combine()

    if cuts:
        counts.change(put_in_bins)
    _report_uncut(team, values, legend, cuts, options)
    return cuts


def _tallies(
    team: Team, counts: CountingTables, columns: list[int], by_decision: bool
) -> Iterator[tuple[int, Array, Array]]:
    """Each column with its distinct codes, or pairs of those and decisions, and their weights."""
    at_once = max(len(columns), 1) if team.max(counts.is_spilled) else 1  # scratch is read once
    workspace = team.workspace
    beside = [-1] if by_decision else []  # the decision's column
    for batch in spans(0, len(columns), at_once):
        counters = {column: RowCounter(counts.dtype, 1 + len(beside)) for column in columns[batch]}
        rows = counted_rows = 0
        for table in counts:
            for span in spans(0, len(table), BLOCK_ROWS):
                rows += span.stop - span.start
                if not workspace.allows(_working_bytes(counters), Share.STRUCTURE):
                    continue  # the rest is only counted, to tell what it all needs
                counted_rows = rows
                for column, counter in counters.items():
                    chosen = [column, *beside]
                    counter.add(table.codes[span].take(chosen, axis=1), table.weights[span])
        require_values(team, _working_bytes(counters) * rows / max(counted_rows, 1))
        for column in columns[batch]:
            yield column, *counters.pop(column).contents()[:2]


def _working_bytes(counters: dict[int, RowCounter]) -> int:
    return sum(counter.nbytes for counter in counters.values())


def _binned(codes: Array, cuts: Array, numbers: Callable[[Array], Array]) -> Array:
    """Codes that lie close together are looked up, which is quicker than a search for each."""
    least, greatest = int(codes.min()), int(codes.max())
    if greatest - least > len(codes) // 4 or not 0 <= least <= greatest < 2**62:
        return bins_of(cuts, numbers(codes))
    bins = bins_of(cuts, numbers(np.arange(least, greatest + 1)))
    return bins.take(codes.astype(np.intp) - least)


def _decision_numbering(team: Team, counts: CountingTables) -> Callable[[Array], Array]:
    """From the decision's codes to small ones that all ranks share. Collective."""
    distinct = DistinctRows(counts.dtype)
    for table in counts:
        distinct.add(table.codes[:, -1])
    numbers, _ = global_numbers(team, Keys.of_numbers(distinct.rows()))
    return lambda codes: numbers[distinct.add(codes)]


def _report_uncut(
    team: Team, values: list[Values], legend: Legend, cuts: dict[int, Array], options: TableOptions
) -> None:
    names, decision = legend.names, len(legend.names) - 1
    mixed = [(part, c) for part in values for c in part.with_numbers if c != decision]
    for part, column in mixed:
        if doubt := part.with_numbers[column]:
            diagnostics.judge_decimal_mark(team, names[column], doubt)
            continue
        shared = legend.shared[column]
        total = int(shared.totals[shared.values.columns.tolist().index(column)])
        words, has_fractions = _first_words(team, part, column)
        diagnostics.judge_uncut(team, names[column], words, total - len(words), has_fractions)
    if not cuts and not mixed:
        team.warn("--discretize changes nothing, as no attribute is numeric")
    whole = [repr(names[column]) for column, chosen in cuts.items() if not len(chosen)]
    if whole and options.discretize == "mdl":
        team.note(
            f"mdl makes no cuts in {listed(whole)}: alone, such an attribute tells too little "
            "about the decision, so it becomes one bin",
            reading("to cut it all the same", discretize="quantile"),
        )


def _first_words(team: Team, values: Values, column: int) -> tuple[list[str], bool]:
    """In byte order, a column's first cells that are not numbers; and whether any is a fraction."""
    from mpimine._io.columns.strings import is_among, matches, text_of_keys

    assert values.spellings is not None
    cells = text_of_keys(values.spellings.run(values.spans[column]))
    is_numeric = matches(cells, f"{NUMBER}|{GROUPED}") | is_among(cells, MISSING + NO_NUMBER)
    most = diagnostics.MOST_STRAY_WORDS + 1
    own = cells.filter(~is_numeric).unique().sort()[:most].tolist()
    words, fractions = zip(
        *team.allgather((own, matches(cells, r"-?\d*[.,]\d+").any())), strict=True
    )
    return sorted(set().union(*words))[:most], any(fractions)
