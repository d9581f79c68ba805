"""How a linear model answers a sine."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from romcert import limits
from romcert.arrays import EPS, Floats, Indices, Matrix, Parameters, Vector, shaped
from romcert.digits import with_bound
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model.certificates import Certificate, LinearCertificate
from romcert.model.linear_form import LinearForm
from romcert.model.long_run.conditions import form_of, unproven
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity

Waves = NDArray[np.complex128]
AT_ONCE = 2**16
"""Values of the systems that are solved in one call: 1 MB, which stays in the cache."""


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
    form, note = form_of(model, parameters, "frequency response"), unproven(certificate)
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
    rates = np.asarray(2j * np.pi * cycles, np.complex128)
    points: Waves = rates if form.continuous else np.exp(rates * model.dt)
    length = max(1, AT_ONCE // form.linear.size)
    for some in (slice(first, first + length) for first in range(0, len(points), length)):
        waves = _waves(form, points[some])
        response[some] = _times(
            rows, waves if form.readout is None else _times(form.readout, waves)
        )
        if isinstance(certificate, LinearCertificate) and spread and not note:
            tails = _tails(certificate, waves, points[some])
            bound[some] = spread.sizes[0, chosen, None] * tails[:, None]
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


def _waves(form: LinearForm, points: Waves) -> Waves:
    """(points, s, p): the amplitude of s under each input. Start-up steps are long past."""
    late, diagonal = form.input[:, -len(form.base_input) :], np.arange(len(form.linear))
    systems = np.empty((len(points), *form.linear.shape), np.complex128)
    systems[:] = -form.linear
    systems[:, diagonal, diagonal] += points[:, None]
    try:
        return np.ascontiguousarray(np.linalg.solve(systems, late), np.complex128)
    except np.linalg.LinAlgError:
        raise InvalidInput("The model has an undamped mode at one of these frequencies.") from None


def _times(matrix: Matrix, waves: Waves) -> Waves:
    """NumPy's own product would first make the matrix complex."""
    return (matrix @ waves.view(np.float64)).view(np.complex128)


def _tails(certificate: LinearCertificate, waves: Waves, points: Waves) -> Matrix:
    """(points, p): a bound on the norm of the solver's amplitude minus W times the wave."""
    rich, (count, size, inputs) = certificate.rich, waves.shape
    variables = np.zeros((count, 1 + size + inputs, inputs), np.complex128)
    variables[:, 1 : 1 + size], variables[:, 1 + size :] = waves, np.eye(inputs)
    missed = _times(rich.operators.coefficients, variables) - (points - 1)[:, None, None] * waves
    sizes, residuals, misses = (
        np.linalg.norm(each, axis=1) for each in (waves, _times(rich.residual, variables), missed)
    )
    sources = residuals + rich.noise @ np.abs(variables) + misses + 8 * EPS * sizes
    return np.asarray(rich.growth.total * sources + certificate.rounding[1] * sizes)
