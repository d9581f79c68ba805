import gc
import os

# Tests run side by side, and BLAS threads that wait for one another are far slower than one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import romcert
from romcert_solvers import examples
from tests.support.clocks import WorkClock
from tests.support.processes import Lab, connected

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
# Or examples would mix in the constants of whichever modules earlier tests happened to import.
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_finish():
    """With all libraries loaded, each full collection would stop every thread for a long while."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _idle_machine():
    """A job chooses its route and its tests by the solver's time, which no load may change."""
    with WorkClock().replacing("romcert.learning.oracle.time"):
        yield


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """No test may find the user's own coordinator, or write among the user's files."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("ROMCERT_")]:
            patch.delenv(name)
        patch.setenv("ROMCERT_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture(scope="session")
def shared_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="session")
def coordinator(shared_lab):
    return shared_lab.coordinator(ROMCERT_READ_TOKEN="reader", ROMCERT_WORKER_PATIENCE="3")


@pytest.fixture(scope="session")
def heat_worker(shared_lab):
    return shared_lab.worker("romcert_solvers.examples:heat")


@pytest.fixture
def client(coordinator):
    with connected(coordinator) as client:
        yield client


@pytest.fixture(scope="session")
def patient_coordinator(shared_lab):
    return shared_lab.coordinator()


@pytest.fixture
def patient_client(patient_coordinator):
    """Its jobs wait for a worker to start again, where those of `client` soon give up."""
    with connected(patient_coordinator) as client:
        yield client


@pytest.fixture(scope="session")
def heat():
    return examples.heat()


@pytest.fixture(scope="session")
def heat_model(heat):
    sensors = [[1.0 * (node == sensor) for node in range(133)] for sensor in (60, 132)]
    return romcert.learn(heat.solver, inputs=heat.training_inputs, rank=6, outputs=sensors)
