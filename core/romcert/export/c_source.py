"""A model as one C99 file that needs nothing but libm."""

import numpy as np

from romcert.arrays import Matrix
from romcert.errors import InvalidInput
from romcert.export.c_text import identifier, packed_table, table, template
from romcert.export.unfolding import note_on_no_bound, unfolded
from romcert.model import Model
from romcert.model.certificates import LinearCertificate
from romcert.model.certificates.superposition import SuperpositionCertificate
from romcert.model.dynamics import Closure, Dynamics, Operators
from romcert.model.dynamics.startup import Startup

LARGEST_BASIS = 1_000_000
"""Entries of a basis that is still written into the source."""
BOUNDS = {LinearCertificate: "linear_bound.c", SuperpositionCertificate: "superposition_bound.c"}
"""The bounds that are written in C."""


def c_source(model: Model, name: str | None = None) -> str:
    """The text of the C export. Its functions are called after `name`, or else after the model."""
    word = identifier(model.name if name is None else name)
    return model_source(model, "romcert" if word == "model" else word)


def model_source(model: Model, prefix: str, *, basis: bool = True, packed: bool = False) -> str:
    """`packed` writes the numbers as their bytes, which compile many times faster."""
    model = unfolded(model)
    operators = stepped_operators(model)
    return template(BOUNDS.get(type(model.certificate), "model.c")).render(
        model=model,
        prefix=prefix,
        PREFIX=prefix.upper(),
        operators=operators,
        startup=isinstance(model.dynamics, Startup) and model.dynamics,
        closure=isinstance(model.dynamics, Closure) and model.dynamics,
        schedule=operators.monomials.schedule,
        start=model.start(None),
        certificate=exported_certificate(model),
        has_basis=basis and model.basis.size <= LARGEST_BASIS,
        iterations=_iterations,
        polynomial=_polynomial,
        entries_of=_rich_basis,
        table=packed_table if packed else table,
    )


def stepped_operators(model: Model) -> Operators:
    """The polynomial that the C code steps. A model that has none is refused."""
    if model.dynamics.continuous or model.frame.lift is not None:
        kind = "continuous" if model.dynamics.continuous else "lifted"
        raise InvalidInput(f"The C and FMU exports cannot represent a {kind} model.")
    return _polynomial(unfolded(model).dynamics)


def note_on_bound(model: Model) -> str | None:
    """What the C code lacks of the model's bound."""
    if (found := exported_certificate(model)) is None:
        return note_on_no_bound(model)
    if not isinstance(found, LinearCertificate) or _holds_rich_basis(model, found):
        return None
    if found.tested is None or found.tested.state_range is None:
        return None
    steps = found.start(model, None)[1]
    return (
        f"The bound in this file is infinite after step {steps:,}: the basis that would check "
        "later states is too large for it."
    )


def exported_certificate(model: Model) -> LinearCertificate | SuperpositionCertificate | None:
    found = model.certificate
    return found if isinstance(found, LinearCertificate | SuperpositionCertificate) else None


def _iterations() -> int:
    from romcert.model.dynamics.kernels import NEWTON_ITERATIONS  # it loads Numba

    return NEWTON_ITERATIONS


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
    if not _holds_rich_basis(model, certificate):
        return None
    return certificate.changes(model, np.eye(certificate.rich.operators.rank)).T


def _holds_rich_basis(model: Model, certificate: LinearCertificate) -> bool:
    return model.state_size * certificate.rich.operators.rank <= LARGEST_BASIS
