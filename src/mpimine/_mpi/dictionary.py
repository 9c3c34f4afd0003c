"""Agree on a number for each distinct key that any rank holds."""

import numpy as np

from mpimine._mpi.shuffle import Route, exchange, fold
from mpimine._mpi.team import Team
from mpimine._native._keys import spread_keys
from mpimine._native.keys import Keys, Vocabulary
from mpimine._utils.arrays import Array, offsets_of


def send_keys(route: Route, keys: Keys) -> Keys:
    """As `Route.send`, for keys. Collective."""
    data = _exchange_bytes(route.traffic.team, keys.take(route.order), route.counts)
    return Keys(data, offsets_of(route.send(np.diff(keys.offsets))))


def reply_keys(route: Route, answers: Keys) -> Keys:
    """As `Route.reply`, for keys. Collective."""
    lengths = route.reply(np.diff(answers.offsets))
    data = _exchange_bytes(route.traffic.team, answers, route.traffic.incoming)
    return Keys(data, offsets_of(lengths[route.order])).take(np.argsort(route.order))


def _exchange_bytes(team: Team, keys: Keys, counts: Array) -> Array:
    return exchange(team, keys.data, np.diff(keys.offsets[offsets_of(counts)]))


def owned_numbers(
    team: Team, keys: Keys, owned: Vocabulary | None = None
) -> tuple[Array, Array, int]:
    """Each key's owner and its number there, and how many keys this rank owns.

    No rank sees all keys. Calls that pass the same `owned` number them alike.
    """
    owners = spread_keys(keys.data, keys.offsets, team.size)
    route = Route(team, owners)
    owned = Vocabulary() if owned is None else owned
    numbers = owned.add(send_keys(route, keys))
    return owners, route.reply(numbers), len(owned)


def global_numbers(team: Team, keys: Keys) -> tuple[Array, int]:
    """Each key's number among all ranks' distinct keys, and their total.

    The numbers depend on the rank count.
    """
    owners, numbers, owned = owned_numbers(team, keys)
    starts = team.offsets(owned)
    return starts[owners] + numbers, int(starts[-1])


def shared_vocabulary(team: Team, keys: Keys) -> tuple[Array, Keys]:
    """Each key's number, and all ranks' distinct keys in the order first seen, on every rank."""
    union = fold(team, _union(keys), _union)
    return _numbers_in(union, keys), union


def _numbers_in(union: Keys, keys: Keys) -> Array:
    vocabulary = Vocabulary()
    vocabulary.add(union)
    return vocabulary.add(keys)


def _union(*parts: Keys) -> Keys:
    vocabulary = Vocabulary()
    for keys in parts:
        vocabulary.add(keys)
    return vocabulary.keys()
