import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.learning.oracle import Oracle
from romcert.learning.resolving import resolve
from romcert.learning.spot_checks import spread_steps, statistical_defects
from romcert.model.case import Case
from romcert.spec import JobSpec
from tests.support.rod import INPUT, SIZE, rod


def test_spread_steps_cover_the_time_and_find_a_short_excursion_in_small_units():
    points = np.column_stack([1e6 * np.linspace(0, 1, 301), np.zeros(301)])
    points[137, 1] = 1e-6
    assert {0, 100, 137, 200, 300} <= set(spread_steps(points, 8))


@pytest.mark.parametrize("count", [0, 1, 2, 9, 10, 50])
def test_no_step_is_chosen_twice_even_if_the_run_stands_still(count):
    steps = spread_steps(np.ones((10, 3)), count)
    assert len(steps) == min(count, 10)
    assert_array_equal(steps, np.unique(steps))


def test_defects_are_in_the_models_norm_and_expose_a_changed_solver():
    solver, inputs, steps = rod(cubic=0.05), 0.4 * INPUT, np.array([0, 7, 30, 59])
    family = {"kind": "random", "count": 4, "steps": 60, "max_frequency": 0.5}
    model = romcert.learn(solver, inputs=[family], rank=8, norm=np.full(SIZE, 4.0))
    run, case = model.predict(inputs), Case.of(model, model.initial_state, {}, inputs)

    def defects(of):
        oracle = Oracle(of, resolve(of.info, JobSpec.of({"inputs": [inputs]})))
        return statistical_defects(oracle, case, steps, model.certificate.companion.norm)

    misses = solver.step(run.states()[steps], inputs[steps]) - run.states()[steps + 1]
    assert_allclose(defects(solver), 2 * np.linalg.norm(misses, axis=1), rtol=1e-6)
    assert defects(solver).max() < model.certificate.allowed_defect < defects(rod(cubic=1)).max()
