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
    parser.addoption(
        "--device", choices=["cpu", "gpu", "tpu"], help="send the work of every model to JAX's first such device"
    )


@pytest.fixture(autouse=True, scope="session")
def _every_model_on_the_device(request):
    with pytest.MonkeyPatch.context() as patch:
        if kind := request.config.getoption("--device"):
            named = nb.Device.named
            patch.setattr(
                nb.Device, "named", lambda device: named(nb.Device(kind, index=0) if device is None else device)
            )
        yield


@pytest.fixture(scope="session")
def platform(request):
    """Where the tests of the device path run."""
    return request.config.getoption("--device") or "cpu"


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
