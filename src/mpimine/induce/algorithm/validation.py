"""Split a table into folds, and count the objects that rules classify rightly."""

from collections.abc import Iterator

import numpy as np

from mpimine._utils.arrays import Array, joined, offsets_of, spans
from mpimine.induce.algorithm.table import ExampleTable, scrambled
from mpimine.induce.algorithm.voting import Voter
from mpimine.induce.result import RuleSet

BLOCK_CODES = 1 << 20
MOST_STRATIFIED = 20_000  # distinct rows


def folds_of(
    table: ExampleTable, count: int, seed: int, only: slice = slice(None)
) -> Iterator[tuple[ExampleTable, ExampleTable]]:
    """For all folds or `only` some: the others' objects and its own, if both have any. Collective.

    A row's objects are dealt to the folds in turn. The folds depend neither on the ranks nor on the
    order of the rows. A split inside a fold needs another seed.
    """
    first_folds = _deal_positions(table, seed) % count
    each, spare = np.divmod(table.weights, count)
    objects = table.team.sum(table.weights.sum())
    for fold in range(count)[only]:
        held_out = each + ((fold - first_folds) % count < spare)
        if 0 < table.team.sum(held_out.sum()) < objects:
            yield table.weighted(table.weights - held_out), table.weighted(held_out)


def _deal_positions(table: ExampleTable, seed: int) -> Array:
    """For each row, the position of its first object in the deal to the folds. Collective.

    A small table is dealt by decision and then by hash, which stratifies the folds. In a large
    one, each row's hash alone does as well.
    """
    team, hashes = table.team, scrambled(table.hashes(), seed)
    starts = team.offsets(len(hashes))
    if starts[-1] > MOST_STRATIFIED:
        return hashes
    parts = team.allgather((hashes, table.codes[-1], table.weights))
    *keys, weights = map(np.concatenate, zip(*parts, strict=True))
    order, positions = np.lexsort(keys), np.empty_like(weights)
    positions[order] = offsets_of(weights[order])[:-1]
    return positions[starts[team.rank] : starts[team.rank + 1]]


def is_right(rules: RuleSet, table: ExampleTable) -> Array:
    """Whether the rules classify each of this rank's rows rightly, as `apply` would."""
    voter, decisions = Voter(rules), []
    columns = [table.codes_under(rules.codebook, column) for column in voter.attributes]
    for span in spans(0, len(table.packed), BLOCK_CODES // (len(columns) + 1) + 1):
        codes = np.empty((span.stop - span.start, len(columns)), np.int32)
        for place, column in enumerate(columns):
            codes[:, place] = column[span]
        decisions += [block.decisions for block in voter.classify(codes)]
    return joined(decisions, np.int64) == table.codes[-1]


def count_right(rules: RuleSet, table: ExampleTable) -> int:
    """How many of a table's objects the rules classify rightly. Collective."""
    return table.team.sum(table.weights[is_right(rules, table)].sum())
