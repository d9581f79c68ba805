"""Where a linear model settles under a held input."""

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Parameters, Vector, shaped
from romcert.errors import InvalidInput
from romcert.linalg import spectral_radius
from romcert.model.certificates import Certificate, LinearCertificate
from romcert.model.certificates.base import leaves_range
from romcert.model.details import Details
from romcert.model.linear_form import LinearForm
from romcert.model.long_run.conditions import form_of, unproven
from romcert.model.run import Run
from romcert.model.surrogate import Surrogate

MARGINAL = 1e-9
"""A mode that decays by less in a step may not decay at all, like the heat of an insulated body."""


def steady_state(
    model: Surrogate, certificate: Certificate, inputs: ArrayLike, parameters: Parameters
) -> Run:
    form = form_of(model, parameters, "steady state")
    held = shaped(np.atleast_1d(inputs), "inputs", model.input_size)
    step = np.eye(len(form.linear)) + form.linear * model.dt if form.continuous else form.linear
    growth = np.linalg.eigvals(step).real.max() if form.continuous else spectral_radius(step)
    if growth > 1 - MARGINAL:
        raise InvalidInput("This model never settles: one of its modes does not decay.")
    reduced = form.read(_rest(form, held)[None])
    known = model, np.array([np.inf]), reduced, model.observe(reduced)
    if certificate.kind == "none":
        return Run(*known, note=certificate.promise)
    spread, note = certificate.spread(model), unproven(certificate)
    details = np.full((1, spread.width), np.inf)
    bounds = np.full((1, 1 + len(model.system.outputs)), np.inf)
    if isinstance(certificate, LinearCertificate) and not note:
        gap, tails, note = _settled(model, certificate, held, reduced[0])
        if not note:
            distances = np.append(np.linalg.norm(gap), np.abs(certificate.output_matrix @ gap))
            bounds[0] = distances + tails.sum() * np.append(1, certificate.output_gains)
            details = np.append(gap, tails)[None]
    on_outputs = None if model.outputs is None else bounds[:, 1:]
    return Run(*known, bounds[:, 0], on_outputs, note, Details(certificate, details))


def _rest(form: LinearForm, held: Vector) -> Vector:
    shift = 0 if form.continuous else np.eye(len(form.linear))
    return np.asarray(np.linalg.solve(shift - form.linear, form.load(held)), np.float64)


def _settled(
    model: Surrogate, certificate: LinearCertificate, held: Vector, reduced: Vector
) -> tuple[Vector, Vector, str | None]:
    """The gap and the tails of the richer model at rest, or why they bound nothing."""
    rich, total = certificate.rich, certificate.rich.growth.total
    changes = (held - rich.base_input)[None]
    rest, moved = pair = rich.operators.simulate(_rest(rich.form, held), changes)
    source = rich.sources(pair, changes)[0] + np.linalg.norm(moved - rest)
    tail = total * source / (1 - 2 * rich.relative_noise * total)
    sizes = np.linalg.norm(rest) + np.linalg.norm(reduced)
    tails = np.array([tail, certificate.rounding @ [1, sizes]])
    gap = rest - np.pad(reduced, (0, len(rest) - len(reduced)))
    if (scope := certificate.tested) is None:
        return gap, tails, None
    why = "where the solver was tested to be linear. Learn with a wider `input_range`"
    ends = leaves_range(model, held[None], scope.input_range, 0, why)
    ends = ends or certificate.untested(model, rest[None], tails[:1], 0)[0]
    return gap, tails, f"The bound is infinite: {ends[0][1]}." if ends else None
