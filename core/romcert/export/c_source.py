"""A model as one C99 file that needs nothing but libm."""

import re

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from numpy.typing import ArrayLike

from romcert.arrays import Matrix
from romcert.errors import InvalidInput
from romcert.model import Model
from romcert.model.certificates import LinearCertificate
from romcert.model.dynamics.kernels import NEWTON_ITERATIONS

LARGEST_BASIS = 1_000_000
"""Entries of a basis that is still written into the source."""


def c_source(model: Model) -> str:
    if model.operators.continuous or model.frame.lift is not None:
        kind = "continuous" if model.operators.continuous else "lifted"
        raise InvalidInput(f"The C and FMU exports cannot represent a {kind} model.")
    certificate = exported_certificate(model)
    return template("model.c").render(
        model=model,
        operators=model.operators,
        schedule=model.operators.monomials.schedule,
        start=model.start(None),
        certificate=certificate,
        rich_start=certificate and certificate.start(model, None),
        rich_basis=certificate and _rich_basis(model, certificate),
        has_basis=model.basis.size <= LARGEST_BASIS,
        iterations=NEWTON_ITERATIONS,
    )


def exported_certificate(model: Model) -> LinearCertificate | None:
    """Only the linear bound is known step by step. A statistical one needs the whole run."""
    return model.certificate if isinstance(model.certificate, LinearCertificate) else None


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
