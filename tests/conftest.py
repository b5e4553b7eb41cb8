import importlib
import os
import pkgutil

import pytest
from hypothesis import HealthCheck, settings

import bayesnb as nb

os.environ["MPLBACKEND"] = "agg"
# Hypothesis tries the constants of whichever modules are loaded, so its examples repeat only once all of them are.
for module in pkgutil.walk_packages(nb.__path__, "bayesnb."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="the seed of the stochastic tests' data and draws (default 0)")


@pytest.fixture(scope="session")
def seed(request):
    return request.config.getoption("--seed")


@pytest.fixture
def titanic():
    """The seven columns that the defaults keep, so that fitting gives no notice."""
    X, y = nb.datasets.load_titanic()
    return X.drop(columns=["PassengerId", "Name", "Ticket", "Cabin"]), y


@pytest.fixture
def penguins():
    return nb.datasets.load_penguins()


@pytest.fixture
def playtennis():
    return nb.datasets.load_playtennis()
