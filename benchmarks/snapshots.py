"""Learning from snapshots alone: the heat problems of opinf's tutorials, and a chaotic system.

opinf gets the structure, basis size and regularisation that each tutorial chooses by hand. romcert
gets the same states and inputs, and no option. opinf predicts with the input as a function of time,
and romcert with its samples at the start of each step.
"""

import warnings

import numpy as np
import opinf
from scipy import sparse
from scipy.integrate import solve_ivp

import romcert
from benchmarks.table import Row
from tests.support.checks import relative


class Rod:
    """Heat on (0, 1), with both ends at the temperature u."""

    def __init__(self, size):
        self.x = np.linspace(0, 1, size + 2)[1:-1]
        self.A = sparse.diags([1.0, -2, 1], [-1, 0, 1], (size, size), "csc") * (size + 1) ** 2
        self.layers = np.exp(100 * (self.x - 1)) + np.exp(-100 * self.x) - np.exp(-100)

    def run(self, start, times, u=np.zeros_like, mu=1.0):
        def rate(t, q):
            return mu * (self.A @ (q - u(t)))

        return solve_ivp(rate, times[[0, -1]], start, "BDF", times, jac=mu * self.A).y


def rom(kind, basis, times, model):
    return kind(
        basis=basis, ddt_estimator=opinf.ddt.UniformFiniteDifferencer(times, "ord6"), model=model
    )


def new_starts():
    rod, t = Rod(127), np.linspace(0, 1, 1001)
    x = rod.x
    data = rod.run(x * (1 - x), t)
    model = opinf.models.ContinuousModel("A", solver=opinf.lstsq.L2Solver(1e-2))
    theirs = rom(opinf.ROM, opinf.basis.PODBasis(num_vectors=2), t, model).fit(data)
    ours = romcert.learn(snapshots={"states": data, "times": t})
    for start in 10 * x * (1 - x), (x * (1 - x)) ** 2, np.sqrt(x * (1 - x)):
        predicted = ours.predict(1000, initial_state=start).states().T
        yield rod.run(start, t), predicted, theirs.predict(start, t, method="BDF")


def new_inputs(training, tests):
    rod, t = Rod(1023), np.linspace(0, 1, 1001)
    early = t[:200]
    data, signals = [rod.run(rod.layers, early, u) for u in training], [u(early) for u in training]
    basis = opinf.basis.PODBasis(residual_energy=1e-6)
    theirs = rom(opinf.ROM, basis, early, opinf.models.ContinuousModel("AB")).fit(
        data, inputs=signals
    )
    ours = romcert.learn(snapshots=data, inputs=signals, dt=t[1])
    for u in tests:
        predicted = ours.predict(u(t[:-1])).states().T
        yield rod.run(rod.layers, t, u), predicted, theirs.predict(rod.layers, t, u, method="BDF")


def one_input():
    def wave(t):
        return 1 + np.sin(4 * np.pi * t) / 4

    return new_inputs([wave], [wave, lambda t: 1 + t * (1 - t)])


def three_inputs():
    training = [lambda t: np.exp(-t), lambda t: 1 + t**2 / 2, lambda t: 1 - np.sin(np.pi * t) / 2]
    tests = [
        lambda t: 1 - np.sin(3 * np.pi * t) / 3,
        lambda t: 1 + 25 * (t * (t - 1)) ** 3,
        lambda t: 1 + np.exp(-2 * t) * np.sin(np.pi * t),
    ]
    return new_inputs(training, tests)


def new_parameters():
    rod, t, values = Rod(1023), np.linspace(0, 1, 401), np.logspace(-1, 1, 10)
    data = [rod.run(rod.layers, t, np.ones_like, mu) for mu in values]
    terms = [opinf.operators.AffineConstantOperator(1), opinf.operators.AffineLinearOperator(1)]
    model = opinf.models.ParametricContinuousModel(terms, solver=opinf.lstsq.L2Solver(1e-6))
    basis = opinf.basis.PODBasis(projection_error=1e-6)
    theirs = rom(opinf.ParametricROM, basis, t, model).fit(values, data)
    runs = zip(data, values, strict=True)
    ours = romcert.learn(
        snapshots=[{"states": q, "times": t, "parameters": {"mu": mu}} for q, mu in runs]
    )
    for mu in np.sqrt(values[:-1] * values[1:]):
        predicted = ours.predict(400, parameters={"mu": mu}).states().T
        truth = rod.run(rod.layers, t, np.ones_like, mu)
        yield truth, predicted, theirs.predict(mu, rod.layers, t, method="BDF")


def lorenz_errors(lengths):
    """Over one unit of time from ten new states, after learning from so many steps."""

    def rate(_, q):
        return 10 * (q[1] - q[0]), q[0] * (28 - q[2]) - q[1], q[0] * q[1] - 8 / 3 * q[2]

    t = 0.01 * np.arange(max(lengths) + 1002)
    run = solve_ivp(rate, t[[0, -1]], [-8, 7, 27], "DOP853", t, rtol=1e-10, atol=1e-10).y.T
    tests = run[-1001:]
    for steps in lengths:
        model = romcert.learn(snapshots=run[: steps + 1], dt=0.01)
        starts = range(0, 1000, 100)
        yield max(
            relative(model.predict(100, initial_state=tests[k]).states(), tests[k : k + 101])
            for k in starts
        )


def measure():
    problems = {
        "new initial states": new_starts,
        "one training input": one_input,
        "three training inputs": three_inputs,
        "new diffusivities": new_parameters,
    }
    with warnings.catch_warnings(action="ignore"):
        for name, cases in problems.items():
            ours, theirs = np.array(
                [[relative(each, truth) for each in both] for truth, *both in cases()]
            ).max(axis=0)
            detail = f"worst errors {ours:.1e} and {theirs:.1e}"
            yield Row(
                f"Heat from snapshots, {name}",
                ours / theirs,
                "× opinf's error",
                at_most=1,
                detail=detail,
            )
        errors = np.array(list(lorenz_errors([500, 2000, 8000])))
    worse = (errors[1:] / np.minimum.accumulate(errors)[:-1]).max()
    detail = f"errors {', '.join(f'{each:.1e}' for each in errors)} from 500, 2,000 and 8,000 steps"
    yield Row(
        "Lorenz from more snapshots", worse, "× the error from fewer", at_most=3, detail=detail
    )
