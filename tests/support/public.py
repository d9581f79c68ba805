"""The public benchmark systems as problems."""

import numpy as np
from scipy import sparse

from romcert.files.matrices import pick, read_variables
from romcert_solvers.examples import LinearProblem
from romcert_solvers.linear import LinearSystem
from tests.support.data import public_data

TIME_STEPS = {"rail_1357": 9, "building": 0.01, "iss": 0.02, "pde": 1e-3, "thermal_block": 0.01}


def public_problem(name, **fixed):
    """A key of `TIME_STEPS`, stepped by backward Euler, with C as its outputs.

    The thermal block has the parameters `mu1` to `mu4` in [0.1, 10]; keywords fix some or all.
    The mass matrix is `problem.system.E`.
    """
    path = public_data(f"{name}.mat")
    variables = read_variables(path)

    def matrix(key):
        return sparse.csr_array(pick(variables, key, path))

    terms = {f"mu{i}": matrix(f"A{i}") for i in range(1, 5) if f"A{i}" in variables}
    operator = matrix("A0" if terms else "A")
    operator = sum((value * terms.pop(key) for key, value in fixed.items()), operator)
    mass = matrix("E") if "E" in variables else sparse.eye_array(operator.shape[0], format="csr")
    system = LinearSystem(mass, operator, matrix("B"), TIME_STEPS[name], terms=terms)
    ranges = dict.fromkeys(terms, (0.1, 10.0))
    solver = system.solver(name=name, outputs=matrix("C").toarray(), parameters=ranges)
    s, j = np.arange(500)[:, None] / 500, np.arange(1, solver.info.input_size + 1)
    training = np.sin(2 * np.pi * j * s) + (s > 0.5)
    test = np.exp(-2 * s) * np.cos(3.4 * np.pi * j * s)
    return LinearProblem(solver, [training], test, system=system)
