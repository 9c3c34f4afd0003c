from unittest.mock import patch

import numpy as np
import pytest

from mpimine._memory.workspace import Workspace
from mpimine._mpi.shuffle import Route
from mpimine._mpi.team import Team
from mpimine._neighbors.exchange import Exchange

BATCH_ITEMS = 1000


def delivered(comm, addresses):
    """The items that came to this rank, and how many of them in each round."""
    rounds, send_all = [], Route.send_all

    def counted(route, *arrays):
        rounds.append(int(route.traffic.incoming.sum()))
        return send_all(route, *arrays)

    with Team(comm) as team, patch.object(Route, "send_all", counted):
        team.workspace = Workspace(available_bytes=16 * 12 * BATCH_ITEMS)
        exchange = Exchange(team, np.arange(team.size), np.empty(0, np.int64))
        assert exchange.batch_items == BATCH_ITEMS
        own = np.arange(len(addresses))[team.rank :: team.size]
        exchange.queue(addresses[own], own)
        exchange.deliver()
        return sorted(exchange.take(team.rank)[0].tolist()), rounds


@pytest.mark.parametrize(("receivers", "rounds"), [(4, 1), (1, 4)])
def test_rounds_are_short_only_if_a_rank_would_get_over_a_batch(on_ranks, receivers, rounds):
    addresses = np.random.default_rng(0).integers(0, receivers, 3600)
    for rank, (items, arrivals) in enumerate(on_ranks(4, delivered, addresses)):
        assert items == np.flatnonzero(addresses == rank).tolist()
        assert len(arrivals) == rounds
        assert max(arrivals) <= BATCH_ITEMS + 4
