"""Every kind of model, against the same model as a jitted JAX scan, and against diffrax.

JAX works in double precision, its compilation is not counted, and it gets the fastest of several
formulations. Both sides go from a NumPy signal to the reduced states, and must agree.
"""

from functools import partial

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.table import Row, seconds
from romcert.model import Model
from romcert.model.dynamics import Closure
from romcert.model.frame import Frame
from romcert.system import System, named
from tests.support.models import random_operators

jax.config.update("jax_enable_x64", True)

RUNS, BATCH_STEPS, SINGLE_STEPS = 1000, 100, 5000
POLYNOMIALS = {
    "Linear, n = 12": {"rank": 12, "degree": 1},
    "Linear, n = 60": {"rank": 60, "degree": 1},
    "Quadratic, n = 10": {"rank": 10},
    "Quadratic, n = 24": {"rank": 24},
    "Cubic, n = 10": {"rank": 10, "degree": 3},
    "Memory of 8 steps, n = 10": {"rank": 10, "lag": 8},
    "Implicit, n = 14": {"rank": 14, "theta": 0.5},
}


def formulations(operators):
    """Of the polynomial: by picking the factors of each term, and by outer products."""
    table, coefficients = operators.monomials.table, operators.coefficients
    variables = operators.monomials.variables

    def picked(v):
        return coefficients @ jnp.append(v, 1.0)[table].prod(axis=1)

    degrees = (table >= 0).sum(axis=1)
    linear = np.zeros((len(coefficients), variables + 1))
    linear[:, table[degrees <= 1, 0]] = coefficients[:, degrees <= 1]
    tensors, size = {}, operators.rank + operators.input_size
    for degree in range(2, degrees.max() + 1):
        tensors[degree] = np.zeros((len(coefficients), size**degree))
        places = np.ravel_multi_index(table[degrees == degree, :degree].T, [size] * degree)
        tensors[degree][:, places] = coefficients[:, degrees == degree]

    def outer(v):
        total, power = linear[:, :-1] @ v + linear[:, -1], v[:size]
        for tensor in tensors.values():
            power = jnp.outer(power, v[:size]).ravel()
            total += tensor @ power
        return total

    return [picked, outer] if tensors else [outer]


def solved(rate, theta, z, u):
    """The change of an implicit step, by Newton's method with one Jacobian."""

    def defect(change):
        return change - rate(jnp.append(z + theta * change, u))

    factors = jax.scipy.linalg.lu_factor(jax.jacfwd(defect)(0 * z))

    def improve(known):
        correction = jax.scipy.linalg.lu_solve(factors, defect(known[0]))
        return known[0] - correction, jnp.abs(correction).max()

    return jax.lax.while_loop(lambda known: known[1] > 1e-13, improve, (0 * z, 1.0))[0]


def scan(rate, operators):
    def step(known, u):
        z, past = known
        variables = jnp.concatenate([z, u, past])
        theta = operators.theta
        z += solved(rate, theta, z, u) if theta else rate(variables)
        return (z, variables[: len(past)]), z

    start = np.zeros(operators.rank), np.zeros(operators.lag * (operators.rank + 2))
    return lambda signal: jax.lax.scan(step, start, signal)[1]


def with_closure(rank, centres):
    rng, affine = np.random.default_rng(0), random_operators(rank, degree=1)
    embedding = rng.standard_normal((rank + 2, rank + 2)) / rank
    points, weights = rng.standard_normal((centres, rank + 2)), rng.standard_normal((rank, centres))
    closure = Closure.of(affine, embedding, points, weights / centres, np.zeros(2))
    (linear,) = formulations(affine)

    def rate(v):
        x = embedding @ v
        r = jnp.sqrt(jnp.maximum((points**2).sum(axis=1) - 2 * points @ x + x @ x, 0))
        return linear(v) + closure.weights @ ((1 + r + r * r / 3) * jnp.exp(-r))

    return with_dynamics(closure, rank), [scan(rate, affine)]


def with_dynamics(dynamics, rank):
    frame, system = Frame(np.zeros(rank), np.eye(rank)), System(0.25, named((), 2, "input"))
    return Model("random", system, frame, dynamics, frame.reference)


def integrators(operators, dt):
    """Adaptive and fixed steps, each with the tolerance or the step that reaches 1e-8."""

    def run(rate, solver, parts, signal):
        term = diffrax.ODETerm(lambda _, z, u: rate(jnp.append(z, u)))
        control = diffrax.ConstantStepSize() if parts else diffrax.PIDController(1e-9, 1e-9)

        def step(z, u):
            found = diffrax.diffeqsolve(
                term, solver, 0, dt, dt / (parts or 1), z, u, stepsize_controller=control,
                throw=False, adjoint=diffrax.ForwardMode(),
            )  # fmt: skip
            return found.ys[0], found.ys[0]

        return jax.lax.scan(step, np.zeros(operators.rank), signal)[1]

    choices = (diffrax.Tsit5(), 1), (diffrax.Dopri8(), 1), (diffrax.Tsit5(), 0)
    return [partial(run, rate, *each) for rate in formulations(operators) for each in choices]


def compared(name, model, peers, peer="JAX", error=1e-11):
    rng = np.random.default_rng(2)
    for runs, shape in ("one run", (SINGLE_STEPS, 2)), ("1,000 runs", (RUNS, BATCH_STEPS, 2)):
        signal = rng.uniform(-1, 1, shape)
        ours, theirs = model.predict(signal, bound=False).reduced[..., 1:, :], []
        for each in peers:
            jitted = jax.jit(jax.vmap(each) if len(shape) == 3 else each)
            if np.abs(jitted(signal) - ours).max() <= error * np.abs(ours).max():
                theirs.append(seconds(lambda f=jitted, u=signal: np.asarray(f(u)), 2))
        own = seconds(lambda u=signal: model.predict(u, bound=False))
        detail = f"{2e6 * own / signal.size:.3f} µs a step"
        yield Row(f"{name}, {runs}", min(theirs) / own, f"× {peer}", 2, detail=detail)


def cases():
    for name, form in POLYNOMIALS.items():
        operators = random_operators(**form)
        peers = [scan(rate, operators) for rate in formulations(operators)]
        yield name, with_dynamics(operators, operators.rank), peers
    for rank, centres in (12, 128), (30, 512):
        yield f"Closure on {centres} centres, n = {rank}", *with_closure(rank, centres)
    for name, degree in ("linear", 1), ("quadratic", 2):
        operators = random_operators(10, degree=degree, continuous=True)
        model = with_dynamics(operators, 10)
        yield f"Continuous {name}, n = 10", model, integrators(operators, model.dt), "diffrax", 1e-8


def measure():
    for case in cases():
        yield from compared(*case)
