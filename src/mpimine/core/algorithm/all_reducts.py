"""Every reduct: the core, plus each minimal set that tells apart the pairs that the core leaves."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from mpimine._data.tables.packed import PackedBlocks, PackedRows
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._mpi.shuffle import fold, send_to
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine.core.kernels._pairs import MinimalSets

MOST_CODES = 50_000_000  # distinct rows that the core leaves impure, times the other attributes
MOST_PAIRS = 2_000_000_000
MOST_SETS = 30_000
MOST_REDUCTS = 100_000
PAIRING_BYTES = 120  # for each packed row, to sort the packed rows and note their partners
COUNTED_PARTS = 100  # of the rows whose pairs a rank compares
MOST_STEPS = 3_000_000


class _Pairs(NamedTuple):
    """Packed row i is to be compared with the rows from `starts[i]` up to `stops[i]`."""

    planes: Array  # see _pairs.pyx
    starts: Array
    stops: Array


def all_reducts(
    team: Team, packed: PackedBlocks, core: list[int], criterion: str
) -> list[list[int]]:
    """The reducts, shortest first. Collective."""
    others = sorted(set(range(packed.layout.decision)) - set(core))
    if not others:
        return [core]
    layout, mask = packed.layout, packed.layout.mask(core)
    impure = PackedBlocks(team.workspace, layout)
    for light in ClassShuffle(team, packed, mask):
        impure.append(light.impure(mask)[0].combined(layout.attribute_mask))
        if team.sum(len(impure)) * len(others) > MOST_CODES:
            raise _refusal(f"{MOST_CODES:,} values in the rows that the core leaves undecided")
    needed = team.sum(len(impure)) * (4 * layout.row_bytes + 8 * len(others) + PAIRING_BYTES)
    what = "for --all-reducts, the part of the table that the core leaves undecided"
    team.workspace.require(needed, what, "use --reduct in its place", on_others=0)
    gathered = PackedRows(send_to(team, impure.whole().table), layout)
    pairs = team.on_root(lambda: _pairs_to_compare(gathered, core, others, criterion))
    sets = _minimal_differences(team, pairs)
    found = team.on_root(
        lambda: list(islice(_minimal_hitting_sets(sets, len(others)), MOST_REDUCTS + 1))
    )
    if len(found) > MOST_REDUCTS:
        raise _refusal(f"{MOST_REDUCTS:,} reducts")
    reducts = [sorted(core + [others[bit] for bit in bits]) for bits in found]
    return sorted(reducts, key=lambda reduct: (len(reduct), reduct))


def _refusal(what: str) -> UserError:
    return UserError(
        f"--all-reducts stops at its limit of {what}; use --reduct in its place, or fewer --columns"
    )


def _pairs_to_compare(
    packed: PackedRows, core: list[int], others: list[int], criterion: str
) -> _Pairs:
    """For each row, the later rows that share its class of the core and differ in decision."""
    packed, sizes = packed.impure(packed.layout.mask(core))
    classes = np.repeat(np.arange(len(sizes)), sizes)
    decisions = _dense(packed.decisions) + 1
    if criterion == "positive-region":  # objects in the boundary needn't be told from each other
        boundary, _ = packed.groups().impure(packed.layout.attribute_mask)
        decisions[boundary] = 0
    runs = classes * (len(packed) + 1) + decisions
    order = np.argsort(runs, kind="stable")
    starts = np.searchsorted(runs[order], runs[order], side="right")
    stops = np.searchsorted(classes[order], classes[order], side="right")
    if (stops - starts).sum() > MOST_PAIRS:
        raise _refusal(f"{MOST_PAIRS:,} pairs of rows that the core leaves undecided")
    return _Pairs(_planes_of(packed.take(order), others), starts, stops)


def _dense(codes: Array) -> Array:
    return np.unique(codes, return_inverse=True)[1]


def _planes_of(packed: PackedRows, attributes: list[int]) -> Array:
    columns = [_dense(packed.codes(attribute)).astype(np.uint64) for attribute in attributes]
    depth = max(int(codes.max(initial=1)).bit_length() for codes in columns)
    planes = np.zeros((len(packed), depth, (len(attributes) + 63) // 64), np.uint64)
    for index, codes in enumerate(columns):
        bits = codes[:, None] >> np.arange(depth, dtype=np.uint64) & np.uint64(1)
        planes[:, :, index // 64] |= bits << np.uint64(index % 64)
    return planes


def _minimal_differences(team: Team, pairs: _Pairs) -> Array:
    def minimal(*families: Array, rows: Array | None = None) -> Array:
        sets = MinimalSets(pairs.planes.shape[2], MOST_SETS)
        try:
            if rows is not None:
                for some in progress.over(np.array_split(rows, COUNTED_PARTS)):
                    sets.add_pairs(pairs.planes, some, pairs.starts[some], pairs.stops[some])
            for family in families:
                sets.add_sets(family)
        except OverflowError:
            raise _refusal(f"{MOST_SETS:,} different ways in which two rows differ") from None
        return sets.contents()

    return fold(team, minimal(rows=np.arange(team.rank, len(pairs.planes), team.size)), minimal)


def _minimal_hitting_sets(family: Array, width: int) -> Iterator[list[int]]:
    """Murakami and Uno's MMCS. Integers serve as sets, of attributes and of the family's sets."""
    matrix = np.unpackbits(family.view(np.uint8), axis=1, bitorder="little")
    matrix = matrix[np.lexsort([*family.T, matrix.sum(axis=1)])]  # small sets branch least
    attributes_in = [_as_integer(bits) for bits in matrix]
    sets_hit_by = [_as_integer(bits) for bits in matrix.T]
    # The attributes chosen, the sets that each alone hits, those not hit, and attributes allowed.
    pending: list[tuple[list[int], list[int], int, int]]
    pending = [([], [], (1 << len(matrix)) - 1, (1 << width) - 1)]
    for _ in range(MOST_STEPS // (1 + len(matrix) // 2000)):
        if not pending:
            return
        chosen, sole_hits, open_sets, allowed = pending.pop()
        if not open_sets:
            yield chosen
            continue
        first_open = (open_sets & -open_sets).bit_length() - 1
        choices = attributes_in[first_open] & allowed
        while choices:
            attribute = choices.bit_length() - 1
            choices ^= 1 << attribute
            allowed ^= 1 << attribute
            missed = ~sets_hit_by[attribute]
            still_sole = [own & missed for own in sole_hits]
            if all(still_sole):
                still_sole.append(open_sets & ~missed)
                pending.append(([*chosen, attribute], still_sole, open_sets & missed, allowed))
    raise _refusal("search steps")


def _as_integer(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")
