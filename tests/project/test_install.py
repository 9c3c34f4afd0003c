"""Each way to install, into a clean environment outside the checkout."""

import json
import os
import subprocess
import sys
import tarfile
import tomllib
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

import laspy
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from mpimine._framework.registry import JOBS
from tests.support.launching import OPEN_MPI, ROOT

pytestmark = pytest.mark.install

SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
ANSWERS = {
    "core": {"core": ["temperature", "oil"]},
    "itemsets": {"items": 18},
    "dbscan": {"clusters": 4},
}


def run(*words, folder=None, **variables):
    environment = os.environ | variables
    environment.pop("PYTHONPATH", None)
    done = subprocess.run(
        list(map(str, words)), cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is built from the sdist, so it shows that the sdist is whole."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


def install(folder, *requirements):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--no-compile", *requirements)


def assert_every_job_runs(folder, mpirun=None, **variables):
    """On two ranks, which the command starts itself unless a launcher is given."""
    for job in JOBS:
        command = [folder / "bin/mpimine", job, "--json", "-o", f"{job}.parquet"]
        words = [mpirun, "-n", 2, *command] if mpirun else [*command, "-n", 2]
        summary = json.loads(run(*words, folder=folder, **variables))
        assert summary["ranks"] == 2
        assert pq.read_metadata(folder / f"{job}.parquet").num_rows > 0
        assert summary | ANSWERS.get(job, {}) == summary


def sources(*patterns):
    package = ROOT / "src/mpimine"
    return {path.relative_to(package.parent) for glob in patterns for path in package.rglob(glob)}


def test_this_tree_makes_a_whole_sdist_and_a_wheel_that_runs(tmp_path):
    """The quick one: it takes the kernels that were compiled for the tree's own environment."""
    build = [sys.executable, "-m", "build", "--no-isolation", "--sdist", "--wheel"]
    run(*build, "--outdir", tmp_path, ROOT)
    wheel, sdist = next(tmp_path.glob("*.whl")), next(tmp_path.glob("*.tar.gz"))
    with tarfile.open(sdist) as archive:
        packed = {Path(*Path(name).parts[2:]) for name in archive.getnames()}
    assert sources("*.py", "*.pyx", "*.pxd", "*.pxi", "*.h") <= packed
    shipped = set(map(Path, ZipFile(wheel).namelist()))
    assert sources("*.py", "*.pyi", "py.typed", "*.css", "*.js", "*.csv", "*.h5") <= shipped

    run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", tmp_path / "repaired", wheel)
    repaired = next(tmp_path.glob("repaired/*manylinux*.whl"))
    # The repair would copy in any library that a kernel links to, such as an MPI.
    assert not [name for name in ZipFile(repaired).namelist() if name.startswith("mpimine.libs")]
    install(tmp_path / "new", "--only-binary=:all:", f"{repaired}[mpich]")
    assert_every_job_runs(tmp_path / "new", PATH=str(tmp_path / "nothing"))  # so no compiler


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_with_the_mpich_wheel(built, tmp_path, source):
    from_git = f"mpimine[mpich] @ git+file://localhost{ROOT}"  # an older pip wants the host
    install(tmp_path, from_git if source == "git" else f"{built[source]}[mpich]")
    assert_every_job_runs(tmp_path, tmp_path / "bin/mpirun")


def test_the_plain_install_uses_the_sites_mpi(built, tmp_path):
    install(tmp_path, built["wheel"])
    unforced = {name: value for name, value in OPEN_MPI.items() if name.startswith("OMPI")}
    assert not (tmp_path / "bin/mpirun").exists()
    assert "Open MPI" in run(
        "mpirun.openmpi", "-n", 2, tmp_path / "bin/mpimine", "doctor", folder=tmp_path, **unforced
    )
    assert_every_job_runs(tmp_path, "mpirun.openmpi", **unforced)
    assert_every_job_runs(tmp_path)


def uses_of_extras(data):
    """For each extra, the arguments of a Python that needs it."""
    frame = "from mpimine.itemsets import *; frequent_itemsets([[1]], min_count=1).to_pandas()"
    return {
        "plots": ["-m", "mpimine.core", "--report", "core.html"],
        "pandas": ["-c", frame],
        "excel": ["-m", "mpimine.core", data / "table.xlsx", "-o", "core.xlsx"],
        "las": ["-m", "mpimine.dbscan", data / "tile.laz", "--eps", 1, "-o", "labelled.laz"],
    }


@pytest.mark.parametrize("extra", ["plots", "pandas", "excel", "las"])
def test_an_extra_is_enough_for_its_use_and_the_others_are_asked_for(built, tmp_path, extra):
    pd.read_csv(ROOT / "data/machines.csv").to_excel(tmp_path / "table.xlsx", index=False)
    tile = laspy.LasData(laspy.LasHeader(point_format=6))
    tile.xyz = np.arange(60).reshape(20, 3) / 10
    tile.write(tmp_path / "tile.laz")
    install(tmp_path, f"{built['wheel']}[mpich,{extra}]")
    launch = [tmp_path / "bin/mpirun", "-n", 2, tmp_path / "bin/python"]
    for needed, words in uses_of_extras(tmp_path).items():
        if needed == extra:
            run(*launch, *words, folder=tmp_path)
            continue
        asked_for = rf"mpimine\[{needed}\]|`{needed}` extra|No module named '{needed}'"
        with pytest.raises(AssertionError, match=asked_for):
            run(*launch, *words, folder=tmp_path)


def test_the_suite_passes_on_the_lowest_declared_versions(built, tmp_path):
    project = SETTINGS["project"]
    declared = chain(project["dependencies"], *project["optional-dependencies"].values())
    lowest = [need.replace(">=", "==") for need in declared]
    install(tmp_path, built["wheel"], *lowest, *SETTINGS["dependency-groups"]["test"])
    chosen = ["-m", "not cluster and not install and not nfs", "--ignore=tests/cli/test_faults.py"]
    run(tmp_path / "bin/python", "-m", "pytest", "-q", "-n", 2, *chosen, folder=ROOT)
