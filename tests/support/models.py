"""Models of every form, with random operators."""

import numpy as np

from romcert.learning.polynomial import terms
from romcert.model import Model
from romcert.model.dynamics.polynomial import Operators
from romcert.model.frame import Frame
from romcert.model.outputs import Outputs
from romcert.model.parameters import Parameter
from romcert.system import Quantity, System, named

FORMS = {
    "linear": {"degree": 1},
    "cubic": {"degree": 3},
    "memory": {"lag": 3},
    "implicit": {"theta": 0.5, "lag": 1},
    "parametric": {"parameters": (Parameter("mu", 0.1, 10, True), Parameter("nu", -1, 3))},
}
VALUES = {"mu": 0.7, "nu": 2.0}


def random_operators(rank=5, inputs=2, degree=2, lag=0, parameters=(), seed=0, **form):
    monomials = terms.with_delays(terms.monomials(terms.up_to(degree), rank, inputs), lag)
    monomials = terms.times(monomials, terms.complete(len(parameters), 2))
    coefficients = np.random.default_rng(seed).standard_normal((rank, len(monomials)))
    coefficients *= 0.05 / len(monomials) ** 0.5
    coefficients[:, 1 : 1 + rank] -= 0.3 * np.eye(rank)
    return Operators(monomials, coefficients, inputs, lag, parameters, **form)


def random_model(name="random", **form):
    operators, rng = random_operators(**form), np.random.default_rng(1)
    frame = Frame(rng.standard_normal(30), np.linalg.qr(rng.random((30, operators.rank)))[0])
    outputs = Outputs.of(rng.standard_normal((2, 30)), frame)
    inputs, parameters = named((), operators.input_size, "input"), operators.parameters
    labels = tuple(Quantity(each.name) for each in parameters)
    system = System(0.25, inputs, named((), 2, "output"), parameters=labels)
    return Model(name, system, frame, operators, frame.reference, outputs)


def values_for(model):
    return {each.name: VALUES[each.name] for each in model.operators.parameters}
