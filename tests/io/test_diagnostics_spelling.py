"""Values that differ only in their spelling."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from mpimine._io.columns.strings import are_codes, folded

FOLDS = {
    "Green  Tea.": "green tea",
    "green\ttea": "green tea",
    "green\N{NO-BREAK SPACE}tea": "green tea",
    "STRASSE": "strasse",
    "Straße": "strasse",
    "Caf\N{LATIN SMALL LETTER E WITH ACUTE}": "cafe\N{COMBINING ACUTE ACCENT}",
    "10.00": "10",
    "1.10": "1.10",
    "10.05": "10.05",
    "...": "...",
    ">50K.": ">50k",
    "": "",
}


def test_folding_gives_the_same_form_whatever_else_the_column_holds():
    assert folded(pa.array(list(FOLDS))).tolist() == list(FOLDS.values())
    assert [folded(pa.array([cell]))[0].as_py() for cell in FOLDS] == list(FOLDS.values())


def test_codes_have_a_digit_or_under_three_letters():
    cells = pa.array(["77a", "m", "uk", "no", "yes", "a-b", "tea"])
    assert are_codes(cells).tolist() == [True, True, True, False, False, True, False]


def usual_on_rank(comm, cells, spelling):
    from mpimine._io.diagnostics.spelling import usual_spellings
    from mpimine._mpi.team import Team
    from mpimine._native.keys import Keys

    with Team(comm) as team:
        own = Counter(cells[team.rank :: team.size])
        columns = np.array([column for column, _ in own], np.int64)
        values, counts = Keys.of_texts(text for _, text in own), np.array(list(own.values()))
        usual = usual_spellings(team, values, counts, spelling, "column {}".format, columns)
        texts = (values if usual is None else usual).texts()
        return dict(zip(own, texts, strict=True)), team.share_notes()


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_value_takes_its_most_frequent_spelling_in_its_column(on_ranks, ranks):
    words = ["tea", "Tea", "TEA.", "jam", "Jam", "oat  cake", "oat cake", "10", "10.0", "fig"]
    rng = random.Random(0)
    cells = [(rng.randrange(3), rng.choice(words)) for _ in range(70)]
    counts = Counter(cells)

    def plain(text):
        return " ".join(text.lower().split()).removesuffix(".0").rstrip(".")

    def expected(column, text):
        rivals = [(-n, t) for (c, t), n in counts.items() if (c, plain(t)) == (column, plain(text))]
        return min(rivals)[1]

    outcomes = on_ranks(ranks, usual_on_rank, cells, None)
    found = {cell: usual for own, _ in outcomes for cell, usual in own.items()}
    assert found == {cell: expected(*cell) for cell in counts}
    assert outcomes[-1][1] == on_ranks(1, usual_on_rank, cells, None)[0][1] != []


def refusal_on_rank(comm, cells):
    from mpimine import UserError

    with pytest.raises(UserError) as refusal:
        usual_on_rank(comm, cells, None)
    return str(refusal.value)


def test_codes_are_ambiguous_on_every_rank_unless_the_option_settles_it(on_ranks):
    cells = [(0, "77a"), (0, "77A"), (0, "77a")]
    for message in on_ranks(3, refusal_on_rank, cells):
        assert "spelling='fold'" in message and "spelling='exact'" in message
    assert on_ranks(1, usual_on_rank, cells, "fold")[0][0] == dict.fromkeys(cells, "77a")


def matches_on_rank(comm, known, new, spelling):
    from mpimine._io.diagnostics.spelling import Matcher

    return Matcher(pa.array(known), spelling, "the items").find(pa.array(new)).tolist()


@pytest.mark.parametrize(
    ("spelling", "expected"), [(None, [0, 1, 3, -1, -1]), ("exact", [0, -1, 3, -1, -1])]
)
def test_new_values_match_the_one_known_value_that_means_the_same(on_ranks, spelling, expected):
    known, new = ["10", "yes", "tea", "Tea"], ["10.0", "Yes.", "Tea", "TEA", "fig"]
    assert on_ranks(1, matches_on_rank, known, new, spelling) == [expected]
