import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tiny models gain nothing from threads, and tests run side by side.
os.environ["OMP_NUM_THREADS"] = "1"
pytest.register_assert_rewrite("tests.support")

from tests.pair import Pair  # noqa: E402
from tests.remote import Remote  # noqa: E402
from tests.simulated_cuda.shim import SHIM, build_shim  # noqa: E402
from tests.support import Command  # noqa: E402
from tests.toy.data import install, write_toy_data  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests, and those on real data")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow = {item for item in items if item.get_closest_marker("slow") or "real_data" in item.fixturenames}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SUREFIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SUREFIT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SUREFIT_TEST_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def seeded_torch():
    """So that a test's random tensors do not depend on the tests before it."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(autouse=True)
def no_process_outlives_its_test():
    yield
    Command.end_all()


@pytest.fixture(scope="session")
def toy_task(tmp_path_factory):
    install(tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def toy(toy_task, tmp_path):
    """Settings for the toy task, with data and a run folder of its own."""
    return {**write_toy_data(tmp_path / "data"), "run.out": tmp_path / "run"}


@pytest.fixture(scope="session")
def pair(toy_task):
    yield (pair := Pair())
    pair.end()


@pytest.fixture(scope="session")
def gpu(toy_task, tmp_path_factory):
    """A process whose torch has a simulated CUDA device."""
    os.environ[SHIM] = str(build_shim(tmp_path_factory.mktemp("shim")))
    yield (remote := Remote("tests.simulated_cuda.device"))
    remote.end()
