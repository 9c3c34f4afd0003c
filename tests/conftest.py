import mpi4py
import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.support.launching import Launcher, Pool

mpi4py.rc.initialize = False  # this process starts MPI jobs, so it must not be one

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=32,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "brief", settings.get_profile("quick"), max_examples=5, phases=[Phase.explicit, Phase.generate]
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--mpi", choices=["mpich", "openmpi"], default="mpich", help="the MPI library to test on"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "launcher" in item.fixturenames and not any(
            map(item.get_closest_marker, ["cluster", "install", "browser", "nfs"])
        ):
            item.add_marker("mpi")


@pytest.fixture(scope="session")
def launcher(request):
    return Launcher(request.config.getoption("--mpi"))


@pytest.fixture
def mpimine(launcher, tmp_path, monkeypatch):
    """Runs a command under mpirun, in a folder of the test's own."""
    monkeypatch.chdir(tmp_path)
    return launcher.mpimine


@pytest.fixture(scope="session")
def on_ranks(launcher):
    with Pool(launcher) as pool:
        yield pool.call


@pytest.fixture(scope="session")
def on_portable_ranks(launcher):
    with Pool(launcher, MPIMINE_VECTOR="portable") as pool:
        yield pool.call


@pytest.fixture(scope="session")
def on_avx2_ranks(launcher):
    with Pool(launcher, MPIMINE_VECTOR="avx2") as pool:
        yield pool.call
