"""Each kind of model in JAX, in the formulations that might be fastest. `jitted` times them.

Each takes one run's signal and setting, which is its parameters' values or its initial state.
"""

from functools import partial

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def rates(operators, coefficients):
    """Of the polynomial: by picking the factors of each term, and by outer products."""
    table, variables = operators.monomials.table, operators.monomials.variables

    def picked(v):
        return coefficients @ jnp.append(v, 1.0)[table].prod(axis=1)

    def spread(width, places, terms):
        zeros = np.zeros((len(coefficients), width))
        if isinstance(coefficients, np.ndarray):
            zeros[:, places] = coefficients[:, terms]
            return zeros
        return jnp.asarray(zeros).at[:, places].set(coefficients[:, terms])

    degrees, size = (table >= 0).sum(axis=1), operators.rank + operators.input_size
    linear, tensors = spread(variables + 1, table[degrees <= 1, 0], degrees <= 1), []
    for degree in range(2, degrees.max() + 1):
        places = np.ravel_multi_index(table[degrees == degree, :degree].T, [size] * degree)
        tensors.append(spread(size**degree, places, degrees == degree))

    def outer(v):
        total, power = linear[:, :-1] @ v + linear[:, -1], v[:size]
        for tensor in tensors:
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


def scan(rate, operators, signal, start=None):
    def step(known, u):
        z, past = known
        variables = jnp.concatenate([z, u, past])
        theta = operators.theta
        z += solved(rate, theta, z, u) if theta else rate(variables)
        return (z, variables[: len(past)]), z

    past = np.zeros(operators.lag * (operators.rank + operators.input_size))
    start = np.zeros(operators.rank) if start is None else start
    return jax.lax.scan(step, (start, past), signal)[1]


def affine(operators, linear=None):
    """With the inputs' share worked out in each step, and for all steps beforehand."""
    linear, start = linear or (lambda z: operators.linear @ z), np.zeros(operators.rank)

    def load(u):
        return u @ operators.input.T + operators.constant

    def run(early, late, signal, _):
        return jax.lax.scan(lambda z, u: (linear(z) + late(u),) * 2, start, early(signal))[1]

    return [partial(run, load, jnp.asarray), partial(run, jnp.asarray, load)]


def polynomial(operators):
    def run(rate, signal, _):
        return scan(rate, operators, signal)

    peers = [partial(run, rate) for rate in rates(operators, operators.coefficients)]
    return peers + (affine(operators) if operators.degree == 1 and not operators.lag else [])


def variables(parameters, values):
    low, high = np.array([[each.low, each.high] for each in parameters]).T
    return (2 * values - low - high) / (high - low)


def powers(monomials, values):
    return jnp.append(values, 1.0)[monomials.table].prod(axis=1)


def parametric(operators):
    """The parameters are folded into the coefficients once for each run."""
    fixed = operators.at({each.name: each.low for each in operators.parameters})
    first, places = fixed.monomials.variables, {t: i for i, t in enumerate(fixed.monomials.terms)}
    own = [places[tuple(i for i in term if i < first)] for term in operators.monomials.terms]

    def run(which, signal, values):
        point = jnp.append(np.ones(first), variables(operators.parameters, values))
        weighted = operators.coefficients * powers(operators.monomials, point)
        folded = jnp.zeros(fixed.coefficients.shape).at[:, own].add(weighted)
        return scan(rates(fixed, folded)[which], fixed, signal)

    return [partial(run, 0), partial(run, 1)]


def start_up(dynamics):
    def run(peer, signal, setting):
        changes, steps = signal - dynamics.base_input, np.arange(len(signal))
        frozen = [changes[np.minimum(steps, last)] for last in range(dynamics.lag)]
        blocks = jnp.diff(jnp.array([0 * changes, *frozen, changes]), axis=0)
        return peer(jnp.concatenate(blocks, axis=-1), setting)

    return [partial(run, peer) for peer in affine(dynamics.operators)]


def filters(dynamics, block):
    """Its bank repeats one `block` along the diagonal. A peer may use that, or not."""

    def by_blocks(y):
        return (y.reshape(-1, len(block)) @ block.T).ravel()

    def run(peer, signal, values):
        weights = powers(dynamics.powers, variables(dynamics.parameters, values))
        return peer(signal, values) @ jnp.tensordot(weights, dynamics.readout, 1).T

    return [partial(run, peer) for peer in affine(dynamics.bank) + affine(dynamics.bank, by_blocks)]


def lifted(model):
    """From a state of the solver, through the quadratic lift."""
    operators, frame = model.operators, model.frame

    def run(rate, signal, state):
        start = (jnp.append(state, state * state) - frame.reference) @ frame.basis
        return scan(rate, operators, signal, start)

    return [partial(run, rate) for rate in rates(operators, operators.coefficients)]


def matern(r):
    return (1 + r + r * r / 3) * jnp.exp(-r)


def closure(dynamics):
    (linear,), centres = rates(dynamics.affine, dynamics.affine.coefficients), dynamics.centres

    def rate(v):
        x = dynamics.embedding @ v
        squares = (centres**2).sum(axis=1) - 2 * centres @ x + x @ x
        return linear(v) + dynamics.weights @ matern(jnp.sqrt(jnp.maximum(squares, 0)))

    return [lambda signal, _: scan(rate, dynamics.affine, signal)]


def steady(dynamics):
    """With all factors as one array, and one after the other."""
    kernel, centres = dynamics.kernel, dynamics.centres.T
    profile = matern if "Mat" in kernel.profile.name else lambda r: jnp.exp(-r * r / 2)
    tilted, columns = np.exp(kernel.tilts @ centres), (*kernel.shares.T, kernel.lengths)

    def factor(x, y, constant, linear, curved, length):
        return constant + linear * x * y + curved * profile(jnp.abs(x - y) / length)

    def run(together, _, values):
        point = variables(dynamics.parameters, values)
        product = jnp.exp(point @ kernel.tilts) * tilted
        if together:
            product *= jax.vmap(factor)(point, centres, *columns).prod(axis=0)
        else:
            for each in zip(point, centres, *columns, strict=True):
                product *= factor(*each)
        return ((kernel.offset + product) @ dynamics.weights)[None]

    return [partial(run, True), partial(run, False)]


def integrators(operators, dt):
    """Adaptive and fixed steps, each with the tolerance or the step that reaches 1e-8."""

    def run(rate, solver, parts, signal, _):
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
    return [
        partial(run, rate, *each)
        for rate in rates(operators, operators.coefficients)
        for each in choices
    ]
