"""Choose between SON, which splits the baskets, and the prefix method, which splits the search."""

from contextlib import suppress
from typing import NamedTuple

from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm import son
from mpimine.itemsets.algorithm.baskets import RecodedBaskets
from mpimine.itemsets.algorithm.plan import Footprint, expected_itemsets
from mpimine.itemsets.algorithm.prefix import Premined, mine_by_prefix
from mpimine.itemsets.algorithm.search import Query

MOST_AUTO_CANDIDATES = 200_000  # in each partition


class Mined(NamedTuple):
    """This rank's run of the trie, and how it was found."""

    records: Array | SpillPartitions
    method: str
    candidates: int | None = None  # how many itemsets SON counted


def mine(
    team: Team, recoded: RecodedBaskets, query: Query, method: str, transactions: int
) -> Mined:
    """Answer the query by `method`, which may be "auto". Collective."""
    partitions = son.partitions_for(team, recoded, query.min_count)
    if method == "son":
        return _by_son_if_possible(team, recoded, query, partitions)
    if method == "auto" and suits_son(team, recoded, query, transactions, partitions):
        most_candidates = min(MOST_AUTO_CANDIDATES * partitions, tuning.itemset_most_candidates)
        with suppress(son.TooManyCandidates):
            return _by_son(team, recoded, query, partitions, most_candidates)
    mined = by_prefix_if_possible(team, recoded, query)
    if method == "prefix" and mined.method == "son":
        team.warn(
            "the baskets of one item don't fit in memory, so SON ran instead of --method prefix"
        )
    return mined


def by_prefix_if_possible(team: Team, recoded: RecodedBaskets, query: Query) -> Mined:
    """The prefix method, but SON for the items whose baskets don't fit in a rank. Collective."""
    with team.phase("project"):
        footprint = Footprint(team, recoded, query)
        too_large = footprint.too_large()
    premined = None
    try:
        # Whether a set is closed or maximal depends on all other items too.
        if len(too_large) and (
            query.target != "frequent" or too_large[-1] + 1 == len(recoded.names)
        ):
            partitions = son.partitions_for(team, recoded, query.min_count)
            return _by_son(team, recoded, query, partitions, tuning.itemset_most_candidates)
        if len(too_large):
            premined = _premine_by_son(team, recoded, query, items=int(too_large[-1]) + 1)
    except son.TooManyCandidates:
        needs = footprint.each()
        team.workspace.require(
            needs.max(),
            f"the search among the baskets that hold {recoded.names[needs.argmax()]!r}",
            "ask for fewer itemsets",
            Share.STRUCTURE,
            on_others=0,
        )
    return Mined(mine_by_prefix(team, recoded, query, footprint, premined), "prefix")


def _premine_by_son(team: Team, recoded: RecodedBaskets, query: Query, items: int) -> Premined:
    with team.phase("recode"):
        cut = recoded.below(items)
    partitions = son.partitions_for(team, cut, query.min_count)
    records, _ = son.mine_by_son(team, cut, query, partitions, tuning.itemset_most_candidates)
    return Premined(items, records)


def _by_son(team: Team, recoded: RecodedBaskets, query: Query, partitions: int, most: int) -> Mined:
    team.checkpoints.decline("SON, unlike --method prefix,")
    if partitions == 1:
        records, found = son.mine_whole(team, recoded, query)
        return Mined(records, "son", found)
    whole, candidates = son.mine_by_son(team, recoded, query, partitions, most)
    run = slab(len(whole), team.rank, team.size)
    return Mined(whole[run.start : run.stop], "son", candidates)


def _by_son_if_possible(
    team: Team, recoded: RecodedBaskets, query: Query, partitions: int
) -> Mined:
    try:
        return _by_son(team, recoded, query, partitions, tuning.itemset_most_candidates)
    except son.TooManyCandidates:
        pass
    if son.least_partitions(team, recoded) == 1:
        team.warn(
            "SON found too many candidates, and goes on with one partition; "
            "--method prefix is faster"
        )
        return _by_son(team, recoded, query, 1, tuning.itemset_most_candidates)
    team.warn("SON's candidates don't fit in memory, so the prefix method takes over")
    return by_prefix_if_possible(team, recoded, query)


def suits_son(
    team: Team,
    recoded: RecodedBaskets,
    query: Query,
    transactions: int,
    partitions: int,
    scale: float = 1,
) -> bool:
    """Whether `auto` should take SON. Collective.

    SON moves each basket once but repeats the search, so it suits many baskets and few itemsets.
    For a sample, `scale` is how many times larger the whole is.
    """
    if query.target != "frequent" or query.min_length > 1:
        return False
    if scale * query.min_count < tuning.itemset_son_local_count * max(partitions, team.size):
        return False
    if scale * transactions < tuning.itemset_son_baskets * team.size:
        return False
    with team.phase("recode"):
        return expected_itemsets(team, recoded, query.min_count) < MOST_AUTO_CANDIDATES / 4
