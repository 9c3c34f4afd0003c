"""The distinct rows of a table, spread over the ranks as bit vectors for `_cover.pyx`.

A set of examples has one bit for each of this rank's examples. `planes` holds such a set for each
bit of each test's outcome.
"""

from dataclasses import replace
from fractions import Fraction
from math import ceil

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.impurity import Classes
from mpimine._data.tables.packed import PackedBlocks, PackedRows
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine.induce.algorithm.conditions import NO_CUT, AttributeTests, CandidateRules
from mpimine.induce.algorithm.table import ExampleTable, require_to_fit, scrambled
from mpimine.induce.kernels._cover import CHUNK, Cover

MOST_TESTS = 200_000
SORTING_ATTRIBUTES = 16


@record
class Examples:
    """This rank's examples. No two examples of any ranks are equal."""

    team: Team
    tests: AttributeTests
    cover: Cover
    planes: Array
    first_planes: Array
    weights: Array  # sliced into bits, as the planes are
    present: Array  # the set of all examples
    goal: Array  # the set of examples that rules should cover
    seed_keys: Array  # (examples, 2): minus the weight, and a hash. The lowest seeds a rule first
    objects: list[int]  # of all ranks, by decision
    majority: Array  # the set of examples that have their class's most frequent decision
    majority_objects: list[int]

    def of_boundary(self, candidates: CandidateRules) -> "Examples | None":
        """The majority examples alone, for fallbacks; None if all are in the goal. Collective.

        Their goal is the examples that are outside the present goal and meet none of the rules.
        """
        goal = self.majority & ~self.goal
        if not self.team.max(bool(goal.any())):
            return None
        self.cover.close_covered(candidates, goal, only_correct=False)
        cover = Cover(self.planes, self.first_planes, self.weights, self.majority)
        objects = self.majority_objects
        return replace(self, cover=cover, present=self.majority, goal=goal, objects=objects)

    def among(self, present: Array) -> "Examples":
        """Only a set of the examples. Collective."""
        cover = Cover(self.planes, self.first_planes, self.weights, present)
        return replace(self, cover=cover, present=present, objects=self.objects_in(present))

    def objects_in(self, examples: Array) -> list[int]:
        """The objects in a set of examples, by decision. Collective."""
        blank = CandidateRules.blank(np.arange(len(self.objects)))
        return self.team.allreduce(self.cover.close_covered(blank, examples.copy())).tolist()

    def draw(self, among: Array, count: int, seed: int) -> Array:
        """The outcomes of up to `count` examples of a set, on every rank. Collective.

        The hashes draw them, otherwise for each seed, and more likely the heavier an example is.
        """
        indexes = np.flatnonzero(np.unpackbits(among.view(np.uint8), bitorder="little"))
        minus_weights, hashes = self.seed_keys[indexes].T
        keys = scrambled(hashes.view(np.uint64), seed) / -minus_weights
        if len(keys) > count:
            is_near = keys <= np.partition(keys, count)[count]
            indexes, keys, hashes = indexes[is_near], keys[is_near], hashes[is_near]
        offers = self.team.allgather((keys, hashes, self.outcomes_of(indexes)))
        keys, hashes, outcomes = map(np.concatenate, zip(*offers, strict=True))
        return outcomes[np.lexsort([hashes, keys])[:count]]

    def uncovered_by(self, candidates: CandidateRules) -> int:
        """How many objects meet no rule's conditions. Collective."""
        covered = self.cover.close_covered(
            candidates, self.present.copy(), only_correct=False
        ).sum()
        return sum(self.objects) - self.team.sum(covered)

    def outcomes_of(self, indexes: Array) -> Array:
        """The outcomes of a few examples, as (examples, tests). The last test is the decision."""
        bits = is_among(self.planes, indexes).T.astype(np.uint32)
        starts, counts = self.first_planes[:-1], np.diff(self.first_planes)
        shifts = np.arange(len(self.planes)) - np.repeat(starts, counts)
        return np.add.reduceat(bits << shifts.astype(np.uint32), starts, axis=1, dtype=np.uint32)


def is_among(sets: Array, indexes: Array) -> Array:
    """Whether each of the examples is in a set of bits, or in each of several."""
    return sets.view(np.uint8)[..., indexes >> 3] >> (indexes & 7).astype(np.uint8) & 1 != 0


def is_precise(correct: Array, covered: Array, precision: Fraction) -> Array:
    """Whether `correct / covered` reaches the precision, exactly."""
    if int(covered.max(initial=0)) * precision.denominator >= 2**63:
        correct, covered = correct.astype(object), covered.astype(object)
    return correct * precision.denominator >= covered * precision.numerator


def make_examples(table: ExampleTable, precision: Fraction) -> Examples:
    """Build this rank's examples. Collective.

    An example is in the goal if its decision reaches the precision within its own class.
    """
    team, codebook = table.team, table.codebook
    table = table.take(_locality_order(team, table.packed, table.codes))
    packed, codes = table.packed, table.codes
    tests = AttributeTests.of(codebook)
    if len(tests.columns) > MOST_TESTS:
        raise UserError(
            f"the attributes have over {MOST_TESTS:,} cuts in all, the limit; use fewer --bins, or "
            "name fewer --columns"
        )

    present = _as_set(np.ones(len(packed), bool))
    first_planes = offsets_of(_outcome_bits(team, tests, codes))
    require_to_fit(team, packed.layout, len(packed), int(first_planes[-1]))
    planes = np.empty((first_planes[-1], len(present)), np.uint64)
    for test, outcomes in enumerate(tests.outcomes(codes)):
        for bit, plane in enumerate(planes[first_planes[test] : first_planes[test + 1]]):
            plane[:] = _as_set(outcomes >> bit & 1)
    weight_bits = range(int(packed.weights.max(initial=1)).bit_length())
    weights = np.array([_as_set(packed.weights >> bit & 1) for bit in weight_bits])
    cover = Cover(planes, first_planes, weights, present)

    classes, _ = packed.classes()
    in_class = _totals(classes, packed.weights, len(packed))[classes]
    goal = _as_set(is_precise(packed.weights, in_class, precision))
    is_majority = _is_majority(classes, packed.weights, codes[-1])

    def by_decision(weights: Array) -> list[int]:
        return team.allreduce(_totals(codes[-1], weights, codebook.codings[-1].size)).tolist()

    return Examples(
        team=team,
        tests=tests,
        cover=cover,
        planes=planes,
        first_planes=first_planes,
        weights=weights,
        present=present,
        goal=goal,
        seed_keys=np.column_stack([-packed.weights, table.hashes().view(np.int64)]),
        objects=by_decision(packed.weights),
        majority=_as_set(is_majority),
        majority_objects=by_decision(packed.weights * is_majority),
    )


def _is_majority(classes: Array, weights: Array, decisions: Array) -> Array:
    """Whether each example is the heaviest of its class. On a tie, the lowest decision wins."""
    is_majority = np.bincount(classes)[classes] == 1
    rivals = np.flatnonzero(~is_majority)
    rivals = rivals[np.lexsort([decisions[rivals], -weights[rivals], classes[rivals]])]
    is_majority[rivals[np.unique(classes[rivals], return_index=True)[1]]] = True
    return is_majority


def _locality_order(team: Team, packed: PackedRows, codes: list[Array]) -> Array:
    """An order that keeps a rule's examples in few words: by decision, then the best attributes."""
    blocks = PackedBlocks(team.workspace, packed.layout, packed)
    alone = Classes.of(team, blocks, []).impurity_with_each(np.arange(len(codes) - 1))
    best = np.argsort(alone.entropy, kind="stable")[:SORTING_ATTRIBUTES]
    return np.lexsort([*(codes[attribute] for attribute in best[::-1]), codes[-1]])


def _outcome_bits(team: Team, tests: AttributeTests, codes: list[Array]) -> Array:
    own = np.array([column.max(initial=0) for column in codes], np.int64)
    highest = team.allreduce(own, MPI.MAX).tolist()
    codings = tests.codebook.codings
    bits = []
    for column, cut in zip(tests.columns, tests.cuts, strict=True):
        if cut == NO_CUT:
            bits.append(max(highest[column].bit_length(), 1))
        else:
            bits.append(2 if highest[column] == codings[column].size - 1 else 1)
    return np.array(bits)


def _as_set(is_in: Array) -> Array:
    words = np.zeros(ceil(len(is_in) / (64 * CHUNK)) * CHUNK, np.uint64)
    packed = np.packbits(is_in, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _totals(groups: Array, weights: Array, count: int) -> Array:
    totals = np.zeros(count, np.int64)
    np.add.at(totals, groups, weights)
    return totals
