"""One lumped part beside a large field is tested through its own range."""

import numpy as np
import pytest
from scipy.linalg import solve_banded

import romcert
from tests.responses.test_lone_entries import HORIZON, RINGING, STOP
from tests.support.checks import solver_of, trajectory

pytestmark = pytest.mark.filterwarnings("ignore:The model falls short")

SIZE = 2000
RATIO = SIZE**2 / 400
BANDS = np.outer([-RATIO, 1 + 2 * RATIO, -RATIO], np.ones(SIZE))


def beside_a_rod(part, count, named=True):
    """A rod near 300 K, whose end follows the load by 60 K, and so many entries for the `part`."""

    def step(x, u):
        rises = solve_banded((1, 1), BANDS, x[:SIZE] - 300 + 60 * RATIO * u * np.eye(1, SIZE)[0])
        return np.append(300 + rises, part(x[SIZE:], u[0]))

    fields = [{"name": "T", "size": SIZE}, {"name": "part", "size": count}] * named
    start = np.append(np.full(SIZE, 300.0), np.zeros(count))
    return solver_of(step, SIZE + count, 1, initial_state=start, fields=fields), start


def valve(unit, stop):
    def step(x, load):
        speed = 0.96 * x[1] + 0.25 * (unit * load - x[0])
        return min(x[0] + speed, unit * stop), speed

    return beside_a_rod(step, 2)


def assert_bounded(solver, start, loads, **job):
    model = romcert.learn(solver, horizon=HORIZON, outputs=np.eye(1, len(start), SIZE), **job)
    run = model.predict(loads)
    errors = np.abs(trajectory(solver, loads[:, None], start) - run.states())
    assert (errors <= run.entry_bound()).all()
    assert np.isfinite(run.error_bound).all()


@pytest.mark.parametrize("stop", [1.5 * STOP, np.inf], ids=["a stop", "linear"])
@pytest.mark.parametrize("unit", [1e-2, 1e-3])
def test_a_valve_that_the_first_queries_hardly_show_is_tested_to_its_ends(unit, stop):
    assert_bounded(*valve(unit, stop), RINGING, input_range=(-1, 1))


@pytest.mark.parametrize(("unit", "named"), [(30, True), (1e-2, True), (1e-2, False)])
@pytest.mark.parametrize("level", [0.81, 0.9])
def test_an_entry_that_falls_while_the_field_rises_passes_all_its_levels(level, unit, named):
    def part(x, load):
        return x / 2 - unit * (load / 2 + 1e-4 * (abs(x / unit + level) < 0.004))

    solver, start = beside_a_rod(part, 1, named)
    assert_bounded(solver, start, np.full(HORIZON, level), input_range=(0, 1))
