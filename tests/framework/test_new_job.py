"""Adding a job is one folder and one line, tried on a copy of the package."""

import shutil
import sys
from pathlib import Path

import mpimine
from tests.support.launching import HERE

REGISTRY = "JOBS = {\n"
LINE = '    "tally": "add up a column",\n'


def test_one_folder_and_one_line_give_a_job_every_command(launcher, tmp_path, monkeypatch):
    package = shutil.copytree(Path(mpimine.__file__).parent, tmp_path / "site/mpimine")
    shutil.copytree(HERE / "new_job/tally", package / "tally")
    registry = package / "_framework/registry.py"
    registry.write_text(registry.read_text().replace(REGISTRY, REGISTRY + LINE))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))

    launcher.mpimine("generate", "tally", "--rows=70", "-o", "in.csv")
    done = launcher.mpimine("tally", "in.csv", "--of=X", "-o", "out.h5", "--report", "out.html")
    assert done.stdout == "The total is 70\n"
    assert "<h1>Tally</h1>" in Path("out.html").read_text()

    script = "import mpimine; mpimine.load('out.h5').save('out.csv'); print(dir(mpimine))"
    assert "'tally'" in launcher.run([sys.executable, "-c", script]).stdout
    assert Path("out.csv").read_text().split() == ['"total"', "70"]
