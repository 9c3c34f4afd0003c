"""Reports, opened in a real browser."""

import base64
import json
import os
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from tests.support.launching import JOBS, sample_arguments

pytestmark = pytest.mark.browser

CHROMIUM = [
    *["chromium", "--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=profile"],
    *[
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ],
    *["--allow-file-access-from-files", "--window-size=1000,1400"],
    *["--no-sandbox"] * (os.geteuid() == 0),  # Chromium won't start as root otherwise
]
# A page runs no script but its own, so another holds it in a frame and uses it as a reader would.
READER = """<iframe src="page.html" style="width: 98vw; height: 98vh; border: 0"></iframe>
<pre hidden></pre><script>
onload = () => {
  const page = frames[0].document, section = page.querySelector("section");
  const shown = () => [...section.querySelectorAll("tbody tr:not([hidden])")].map(
    (row) => [...row.cells].map((cell) => cell.dataset.value ?? cell.textContent));
  const seen = {
    title: page.title, text: page.body.innerText, scripts: page.scripts.length, rows: shown(),
    pictures: [...page.images].map((picture) => picture.naturalWidth),
  };
  section.querySelectorAll("th button")[3]?.click();
  seen.sorted = shown();
  const search = section.querySelector("input");
  if (search) {
    search.value = "BUTTER";
    search.dispatchEvent(new Event("input"));
    seen.found = shown();
  }
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""
AWKWARD = ["<script>document.title=7</script>", "$5 or $^6", "a&amp;b <img src=x>"]


@pytest.fixture
def browse(launcher):
    def read_page():
        Path("reader.html").write_text(READER)
        done = launcher.run(
            [
                *CHROMIUM,
                "--dump-dom",
                "--screenshot=page.png",
                Path("reader.html").resolve().as_uri(),
            ]
        )
        seen = json.loads(
            unescape(re.search(r'<pre hidden="">(.*?)</pre>', done.stdout, re.DOTALL)[1])
        )
        assert seen["scripts"] == 1 and seen["pictures"] and all(seen["pictures"])
        assert len(np.unique(imread("page.png"))) > 50
        assert Path("page.html").stat().st_size < 5_000_000
        return seen

    return read_page


def plot_labels():
    pictures = map(base64.b64decode, re.findall(r'base64,([^"]*)"', Path("page.html").read_text()))
    return "\n".join(
        text for picture in pictures for text in ElementTree.fromstring(picture).itertext()
    )


HEADINGS = {
    "core": ["Attributes by significance", "Witnesses", "Reduct"],
    "itemsets": ["Most frequent items", "Most frequent itemsets"],
    "rules": ["Most frequent items", "Support against confidence", "Top rules"],
    "dbscan": ["Clusters and partitions", "Cluster sizes", "The k-distance curve"],
    "hdbscan": ["The condensed tree", "Clusters", "Outlier scores"],
    "induce": ["Rules"],
}


@pytest.mark.parametrize("job", JOBS)
def test_a_page_has_its_sections_and_can_be_made_later(mpimine, browse, job):
    mpimine(
        job,
        *sample_arguments(job),
        *["--suggest-eps"] * (job == "dbscan"),
        "-o",
        "r.h5",
        "--report",
        "page.html",
    )
    lines = browse()["text"].splitlines()
    assert {*HEADINGS[job], "File", "Options", "Time by phase and rank"} <= set(lines)
    mpimine("report", "r.h5", ranks=1)
    # The stored peak includes the making of the first page, which that page couldn't know.
    varying = r'src="data:[^"]*"|peak memory was \d+'
    without_plots = [
        re.sub(varying, "", Path(name).read_text()) for name in ("page.html", "r.html")
    ]
    assert without_plots[0] == without_plots[1]
    assert not re.search(r"(src|href)=|url\(", without_plots[0])


def test_rules_can_be_sorted_and_searched(mpimine, browse):
    mpimine("rules", *sample_arguments("rules"), "--report", "page.html")
    seen = browse()
    assert seen["sorted"] == sorted(seen["rows"], key=lambda row: -float(row[3])) != seen["rows"]
    assert seen["found"] == [row for row in seen["sorted"] if "butter" in row[0] + row[1]]
    assert 0 < len(seen["found"]) < len(seen["rows"])


def test_the_search_finds_a_rare_items_rules_among_many_better_ones(mpimine, browse):
    staples = ",".join(f"staple {number}" for number in range(9))  # 18,660 certain rules
    lines = [staples] * 5 + ["butter,jam"] * 3 + ["butter", "jam"] * 4
    Path("in.csv").write_text("\n".join(lines))
    options = ["--layout=lines", "--min-count=3", "--min-confidence=0.4", "--measures=p_value"]
    mpimine("rules", "in.csv", *options, "--report", "page.html")
    seen = browse()
    assert 1000 < len(seen["rows"]) < 18_660
    assert sorted(row[:2] for row in seen["found"]) == [["butter", "jam"], ["jam", "butter"]]
    order = ["Top rules", "Lift\nhow many times", "P value\nthe chance", "Most frequent items"]
    assert sorted(order, key=seen["text"].index) == order


@pytest.mark.parametrize(
    ("job", "rows", "options"),
    [
        ("core", ["0,0,0,0", "1,0,0,1", "0,1,0,1", "0,0,1,1"], []),
        ("rules", ["1,1,1,0"] * 3, ["--layout=onehot", "--min-count=1"]),
        ("dbscan", ["0,0,0,0", "1,1,1,1"], ["--eps=1", "--min-samples=1", "--keep=d"]),
    ],
)
def test_names_stay_text(mpimine, browse, job, rows, options):
    Path("in.csv").write_text("\n".join([",".join([*AWKWARD, "d"]), *rows]))
    mpimine(job, "in.csv", *options, "--report", "page.html")
    seen = browse()
    assert seen["title"] != "7"
    assert all(name in plot_labels() for name in AWKWARD[:2])
    assert job == "dbscan" or all(name in seen["text"] for name in AWKWARD)


@pytest.mark.parametrize(
    ("job", "options"),
    [
        ("rules", ["--min-count=10", "--min-confidence=0.1"]),
        ("dbscan", ["--eps=0.01", "--max-points=200"]),
    ],
)
def test_a_large_result_gives_a_small_page_that_says_so(mpimine, browse, job, options):
    mpimine("generate", job, "--rows=30000" if job == "rules" else "--rows=300000", "-o", "in.h5")
    summary = mpimine(job, "in.h5", *options, "--json", "--report", "page.html").json
    assert summary["rules" if job == "rules" else "points"] > 100_000
    assert browse()["text"].count("A sample") >= 2


@pytest.mark.parametrize(
    ("job", "option", "advice"),
    [("rules", "--min-support=1", "try --min-count"), ("dbscan", "--eps=1e-9", "0 clusters")],
)
def test_an_empty_answer_has_a_page_too(mpimine, browse, job, option, advice):
    mpimine(job, option, "--report", "page.html")
    assert advice in browse()["text"]
