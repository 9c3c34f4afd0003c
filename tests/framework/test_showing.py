"""Results as people read them: in a notebook, a workbook and a page."""

import re
from html import unescape

import openpyxl
import pandas as pd
import pytest
from mpi4py import MPI

import mpimine
from mpimine import UserError
from mpimine._framework.job import SAMPLES
from mpimine._utils.formatting import in_words, percent
from mpimine.core import find_core
from mpimine.dbscan import DBSCAN
from mpimine.hdbscan import HDBSCAN
from mpimine.induce import decision_rules
from mpimine.itemsets import frequent_itemsets
from mpimine.rules import association_rules

BASKETS, MACHINES, POINTS = (SAMPLES / f"{name}.csv" for name in ("baskets", "machines", "points"))
JOBS = {
    "core": lambda comm: find_core(MACHINES, comm=comm, reduct=True),
    "induce": lambda comm: decision_rules(MACHINES, comm=comm),
    "itemsets": lambda comm: frequent_itemsets(BASKETS, 0.02, comm=comm),
    "no itemsets": lambda comm: frequent_itemsets(BASKETS, 1, comm=comm),
    "rules": lambda comm: association_rules(BASKETS, comm=comm, min_support=0.02),
    "no rules": lambda comm: association_rules(BASKETS, comm=comm, min_support=1),
    "dbscan": lambda comm: DBSCAN(0.35, comm=comm).fit(POINTS),
    "noise": lambda comm: DBSCAN(1e-9, comm=comm).fit(POINTS),
    "hdbscan": lambda comm: HDBSCAN(25, comm=comm).fit(POINTS),
    "apply": lambda comm: mpimine.apply(decision_rules(MACHINES, comm=comm), MACHINES, comm=comm),
}
SMALL_BLOCKS = {"rule_block_rules": 7, "write_block_rows": 7}
AWKWARD = "=1+1 <b>$x$"
# Six people are under 45, and five of those bought. Nobody else did.
PEOPLE = pd.DataFrame({"age": [20] * 6 + [70] * 4 + [5], AWKWARD: ["yes"] * 5 + ["no"] * 6})


def finding_in(html):
    return unescape(re.search(r'<(?:strong|p class="finding")>(.*?)<', html)[1])


def tables_in(html):
    return [
        [re.findall(r"<t[hd]\b[^>]*>(.*?)<", row) for row in table.split("<tr>")[1:]]
        for table in html.split("<table")[1:]
    ]


def sheets_of(path):
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["result", "About"]
    return book.worksheets[0], list(book["About"].values)


def looked_at(comm, job):
    result = JOBS[job](comm)
    # One rank alone shows it: a collective in there would take the place of the next one.
    html = result._repr_html_() if comm.rank == 0 else None
    return html, [result.head(n) for n in (0, 3, 10**6)], result.to_arrow()


@pytest.mark.parametrize("job", JOBS)
def test_the_head_and_the_finding_are_the_same_at_any_rank_count(on_ranks, job):
    ((html, _, rows),) = on_ranks(1, looked_at, job)
    spread = on_ranks(3, looked_at, job)
    assert finding_in(spread[0][0]) == finding_in(html)
    assert bool(tables_in(html)) == bool(len(rows))
    for _, heads, _ in spread:
        for n, head in zip((0, 3, 10**6), heads, strict=True):
            assert head.to_csv() == rows[:n].to_pandas().to_csv()


def shown(comm, job):
    return JOBS[job](comm)._repr_html_()


def test_a_notebook_shows_the_best_rows_unless_there_are_too_many(on_ranks):
    ((_, _, rows),) = on_ranks(1, looked_at, "itemsets")
    (best,) = on_ranks(1, shown, "itemsets", tuned=SMALL_BLOCKS)
    (first,) = on_ranks(1, shown, "itemsets", tuned=SMALL_BLOCKS | {"notebook_ranked_rows": 15})
    counts = rows["count"].to_pylist()
    for html, expected in [(best, sorted(counts, reverse=True)), (first, counts)]:
        assert [row[1:] for row in tables_in(html)[0][1:]] == [
            [str(count), f"{count / 10:.1f}%".replace("100.0", "100")] for count in expected[:10]
        ]
    assert "by count" in best and "by count" not in first


def save_people(comm, folder, options):
    rules = association_rules(
        folder / "people.csv",
        comm=comm,
        layout="table",
        discretize="width",
        bins=2,
        where="age > 9",
        min_count=1,
        min_confidence=0.1,
        **options,
    )
    rules.save(folder / "rules.xlsx")
    if not options:
        rules.save(folder / "rules.html")
    html, rules.comm = (
        rules._repr_html_(),
        MPI.COMM_NULL,
    )  # as in a share that is unpickled elsewhere
    return html, rules._repr_html_()


def test_a_workbook_and_a_page_can_be_handed_on(on_ranks, tmp_path):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    html, share = on_ranks(3, save_people, tmp_path, {})[0]
    sheet, about = sheets_of(tmp_path / "rules.xlsx")
    yes, no = f"{AWKWARD}=yes", f"{AWKWARD}=no"
    assert [(*row[:2], round(row[6], 2)) for row in list(sheet.values)[1:]] == [
        ("age >= 45", no, 1),
        (yes, "age < 45", 1),
        ("age < 45", yes, 0.83),
        (no, "age >= 45", 0.8),
        (no, "age < 45", 0.2),
        ("age < 45", no, 0.17),
    ]
    assert [cell.number_format for cell in sheet[2][5:8]] == ["0.0%", "0.0%", "0.000"]
    assert (sheet.freeze_panes, sheet["A3"].data_type) == ("A2", "s")

    finding = (
        f"Of the 4 rows with age >= 45, 100% also have {no}, against 50.0% of all 10 rows. "
        "That is the best of 6 rules by confidence."
    )
    facts = [("File", str(tmp_path / "people.csv")), ("Filter", "age > 9")]
    assert {("Finding", finding), ("Version", f"mpimine {mpimine.__version__}"), *facts} < {*about}
    assert "--bins 2 " in dict(about)["Options"] and "--min-count 1" in dict(about)["Options"]
    page = (tmp_path / "rules.html").read_text()
    assert finding_in(page) == finding_in(html) == finding
    assert finding_in(share) == finding
    assert all(f"<dt>{label}<dd>{text}" in unescape(page) for label, text in facts)
    assert "<b>" not in page + html
    assert {path.name for path in tmp_path.iterdir()} == {"people.csv", "rules.xlsx", "rules.html"}

    on_ranks(3, save_people, tmp_path, {"sort": "lift", "top_rules": 5})
    lifts = [row[7] for row in sheets_of(tmp_path / "rules.xlsx")[0].values][1:]
    assert lifts == pytest.approx([2, 2, 5 / 3, 5 / 3, 1 / 3])


def cluster_and_read_back(comm, folder):
    model = DBSCAN(1.5, min_samples=2, clusters=folder / "clusters.xlsx", comm=comm)
    model.fit(folder / "points.csv").save(folder / "labels.xlsx")
    again = DBSCAN(1, min_samples=1, columns="row", comm=comm).fit(folder / "labels.xlsx")
    return again.result_.counts["points"]


def test_labels_keep_their_order_and_the_largest_cluster_comes_first(on_ranks, tmp_path):
    (tmp_path / "points.csv").write_text("x\n0\n1\n50\n10\n11\n12\n")
    assert on_ranks(3, cluster_and_read_back, tmp_path) == [6] * 3
    labels, about = sheets_of(tmp_path / "labels.xlsx")
    assert [row[1] for row in labels.values] == ["label", 0, 0, -1, 1, 1, 1]
    assert about[0][1] == (
        "The 6 points form 2 clusters, with 1 of them (16.7%) left over as noise. "
        "The largest cluster has 3 points (50.0%)."
    )
    clusters, _ = sheets_of(tmp_path / "clusters.xlsx")
    assert [row[:2] for row in clusters.values] == [("label", "size"), (1, 3), (0, 2)]


def save_tables(comm, folder):
    rows = pd.concat([PEOPLE[:10]] * 9).assign(idle=0)[["idle", "age", AWKWARD]]
    rows.iloc[5::10, 2] = "yes"  # now all under 45 bought
    own = rows[comm.rank :: comm.size]
    cut = {"discretize": "width", "bins": 2, "comm": comm}
    find_core(own, reduct=True, **cut).save(folder / "core.xlsx")
    decision_rules(own, **cut).save(folder / "rules.xlsx")
    decision_rules(own, max_rules=1, **cut).save(folder / "list.xlsx")


def test_workbooks_of_decision_tables(on_ranks, tmp_path):
    on_ranks(4, save_tables, tmp_path)
    core, about = sheets_of(tmp_path / "core.xlsx")
    assert [row[:3] for row in core.values][1:] == [("age", True, 1), ("idle", False, 0)]
    assert about[0][1].startswith(f'Of 2 columns, 1 tells the values of "{AWKWARD}" apart as well')
    rules, about = sheets_of(tmp_path / "rules.xlsx")
    young, old = ("age < 45", "yes", 54, 54, 1), ("age >= 45", "no", 36, 36, 1)
    assert list(rules.values)[1:] == [young, old]
    assert about[0][1].startswith(f'2 rules predict "{AWKWARD}", mainly from age.')
    assert rules["E2"].number_format == "0.0%"
    first, default = list(sheets_of(tmp_path / "list.xlsx")[0].values)[1:]
    assert {first[:4], default[:4]} in [
        {young[:4], ("otherwise", *old[1:4])},
        {old[:4], ("otherwise", *young[1:4])},
    ]
    assert (default[0], first[4] + default[4]) == ("otherwise", 90)


def test_an_unfitted_estimator_has_no_rows():
    assert DBSCAN()._repr_html_() is None
    with pytest.raises(UserError, match="not fitted"):
        DBSCAN().head()


def test_wording():
    shares = [percent(share) for share in (0, 4.2e-5, 0.256, 0.99996, 1)]
    assert shares == ["0%", "0.0042%", "25.6%", "99.996%", "100%"]
    lists = [in_words(names, 3) for names in ("a", "ab", "abc", "abcd")]
    assert lists == ["a", "a and b", "a, b and c", "a, b and 2 more"]
