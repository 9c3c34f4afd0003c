"""The manual's commands run, and print what it shows."""

import json
import os
import re
import sys
from textwrap import dedent

import pytest

from tests.support import python_page
from tests.support.launching import BIN, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^ *```(sh|console|python)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text())]
# Installing and submitting have tests of their own, which need more than this one has.
ELSEWHERE = re.compile(r"^(make|pip|module|source|sbatch|python -m venv|\.venv/)|--slurm")


@pytest.fixture
def shell(launcher, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")

    def run(*words):
        done = launcher.run(words, PATH=f"{BIN}:{os.environ['PATH']}")
        assert done.returncode == 0, f"{words}\n{done.stderr}"
        return done.stdout

    return run


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(shell, launcher, page):
    if launcher.library != "mpich":
        pytest.skip("the examples call the environment's own mpirun")
    for language, text in BLOCK.findall(page.read_text()):
        if language == "python":
            shell(
                "mpirun",
                "-n",
                4 if "COMM_WORLD" in text else 1,
                sys.executable,
                "-m",
                "mpi4py",
                "-c",
                dedent(text),
            )
        elif language == "console":
            for command, shown in (
                session.split("\n", 1) for session in re.split(r"(?m)^\$ ", text)[1:]
            ):
                assert shell("sh", "-c", command) == shown
        else:
            for command in text.splitlines():
                if not ELSEWHERE.search(command):
                    shell("sh", "-c", command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_the_notebook_goes_from_a_data_frame_to_a_report(shell, tmp_path):
    cells = json.loads((ROOT / "examples/sales.ipynb").read_text())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert not any(cell["outputs"] or cell["execution_count"] for cell in code)
    shell(sys.executable, "-c", "\n".join("".join(cell["source"]) for cell in code))
    assert "also have coffee" in (tmp_path / "rules.html").read_text()
    assert (tmp_path / "rules.xlsx").stat().st_size


def test_the_python_reference_follows_the_signatures():
    assert python_page.PAGE.read_text() == python_page.page(), (
        "run `python -m tests.support.python_page`"
    )
