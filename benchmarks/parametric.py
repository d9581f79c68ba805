"""The thermal block over four parameters. It needs the public data: see docs/methods.md."""

import numpy as np

import romcert
from benchmarks.table import Row
from tests.support.checks import relative
from tests.support.data import FOLDER
from tests.support.public import public_problem


def measure():
    if not (FOLDER / "thermal_block.mat").exists():
        return
    problem, box = public_problem("thermal_block"), {f"mu{i}": (0.1, 1) for i in range(1, 5)}
    inputs, rng = problem.test_input, np.random.default_rng(1)
    model = romcert.learn(
        problem.solver,
        inputs=problem.training_inputs,
        rank=20,
        parameters=box,
        calibration=[inputs] * 19,
    )
    errors, covered = [], []
    for _ in range(20):
        values = {name: rng.uniform(*ends) for name, ends in box.items()}
        run, truth = model.predict(inputs, parameters=values), problem.run(inputs, **values)
        errors.append(relative(run.outputs, truth @ problem.solver.info.outputs.T))
        covered.append((np.linalg.norm(truth - run.states(), axis=1) <= run.error_bound).all())
    detail = f"worst of 20 unseen values, of which the 95% bound covers {sum(covered)}; "
    detail += f"{model.provenance['steps']:,} steps"
    yield Row("Thermal block, n = 20", max(errors), "output error", at_most=1e-3, detail=detail)
