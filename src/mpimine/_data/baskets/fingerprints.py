"""Fingerprints of a sample of the mined baskets, by which `--evaluate` knows them again.

An id alone proves nothing, since a customer comes back and another file may count from 1 again.
So a fingerprint pairs the hash of a basket's id with the hash of its items. The sample is the ids
with the lowest hashes, which depends neither on the ranks nor on the passes.
"""

import zlib
from collections.abc import Iterable

import numpy as np

from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native._keys import spread_keys
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning

KEY_SEPARATOR = "\x1f"  # between the columns of a key
ID_SEPARATOR = "|"  # the same, as users see it

# From a key's hash and bytes to the rank that holds its basket, and the basket's number there.
Locations = dict[tuple[int, bytes], tuple[int, int]]


def hash_of_id(basket_id: object) -> int:
    """The same for the number 7 and the text "7". It is stored, so it must not change."""
    return zlib.crc32(str(basket_id).encode())


def hash_of_items(names: Iterable[str]) -> int:
    """The same in any order and with any repeats. It is stored, so it must not change."""
    return zlib.crc32("\0".join(sorted(set(names))).encode())


class KeySample:
    """Follows the keys with the lowest hashes through the passes that group rows into baskets."""

    def __init__(self, team: Team) -> None:
        self._team = team
        self._locations: Locations = {}
        self._earlier_baskets = np.zeros(team.size, np.int64)  # by rank

    def add(self, keys: Keys, owners: Array, numbers: Array, owned: int) -> None:
        """In one pass, key i becomes the basket `numbers[i]` of the rank `owners[i]`. Collective.

        `owned` counts the baskets that this rank gets in the pass.
        """
        hashes = spread_keys(keys.data, keys.offsets, 2**32)
        last = min(tuning.basket_fingerprints, len(keys)) - 1
        highest = np.partition(hashes, last)[last] if len(keys) else 0
        own: Locations = {}
        for key in np.flatnonzero(hashes <= highest):
            data = keys.data[keys.offsets[key] : keys.offsets[key + 1]].tobytes()
            number = self._earlier_baskets[owners[key]] + numbers[key]
            own[int(hashes[key]), data] = int(owners[key]), int(number)
        self._locations = _lowest(self._locations, fold(self._team, own, _lowest))
        self._earlier_baskets += self._team.allgather(owned)

    def own_keys(self) -> dict[int, bytes]:
        """The sampled keys whose baskets this rank holds, by the number of the basket."""
        located = self._locations.items()
        return {number: key for (_, key), (rank, number) in located if rank == self._team.rank}


def _lowest(some: Locations, others: Locations) -> Locations:
    return dict(sorted((some | others).items())[: tuning.basket_fingerprints])
