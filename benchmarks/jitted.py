"""Every kind of model, against the same model as a jitted JAX scan, and against diffrax.

JAX works in double precision, its compilation is not counted, and it gets the fastest of several
formulations. Both sides go from NumPy arrays to the reduced states, and must agree.
"""

from dataclasses import dataclass, replace

import jax
import numpy as np
from scipy.linalg import block_diag

from benchmarks import scans
from benchmarks.table import Row, seconds
from romcert.learning.polynomial import terms
from romcert.lifts.builtin import Quadratic
from romcert.model import Model
from romcert.model.dynamics import Closure, Operators, SteadyMap
from romcert.model.dynamics.filters import Filters
from romcert.model.dynamics.startup import Startup
from romcert.model.dynamics.steady import GAUSSIAN, MATERN, Kernel
from romcert.model.frame import Frame
from romcert.model.parameters import Parameter
from romcert.system import System, named
from tests.support.models import random_operators

USUAL = {"one run": (5000,), "1,000 runs": (1000, 100)}
"""The runs and steps of each row."""
DESIGNS = {"one design": (5000,), "1,000 designs": (1000, 100)}
POLYNOMIALS = {
    "Linear, n = 12": {"rank": 12, "degree": 1},
    "Linear, n = 60": {"rank": 60, "degree": 1},
    "Quadratic, n = 10": {"rank": 10},
    "Quadratic, n = 24": {"rank": 24},
    "Cubic, n = 10": {"rank": 10, "degree": 3},
    "Memory of 8 steps, n = 10": {"rank": 10, "lag": 8},
    "Implicit, n = 14": {"rank": 14, "theta": 0.5},
}
OTHER_SIZES = [
    (1, 3, 1, (10**6,)),
    (1, 7, 5, (20,)),
    (1, 17, 40, (13, 1000)),
    (1, 41, 5, (2, 5000)),
    (1, 7, 1, (5000, 20)),
    (2, 3, 1, (5000, 20)),
    (2, 7, 5, (20,)),
    (2, 7, 1, (2, 5000)),
    (2, 17, 5, (13, 1000)),
    (2, 41, 1, (1000,)),
]
"""The degree, rank, inputs, and runs and steps."""


@dataclass
class Case:
    name: str
    model: Model
    peers: list
    shapes: dict
    peer: str = "JAX"
    error: float = 1e-11

    def arguments(self, shape, rng):
        """For the peers, and for `predict`."""
        model, batch = self.model, shape[:-1]
        signal, options = rng.uniform(-1, 1, (*shape, model.input_size)), {"bound": False}
        if model.frame.lift is not None:
            options["initial_state"] = setting = rng.uniform(-0.1, 0.1, (*batch, model.state_size))
        elif names := [each.name for each in model.dynamics.parameters]:
            setting = rng.uniform(1, 2, (*batch, len(names)))
            columns = setting.T if batch else setting.tolist()
            options["parameters"] = dict(zip(names, columns, strict=True))
        else:
            setting = None
        signal = None if model.system.steady else signal
        return (signal, setting), options | {"inputs": signal}

    def row(self, runs, shape):
        given, options = self.arguments(shape, np.random.default_rng(2))
        ours, theirs = self.model.predict(**options).reduced[..., -shape[-1] :, :], []
        repeats = 3 if np.prod(shape) > 100 else 200
        for each in self.peers:
            jitted = jax.jit(jax.vmap(each) if len(shape) > 1 else each)
            if np.abs(jitted(*given) - ours).max() <= self.error * np.abs(ours).max():
                theirs.append(
                    (seconds(lambda f=jitted: np.asarray(f(*given)), repeats - 1), jitted)
                )
        best = min(theirs, key=lambda each: each[0])[1]
        sides = lambda: np.asarray(best(*given)), lambda: self.model.predict(**options)
        peer, own = np.min([[seconds(each, repeats) for each in sides] for _ in range(2)], axis=0)
        detail = (
            f"{1e6 * own / np.prod(shape):.3f} µs a step" if repeats == 3 else f"{1e6 * own:.0f} µs"
        )
        return Row(f"{self.name}, {runs}", peer / own, f"× {self.peer}", 2, detail=detail)


def model_of(dynamics, rank, dt=0.25):
    frame = Frame(np.zeros(rank), np.eye(rank))
    system = System(dt, named((), dynamics.input_size, "input"))
    return Model("random", system, frame, dynamics, frame.reference)


def ranges(count):
    return tuple(Parameter(f"mu{index}", 1, 2) for index in range(count))


def polynomial(name, shapes=USUAL, **form):
    operators = random_operators(**form)
    return Case(name, model_of(operators, operators.rank), scans.polynomial(operators), shapes)


def closure(rank, centres):
    rng, affine = np.random.default_rng(0), random_operators(rank, degree=1)
    embedding = rng.standard_normal((rank + 2, rank + 2)) / rank
    points, weights = rng.standard_normal((centres, rank + 2)), rng.standard_normal((rank, centres))
    found = Closure.of(affine, embedding, points, weights / centres, np.zeros(2))
    name = f"Closure on {centres} centres, n = {rank}"
    return Case(name, model_of(found, rank), scans.closure(found), USUAL)


def start_up():
    found = Startup.of(random_operators(12, 6, degree=1), np.array([0.3, -0.2]))
    return Case("Two start-up steps, n = 12", model_of(found, 12), scans.start_up(found), USUAL)


def filters():
    """As a job gives them: the same filters for the drift and for each input."""
    one, rng = random_operators(16, 0, degree=1), np.random.default_rng(0)
    linear, fed = (block_diag(*[each] * 3) for each in (one.linear, one.constant[:, None]))
    powers = terms.complete(2, 3)
    bank, readout = Operators.affine(linear, fed[:, 1:], fed[:, 0]), rng.random((10, 8, 48))
    found = Filters(bank, powers, readout, 2, ranges(2))
    name = "Parametric linear, n = 8 from 48 filters"
    return Case(name, model_of(found, 8), scans.filters(found, one.linear), DESIGNS)


def parametric():
    found = random_operators(10, parameters=ranges(2))
    return Case(
        "Parametric quadratic, n = 10", model_of(found, 10), scans.parametric(found), DESIGNS
    )


def lifted():
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((400, 10)))[0]
    frame = Frame(np.zeros(400), basis, lift=Quadratic())
    model = replace(model_of(random_operators(10), 10), frame=frame, initial_state=np.zeros(200))
    return Case("Lifted quadratic, n = 10 from 200 states", model, scans.lifted(model), USUAL)


def steady(profile, count, solves):
    rng = np.random.default_rng(0)
    shares, lengths = rng.dirichlet(np.ones(3), count), rng.uniform(0.5, 2, count)
    kernel = Kernel(profile, shares, lengths, rng.uniform(-1, 1, count), 1.0, 1e-9)
    centres, weights = rng.uniform(-1, 1, (solves, count)), rng.standard_normal((solves, 8))
    found = SteadyMap(ranges(count), kernel, centres, weights)
    name = f"Steady, {count} parameters on {solves} solves"
    shapes = dict(zip(DESIGNS, [(1,), (1000, 1)], strict=True))
    return Case(name, model_of(found, 8, 0.0), scans.steady(found), shapes)


def continuous(name, degree):
    model = model_of(random_operators(10, degree=degree, continuous=True), 10)
    peers = scans.integrators(model.operators, model.dt)
    return Case(f"Continuous {name}, n = 10", model, peers, USUAL, "diffrax", 1e-8)


def cases():
    yield from (polynomial(name, **form) for name, form in POLYNOMIALS.items())
    yield from (closure(12, 128), closure(30, 512), start_up(), filters(), parametric(), lifted())
    yield from (steady(GAUSSIAN, 3, 130), steady(MATERN, 8, 300))
    yield from (continuous("linear", 1), continuous("quadratic", 2))
    for degree, rank, inputs, shape in OTHER_SIZES:
        name = f"Degree {degree}, n = {rank}, {inputs} input(s)"
        shapes = {" runs of ".join(f"{count:,}" for count in shape) + " steps": shape}
        yield polynomial(name, shapes, rank=rank, inputs=inputs, degree=degree)


def measure():
    return (case.row(*each) for case in cases() for each in case.shapes.items())
