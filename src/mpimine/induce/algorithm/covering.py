"""Cover the goal with rules, round by round, and then drop the rules that can go.

This is sequential covering, as in LEM2, but a round grows many rules at once, so that ranks seldom
wait. The size of a round and its seeds depend on the table alone.
"""

from collections.abc import Iterator

import numpy as np

from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning
from mpimine.induce.algorithm.examples import Examples, is_among
from mpimine.induce.algorithm.growing import Counted, Demands, grow, shed

FEWEST_SEEDS = 8
MOST_SEEDS = 2048
MOST_COUNTS = 1 << 18  # a round's seeds times the questions
MOST_FALLBACKS = 10_000
TRIAL_SEEDS = 200  # after which the number of rules is foreseen
PATIENCE = 2000  # seeds in a row that give no rule


def cover_goal(examples: Examples, demands: Demands, enough: int | None = None) -> Counted:
    """Rules that cover the goal, but for the objects that have none. Collective.

    With `enough`, it stops at so many rules, and the limit doesn't apply.
    """
    team = examples.team
    open_cells = examples.goal.copy()
    found = [Counted.none()]
    tried = failed_in_a_row = 0
    for seeds, seed_weights, untried in _rounds(examples, open_cells):
        rules = shed(examples, grow(examples, seeds, open_cells, demands), demands)
        rules = rules.strongest_first()
        closed = team.allreduce(examples.cover.claim(rules.drafts, open_cells))
        found.append(rules.take(closed > 0))

        tried += len(seeds)
        failed_in_a_row = 0 if len(rules) else failed_in_a_row + len(seeds)
        count = sum(map(len, found))
        if failed_in_a_row >= PATIENCE or (enough and count >= enough):
            break
        # The seeds are a random sample, and a rule that closes n objects is shared by n seeds.
        rules_a_seed = np.minimum(seed_weights.mean() / closed[closed > 0], 1).sum() / len(seeds)
        if (
            not enough
            and tried >= TRIAL_SEEDS
            and count + untried * rules_a_seed > tuning.induce_most_rules
        ):
            raise _too_many_rules(examples, demands)
    return Counted.joined(found)


def cover_boundary(examples: Examples, rules: Counted, demands: Demands) -> Counted:
    """Fallbacks: rules for the classes that are too mixed to have any. Collective.

    They are found as if each class held only its most frequent decision, and counted as it is.
    """
    boundary = examples.of_boundary(rules.drafts)
    if boundary is None:
        return Counted.none()
    drafts = drop_needless(boundary, cover_goal(boundary, demands, MOST_FALLBACKS)).drafts
    correct, wrong = examples.team.allreduce(examples.cover.shortened(drafts)[:, :, -1])
    return Counted(drafts, correct + wrong, correct)


def _rounds(examples: Examples, open_cells: Array) -> Iterator[tuple[Array, Array, int]]:
    """Each round's seeds, their weights, and how many open cells are still untried after it."""
    team, lots = examples.team, examples.lots
    untried = np.lexsort(lots.T[::-1])
    most = min(MOST_SEEDS, MOST_COUNTS // len(examples.questions.columns))
    tried = 0
    while True:
        untried = untried[is_among(open_cells, untried)]
        total = team.sum(len(untried))
        if not total:
            return
        count = min(max(tried // 4, FEWEST_SEEDS), most)
        offers = team.allgather(lots[untried[:count]])
        offered = np.concatenate(offers)
        chosen = np.lexsort(offered.T[::-1])[:count]
        owners = np.repeat(np.arange(team.size), list(map(len, offers)))[chosen]

        own, untried = np.split(untried, [np.count_nonzero(owners == team.rank)])
        seeds = np.zeros((len(chosen), len(examples.questions.columns)), np.uint32)
        seeds[owners == team.rank] = examples.answers_of(own)
        tried += len(chosen)
        weights = -offered[chosen, 0]
        yield team.allreduce(seeds), weights, total - len(chosen)


def _too_many_rules(examples: Examples, demands: Demands) -> UserError:
    coverage = max(sum(examples.objects) // 2000, 10 * demands.coverage)
    looser = "--min-precision 0.9 with " if demands.precision == 1 else ""
    return UserError(
        f"the table would need over {tuning.induce_most_rules:,} rules, the limit, as one with an "
        "id, uncut measurements or noise does. --ignore an id, cut numbers with --discretize mdl, "
        f"or ask only for general rules: {looser}--min-coverage {coverage}"
    )


def drop_needless(examples: Examples, rules: Counted) -> Counted:
    """Leave rules that cover as much of the goal, each with an object of its own. Collective.

    A rule that alone covers some object stays. Of the others, those go that add nothing to the
    ones that stay and to the stronger ones. The weakest always goes, so this ends.
    """
    team, cover = examples.team, examples.cover
    open_cells = examples.goal.copy()
    rules, kept = rules.strongest_first(), []
    while True:
        is_sole = team.allreduce(cover.sole(rules.drafts, open_cells).astype(np.int32)) > 0
        kept.append(rules.take(is_sole))
        cover.claim(kept[-1].drafts, open_cells)
        rules = rules.take(~is_sole)
        rules = rules.take(team.allreduce(cover.claim(rules.drafts, open_cells.copy())) > 0)
        if not len(rules):
            return Counted.joined(kept)
