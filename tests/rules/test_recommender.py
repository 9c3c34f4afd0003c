"""`--recommender`: its weights and scores against dense algebra, and its held-out figures."""

import pickle

import numpy as np
import pandas as pd
import pytest

import mpimine
from mpimine import UserError
from mpimine.rules import association_rules
from tests.support.launching import share

SMALL = {"rule_weighed_at_once": 40, "rule_most_trials": 300}
# Short rounds split the search, which leaves records in the trie that are no itemsets.
SMALL |= {"itemset_shortest_round": 0, "itemset_longest_round": 0, "itemset_walk_seconds": 0}
FIXED = {"min_count": 1, "ridge": 5, "popularity_weight": 0.5}


def meals(count, seed=0, items=14):
    """Each basket is most of one of six recipes, and a little else."""
    recipes = np.random.default_rng(9).random((6, items)) < 0.3
    rng = np.random.default_rng(seed)
    chances = np.where(recipes[rng.integers(6, size=count)], 0.8, 0.08)
    return [
        [f"i{i:02}" for i in np.flatnonzero(row)] for row in rng.random(chances.shape) < chances
    ]


def trained(comm, baskets, options, new=None, applying=None):
    rules = association_rules(share(comm, baskets), comm=comm, **{"recommender": True} | options)
    found = {"rules": rules.to_pandas(), "chosen": rules.chosen, "holdout": rules.holdout}
    if new:
        applied = mpimine.apply(rules, share(comm, new), comm=comm, **(applying or {}))
        found |= {"applied": applied.to_pandas(), "summary": applied.summary()}
    return found


def weights_of(frame):
    rules = frame[["antecedents", "consequents", "weight"]].itertuples(index=False)
    return {(min(left), min(right)): weight for left, right, weight in rules}


@pytest.mark.parametrize("ranks", [1, 3])
def test_weights_are_a_ridge_regression_and_scores_their_sums(on_ranks, ranks):
    baskets, new = meals(300), [[], ["new", "i03", "i03"], *meals(30, seed=1)]
    found = on_ranks(ranks, trained, baskets, FIXED, new, {"top": 4}, tuned=SMALL)[0]
    names = sorted({item for basket in baskets for item in basket})
    flags = np.array([[name in basket for name in names] for basket in baskets], float)
    gram, wanted = flags.T @ flags, np.zeros((len(names), len(names)))
    for item in range(len(names)):
        others = [other for other in np.flatnonzero(gram[item]) if other != item]
        system = gram[np.ix_(others, others)] + 5 * np.eye(len(others))
        wanted[others, item] = np.linalg.solve(system, gram[others, item])
    pairs = list(zip(*np.nonzero(wanted), strict=True))
    assert weights_of(found["rules"]) == pytest.approx(
        {(names[i], names[j]): wanted[i, j] for i, j in pairs}, abs=1e-8
    )
    confidences = weights_of(found["rules"].assign(weight=found["rules"]["confidence"]))
    assert confidences == {(names[i], names[j]): gram[i, j] / gram[i, i] for i, j in pairs}

    for row, basket in enumerate(new):
        held = np.isin(names, basket)
        scores = np.where(held, -np.inf, held @ wanted + 0.5 * flags.mean(axis=0))
        best = np.argsort(-scores, kind="stable")[:4]
        own = found["applied"].query(f"basket == {row}")
        assert own["item"].tolist() == [names[item] for item in best]
        assert own["score"].tolist() == pytest.approx(scores[best], abs=1e-7)
        pulls = held[:, None] * wanted[:, best]
        reasons = [[names[pull.argmax()]] if pull.max() > 0 else [] for pull in pulls.T]
        assert list(map(list, own["antecedent"])) == reasons


def test_choices_depend_on_neither_the_ranks_nor_the_order(on_ranks):
    tuned = SMALL | {"rule_most_antecedents": 6, "rule_most_consequents": 5}
    one = on_ranks(1, trained, meals(1500), {}, tuned=tuned)[0]
    assert one["rules"]["antecedents"].value_counts().max() == 5
    for ranks, options in [(3, {}), (2, one["chosen"])]:
        other = on_ranks(ranks, trained, meals(1500)[::-1], options, tuned=tuned)[0]
        pd.testing.assert_frame_equal(other["rules"], one["rules"], check_exact=True)
        assert (other["chosen"], other["holdout"]) == (one["chosen"], one["holdout"])


def test_the_held_out_rates_come_true_on_new_baskets(on_ranks):
    new, evaluating = meals(3000, seed=1, items=40), {"evaluate": True}
    found, by_confidence = (
        on_ranks(2, trained, meals(4000, items=40), options, new, evaluating)[0]
        for options in ({}, {"scoring": "confidence"})
    )
    for each in (found, by_confidence):
        for name in ("hit_rate", "popularity_hit_rate"):
            assert each["holdout"][name] == pytest.approx(each["summary"][name], abs=0.04)
    assert found["summary"]["hit_rate"] > by_confidence["summary"]["hit_rate"] + 0.05
    assert by_confidence["applied"]["score"].equals(
        by_confidence["applied"]["confidence"].fillna(0)
    )


def test_held_out_baskets_teach_nothing_and_equal_ones_are_split(on_ranks):
    lone_pairs = [[f"a{i}", f"b{i}"] for i in range(400)]
    assert on_ranks(2, trained, lone_pairs, {})[0]["holdout"]["hit_rate"] == 0
    holdout = on_ranks(3, trained, lone_pairs[:8] * 100, {})[0]["holdout"]
    assert holdout["hit_rate"] == 1
    assert 70 < holdout["baskets"] < 130


def check_copies(comm, tmp_path):
    rules = association_rules(meals(200), recommender=True, min_lift=1.1, comm=comm)
    assert rules.to_pandas()["lift"].min() >= 1.1
    rules.save(tmp_path / "model.h5")
    for copy in (mpimine.load(tmp_path / "model.h5", comm=comm), pickle.loads(pickle.dumps(rules))):
        assert copy.summary() == rules.summary()
        assert copy.to_arrow() == rules.to_arrow()
        assert copy.recommend(["i01"]) == rules.recommend(["i01"])
    best = rules.recommend(["i01"])
    assert len(best) == 13
    assert mpimine.apply(rules, [["i01"]], comm=comm).to_pandas()["item"].tolist() == [
        r.item for r in best[:5]
    ]
    backed = [each.item for each in best if each.antecedent]
    unfilled = mpimine.apply(
        rules, [["i01"]], top=20, fill="none", exclude_item=backed[0], comm=comm
    )
    assert unfilled.to_pandas()["item"].tolist() == backed[1:]


def test_a_saved_or_pickled_recommender_is_the_same(on_ranks, tmp_path):
    on_ranks(1, check_copies, tmp_path)


def check_prediction(comm):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({name: rng.choice(list("pqrstuvw"), 800) for name in ("x", "noise")})
    table["y"] = table["x"]
    rules = association_rules(
        table, layout="table", consequent_column="y", recommender=True, comm=comm
    )
    assert rules.holdout["hit_rate"] == 1 > rules.holdout["popularity_hit_rate"]
    assert rules.recommend({"x": "r", "noise": "p"})[0].item == "y=r"


def test_a_column_is_predicted_and_hidden(on_ranks):
    on_ranks(1, check_prediction)


@pytest.mark.parametrize("baskets", [[["tea"]], [[], []], [["tea", "jam"]]])
def test_too_few_baskets_give_no_rates(on_ranks, baskets):
    assert on_ranks(3, trained, baskets, {})[0]["holdout"]["hit_rate"] in (None, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recommender": False, "ridge": 4}, "add recommender=True"),
        ({"top_rules": 5}, "needs all its rules"),
        ({"scoring": "confidence", "ridge": 4}, "is for scoring='weights'"),
    ],
)
def test_options_that_cannot_apply_are_refused(on_ranks, options, message):
    with pytest.raises(UserError, match=message):
        on_ranks(1, trained, [["tea", "jam"]], options)


def names_after_saving(comm, path):
    baskets = [[f"item {number}"] for number in range(95_000)]
    association_rules([*baskets, ["a", "b"]], recommender=True, comm=comm).save(path)
    return mpimine.load(path, comm=comm).itemsets.item_names


def test_a_model_of_very_many_items_opens_again(on_ranks, tmp_path):
    assert len(set(on_ranks(1, names_after_saving, tmp_path / "model.h5")[0])) == 95_002
