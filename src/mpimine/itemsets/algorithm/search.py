"""One search for itemsets: what is asked, and the counts of the items."""

import numpy as np

from mpimine._data.baskets.collect import Baskets
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine.itemsets.kernels._baskets import count_items

END = 2**32 - 1  # ends a basket in a stream, and is above every item
MOST_TRANSACTIONS = 2**32 - 2


class LimitPassed(UserError):
    """There are too many itemsets. All ranks raise it at one step, so a caller may go on."""


@record(frozen=True)
class Query:
    """Which itemsets are wanted. `max_length` is END where there is none."""

    min_count: int
    target: str
    min_length: int
    max_length: int
    limit: int  # on the number of itemsets
    cures: str = "Raise --max-results"  # what to tell a user who passes it

    @property
    def refusal(self) -> str:
        """The message for an answer that passes the limit."""
        what = f"{self.limit:,} {self.target} itemsets"
        return f"there are over {what} at a count of {self.min_count:,}. {self.cures}"


@record
class Census:
    """This rank's baskets as they were read, with totals over all ranks."""

    baskets: Baskets
    transactions: int
    counts: Array  # of each item
    own_counts: Array  # the same, on this rank alone


def take_census(team: Team, baskets: Baskets) -> Census:
    """Count the baskets, and those that hold each item. Collective."""
    transactions = team.sum(len(baskets))
    if transactions > MOST_TRANSACTIONS:
        raise UserError(
            f"the input has {transactions:,} baskets, and the limit is {MOST_TRANSACTIONS:,}"
        )
    own_counts = np.zeros(len(baskets.names), np.int64)
    for offsets, items in baskets.blocks():
        own_counts += count_items(offsets, items, len(own_counts))
    return Census(baskets, transactions, team.allreduce(own_counts), own_counts)
