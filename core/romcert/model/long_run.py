"""Where a linear model ends up: under a held input, and under a sine."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from romcert import limits
from romcert.arrays import EPS, Floats, Indices, Matrix, Parameters, Vector, shaped
from romcert.digits import with_bound
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.linalg import lengths, spectral_radius
from romcert.model.certificates import Certificate, LinearCertificate
from romcert.model.certificates.base import leaves_range
from romcert.model.details import Details
from romcert.model.linear_form import LinearForm
from romcert.model.run import Run
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity

MARGINAL = 1e-9
"""A mode that decays by less in a step may not decay at all, like the heat of an insulated body."""
ONLY_RUNS = (
    "This has no bound: the certificate covers runs up to its horizon, and not what follows. "
    'A solver that restarts from any state can earn one, with route="reprojection".'
)
NO_DECAY = (
    "This has no bound: the queries do not prove that the solver settles. "
    "Learn with a longer `horizon`, and with no `growth` whose rate is 1."
)


def form_of(model: Surrogate, parameters: Parameters, wanted: str) -> LinearForm:
    if model.system.steady:
        raise InvalidInput(f"A steady model has no time, and so no {wanted}. Use `predict`.")
    form = LinearForm.of(model.dynamics, parameters)
    if form is None or model.frame.lift is not None:
        kind = model.dynamics.description if form is None else "lifted"
        raise InvalidInput(
            f"Only a linear model has one {wanted}, and this one is {kind}. "
            "Use `predict` on a long enough signal."
        )
    return form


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
    spread, note = certificate.spread(model), _unproven(certificate)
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


def _unproven(certificate: Certificate) -> str | None:
    if not isinstance(certificate, LinearCertificate):
        return certificate.promise if certificate.kind == "none" else ONLY_RUNS
    rich = certificate.rich
    return None if 2 * rich.relative_noise * rich.growth.total < 1 else NO_DECAY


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


@dataclass(frozen=True, eq=False, repr=False)
class FrequencyResponse:
    """The input `cos(2π f t)` leads to the output `gain × cos(2π f t + phase)`.

    The arrays but `frequencies` have the shape (frequencies, outputs, inputs).
    """

    frequencies: Vector
    """In cycles per unit of time."""
    response: NDArray[np.complex128]
    """Gain and phase as one complex number."""
    bound: Floats
    """The most by which the solver's `response`, and so its `gain`, differs from the model's."""
    outputs: tuple[Quantity, ...]
    """The `name` and `unit` of each output."""
    inputs: tuple[Quantity, ...]
    """The `name` and `unit` of each input."""
    note: str | None = None
    """Why the bound is infinite."""

    @property
    def gain(self) -> Floats:
        """The amplitude of the output for a unit amplitude of the input. It is not in dB."""
        return np.abs(self.response)

    @property
    def phase(self) -> Floats:
        """In degrees, from −180 to 180."""
        return np.asarray(np.angle(self.response, deg=True))

    @property
    def phase_bound(self) -> Floats:
        """The bound on the error of `phase`, in degrees. It is 180 where the gain may be zero."""
        clear = self.bound < self.gain
        shares = np.divide(self.bound, self.gain, out=np.zeros(clear.shape), where=clear)
        return np.where(clear, np.degrees(np.arcsin(shares)), 180.0)

    def line(self, frequency: int, output: int, input: int) -> str:
        """The value at these three indices, in words."""
        at, to, source = (frequency, output, input), self.outputs[output], self.inputs[input]
        unit = f"{to.unit} per {source.unit}" if to.unit and source.unit else ""
        gain = with_bound(abs(self.response[at]), self.bound[at], unit)
        phase = f"{np.angle(self.response[at], deg=True):.1f}°"
        return f"{source.name} to {to.name} at {self.frequencies[frequency]:.4g}: {gain}, {phase}"

    def to_tree(self) -> Tree:
        arrays = ("frequencies", "gain", "phase", "bound", "phase_bound", "note")
        names = {
            side: [each.label for each in getattr(self, side)] for side in ("outputs", "inputs")
        }
        return {name: getattr(self, name) for name in arrays} | names

    def __repr__(self) -> str:
        count, outputs, inputs = self.response.shape
        bound = self.note or f"The bound is at most {self.bound.max():.3g}."
        sizes = f"{outputs} output(s) to {inputs} input(s) at {count} frequencies"
        return f"<Response of {sizes}. {bound}>"


def frequency_response(
    model: Surrogate,
    certificate: Certificate,
    frequencies: ArrayLike,
    entries: Indices | None,
    parameters: Parameters,
) -> FrequencyResponse:
    """Of the outputs or, if they are given, of these entries."""
    form, note = form_of(model, parameters, "frequency response"), _unproven(certificate)
    cycles = _frequencies(model, frequencies, form.continuous)
    if entries is None:
        assert model.outputs is not None
        chosen, names = np.arange(len(model.system.outputs)), model.system.outputs
        rows = model.outputs.matrix
    else:
        chosen, names = entries, tuple(map(model.system.entry, entries.tolist()))
        rows = model.basis[entries]
    shape = len(cycles), len(rows), model.input_size
    limits.within(limits.ARRAY_BYTES, 24 * int(np.prod(shape)), "The response's size in bytes")
    # The richer model is far nearer to the solver, above all at high frequencies.
    richer = certificate.richer(model, parameters)
    spread = richer and (richer.outputs if entries is None else richer.entries)
    if richer and spread and spread.blocks:
        form, rows = richer.form, spread.rows(chosen)
    else:
        note = note or "This has no bound: the model's file holds too little. Learn it again."
    response, bound = np.empty(shape, np.complex128), np.full(shape, np.inf)
    points = 2j * np.pi * cycles if form.continuous else np.exp(2j * np.pi * cycles * model.dt)
    for index, point in enumerate(points):
        response[index] = rows @ form.read((wave := _wave(form, point)).T).T
        if isinstance(certificate, LinearCertificate) and spread and not note:
            bound[index] = np.outer(spread.sizes[0, chosen], _wave_tails(certificate, wave, point))
    return FrequencyResponse(cycles, response, bound, names, model.system.inputs, note)


def _frequencies(model: Surrogate, given: ArrayLike, continuous: bool) -> Vector:
    cycles, highest = shaped(np.atleast_1d(given), "frequencies", "count"), 0.5 / model.dt
    if not model.input_size:
        raise InvalidInput("A model with no input has no frequency response.")
    if not len(cycles) or cycles.min() < 0:
        raise InvalidInput("Give one or more frequencies, none of them negative.")
    if not continuous and cycles.max() > highest * (1 + 1e-12):  # a recomputed end may round up
        raise InvalidInput(
            f"Steps of {model.dt:g} hold no frequency above {highest:g}, and so not "
            f"{cycles.max():g}. Frequencies are cycles per unit of time, not radians."
        )
    return cycles


def _wave(form: LinearForm, point: complex) -> Matrix:
    """The complex amplitude of s under each input. Start-up steps are long past."""
    late = form.input[:, -len(form.base_input) :]
    try:
        return np.asarray(np.linalg.solve(point * np.eye(len(late)) - form.linear, late))
    except np.linalg.LinAlgError:
        raise InvalidInput("The model has an undamped mode at one of these frequencies.") from None


def _wave_tails(certificate: LinearCertificate, wave: Matrix, point: complex) -> Vector:
    """For each input, a bound on the norm of the solver's amplitude minus W times `wave`."""
    rich, count = certificate.rich, wave.shape[1]
    variables = np.vstack([np.zeros(count), wave, np.eye(count)])
    missed = rich.operators.coefficients @ variables - (point - 1) * wave
    sizes = lengths(np.abs(wave).T)
    sources = lengths(np.abs(rich.residual @ variables).T) + rich.noise @ np.abs(variables)
    sources += lengths(np.abs(missed).T) + 8 * EPS * sizes
    return np.asarray(rich.growth.total * sources + certificate.rounding[1] * sizes)
