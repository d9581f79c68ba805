"""A model as one C99 file that needs nothing but libm."""

import re

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from numpy.typing import ArrayLike

from romcert.arrays import Matrix
from romcert.errors import InvalidInput
from romcert.export.unfolding import unfolded
from romcert.model import Model
from romcert.model.certificates import LinearCertificate
from romcert.model.certificates.superposition import SuperpositionCertificate
from romcert.model.dynamics import Closure, Dynamics, Operators
from romcert.model.dynamics.kernels import NEWTON_ITERATIONS
from romcert.model.dynamics.startup import Startup

LARGEST_BASIS = 1_000_000
"""Entries of a basis that is still written into the source."""
BOUNDS = {LinearCertificate: "linear_bound.c", SuperpositionCertificate: "superposition_bound.c"}
"""The bounds that are known step by step. A statistical one needs the whole run."""


def c_source(model: Model) -> str:
    model = unfolded(model)
    if model.dynamics.continuous or model.frame.lift is not None:
        kind = "continuous" if model.dynamics.continuous else "lifted"
        raise InvalidInput(f"The C and FMU exports cannot represent a {kind} model.")
    operators = _polynomial(model.dynamics)
    return template(BOUNDS.get(type(model.certificate), "model.c")).render(
        model=model,
        operators=operators,
        startup=isinstance(model.dynamics, Startup) and model.dynamics,
        closure=isinstance(model.dynamics, Closure) and model.dynamics,
        schedule=operators.monomials.schedule,
        start=model.start(None),
        certificate=exported_certificate(model),
        has_basis=model.basis.size <= LARGEST_BASIS,
        iterations=NEWTON_ITERATIONS,
        polynomial=_polynomial,
        entries_of=_rich_basis,
    )


def exported_certificate(model: Model) -> LinearCertificate | SuperpositionCertificate | None:
    found = model.certificate
    return found if isinstance(found, LinearCertificate | SuperpositionCertificate) else None


def _polynomial(dynamics: Dynamics) -> Operators:
    if isinstance(dynamics, Closure):
        return dynamics.affine
    found = dynamics.operators if isinstance(dynamics, Startup) else dynamics
    if not isinstance(found, Operators):
        raise InvalidInput(
            f"The C and FMU exports cannot represent a model that is {found.description}."
        )
    return found


def _rich_basis(model: Model, certificate: LinearCertificate) -> Matrix | None:
    """W, by which each entry is kept in its tested range. Without it, the bound ends there."""
    size = certificate.rich.operators.rank
    if model.state_size * size > LARGEST_BASIS:
        return None
    return certificate.changes(model, np.eye(size)).T


def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("romcert.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"values": _values, "word": _word}
    return environment.get_template(name)


def _values(array: ArrayLike) -> str:
    """An initialiser whose numbers read back exactly. C has no empty arrays."""
    numbers = list(map(repr, np.ravel(array).tolist())) or ["0"]
    rows = (", ".join(numbers[start : start + 4]) for start in range(0, len(numbers), 4))
    return "{" + ",\n    ".join(rows) + "}"


def _word(text: str) -> str:
    """Users' text can reach the source only in comments, and only as these characters.

    Without a star it cannot end the comment, and without a question mark it forms no trigraph.
    """
    return re.sub(r"[^][A-Za-z0-9_ ./()^%-]", "_", text[:60])
