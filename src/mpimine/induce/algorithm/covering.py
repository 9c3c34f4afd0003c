"""Cover the goal with rules, round by round, and then drop the rules that can go.

This is sequential covering, as in LEM2, but a round grows many rules at once, so that ranks seldom
wait. The size of a round and its seeds depend on the table alone.
"""

from collections.abc import Iterator

import numpy as np

from mpimine._native.progress import Work, progress
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning
from mpimine.induce.algorithm.examples import Examples, is_among
from mpimine.induce.algorithm.growing import CountedRules, RuleRequirements, grow, prune_conditions

FEWEST_SEEDS = 8
MOST_SEEDS = 2048
MOST_COUNTS = 1 << 18  # a round's seeds times the tests
MOST_FALLBACKS = 10_000
TRIAL_SEEDS = 200  # after which the number of rules is foreseen
EARLY_SEEDS = 600  # up to which little work is lost by giving up
PATIENCE = 2000  # seeds in a row that give no rule


class TooManyRulesError(UserError):
    """More rules are foreseen than allowed. Every rank raises it at the same point."""


def cover_goal(
    examples: Examples,
    requirements: RuleRequirements,
    enough: int | None = None,
    early_limit: int | None = None,
) -> CountedRules:
    """Rules that cover the goal, except for objects that no rule can cover. Collective.

    With `enough`, the search stops at so many rules, and the limit on rules doesn't apply.
    `early_limit` is a lower limit, which holds only for what the first seeds let one foresee.
    """
    with progress.counting(0) as work:
        return _cover(examples, requirements, enough, early_limit, work)


def _cover(
    examples: Examples,
    requirements: RuleRequirements,
    enough: int | None,
    early_limit: int | None,
    work: Work,
) -> CountedRules:
    """`work` counts the seeds, against the number that the last round lets one foresee."""
    team = examples.team
    open_examples = examples.goal.copy()
    found = [CountedRules.none()]
    tried = failed_in_a_row = 0
    for seeds, seed_weights, untried in _rounds(examples, open_examples):
        rules = prune_conditions(
            examples, grow(examples, seeds, open_examples, requirements), requirements
        )
        rules = rules.strongest_first()
        closed = team.allreduce(examples.cover.close_covered(rules.candidates, open_examples))
        found.append(rules.take(closed > 0))

        tried += len(seeds)
        failed_in_a_row = 0 if len(rules) else failed_in_a_row + len(seeds)
        count = sum(map(len, found))
        if failed_in_a_row >= PATIENCE or (enough and count >= enough):
            break
        # The seeds are a random sample, and a rule that closes n objects is shared by n seeds.
        rules_a_seed = np.minimum(seed_weights.mean() / closed[closed > 0], 1).sum() / len(seeds)
        work.total = tried + untried * (rules_a_seed or 1)
        work.reach(tried)
        limit = early_limit if early_limit and tried <= EARLY_SEEDS else tuning.induce_most_rules
        if not enough and tried >= TRIAL_SEEDS and count + untried * rules_a_seed > limit:
            raise _too_many_rules(examples, requirements)
    return CountedRules.joined(found)


def cover_boundary(
    examples: Examples, rules: CountedRules, requirements: RuleRequirements
) -> CountedRules:
    """Fallbacks: rules for the classes that are too impure to have any. Collective.

    They are found as if each class held only its majority decision, but counted on the real table.
    """
    boundary = examples.of_boundary(rules.candidates)
    if boundary is None:
        return CountedRules.none()
    candidates = drop_redundant(
        boundary, cover_goal(boundary, requirements, MOST_FALLBACKS)
    ).candidates
    correct, wrong = examples.team.allreduce(examples.cover.shortened(candidates)[:, :, -1])
    return CountedRules(candidates, correct + wrong, correct)


def _rounds(examples: Examples, open_examples: Array) -> Iterator[tuple[Array, Array, int]]:
    """Each round's seeds, their weights, and how many open examples are still untried after it."""
    team, seed_keys = examples.team, examples.seed_keys
    untried = np.lexsort(seed_keys.T[::-1])
    most = min(MOST_SEEDS, MOST_COUNTS // len(examples.tests.columns))
    tried = 0
    while True:
        untried = untried[is_among(open_examples, untried)]
        total = team.sum(len(untried))
        if not total:
            return
        count = min(max(tried // 4, FEWEST_SEEDS), most)
        offers = team.allgather(seed_keys[untried[:count]])
        offered = np.concatenate(offers)
        chosen = np.lexsort(offered.T[::-1])[:count]
        owners = np.repeat(np.arange(team.size), list(map(len, offers)))[chosen]

        own, untried = np.split(untried, [np.count_nonzero(owners == team.rank)])
        seeds = np.zeros((len(chosen), len(examples.tests.columns)), np.uint32)
        seeds[owners == team.rank] = examples.outcomes_of(own)
        tried += len(chosen)
        weights = -offered[chosen, 0]
        yield team.allreduce(seeds), weights, total - len(chosen)


def _too_many_rules(examples: Examples, requirements: RuleRequirements) -> TooManyRulesError:
    coverage = max(sum(examples.objects) // 2000, 10 * requirements.coverage)
    looser = "--min-precision 0.9 with " if requirements.precision == 1 else ""
    return TooManyRulesError(
        f"the table would need over {tuning.induce_most_rules:,} rules, the limit, which points to "
        "noise, an id or uncut measurements. Ask for a pruned list with --max-rules 100, "
        f"--ignore an id, or ask only for general rules: {looser}--min-coverage {coverage}"
    )


def drop_redundant(examples: Examples, rules: CountedRules) -> CountedRules:
    """Keep rules that cover as much of the goal, each with an object of its own. Collective.

    A rule that alone covers some object stays. Another rule goes if it adds nothing to the rules
    that stay and to the stronger rules. The weakest such rule always goes, so the loop ends.
    """
    team, cover = examples.team, examples.cover
    open_examples = examples.goal.copy()
    rules, kept = rules.strongest_first(), []
    while True:
        is_sole = team.allreduce(cover.sole(rules.candidates, open_examples).astype(np.int32)) > 0
        kept.append(rules.take(is_sole))
        cover.close_covered(kept[-1].candidates, open_examples)
        rules = rules.take(~is_sole)
        rules = rules.take(
            team.allreduce(cover.close_covered(rules.candidates, open_examples.copy())) > 0
        )
        if not len(rules):
            return CountedRules.joined(kept)
