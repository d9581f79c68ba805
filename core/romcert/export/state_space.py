"""Linear models as state-space systems."""

import io
from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast

import numpy as np

from romcert.arrays import NO_PARAMETERS, Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.export.unfolding import unfolded
from romcert.model import Model
from romcert.model.dynamics import Operators
from romcert.model.linear_form import LinearForm


@dataclass(frozen=True, eq=False)
class StateSpace:
    """`s' = A s + B u + c` and `y = C s + offset`. With memory, s also holds earlier z and u."""

    A: Matrix
    B: Matrix
    C: Matrix
    c: Vector
    offset: Vector
    start: Vector
    dt: float | None
    """None in continuous time."""

    @classmethod
    def of(cls, model: Model, parameters: Parameters) -> "StateSpace":
        model = unfolded(model)
        fixed, n, p = linear_operators(model).at(parameters), model.rank, model.input_size
        if _takes_middles(model):
            gains = fixed.input + fixed.delays[:, :, n:].sum(axis=0)
            fixed = Operators.affine(fixed.linear, gains, fixed.constant)
        form, past = LinearForm.affine(fixed), (n + p) * fixed.lag
        observe, offset = model.basis, model.frame.reference
        if model.outputs is not None:
            observe, offset = model.outputs.matrix, model.outputs.offset
        return cls(
            form.linear,
            form.input,
            np.pad(observe, [(0, 0), (0, past)]),
            form.constant,
            offset,
            np.append(model.start(None), np.zeros(past) if model.past is None else model.past),
            None if fixed.continuous else model.dt,
        )

    def matrices(self, constant_input: bool) -> tuple[Matrix, Matrix, Matrix, Matrix]:
        direct = np.zeros((len(self.C), self.B.shape[1]))
        if self.start.any():
            raise InvalidInput(
                "A state-space system cannot hold this model's initial state. Use a .mat file."
            )
        if constant_input:
            load = np.column_stack([self.B, self.c])
            return self.A, load, self.C, np.column_stack([direct, self.offset])
        # Constants below 10⁻¹³ of the inputs' effect are the round-off of the fit.
        if self.offset.any() or np.abs(self.c).max() > 1e-13 * np.abs(self.B).max(initial=0):
            raise InvalidInput(
                "A state-space system cannot hold this model's constant terms. With "
                "constant_input=True they become a last input, which must be 1."
            )
        return self.A, self.B, self.C, direct


def note_on_inputs(model: Model) -> str | None:
    note = "Give this system the inputs in the middle of each step, not those at its start."
    return note if _takes_middles(model) else None


def _takes_middles(model: Model) -> bool:
    """Sampled inputs need a start that depends on the first of them, which no state space has.

    Their memory only estimates the middle of each step, so the system takes that instead.
    """
    return isinstance(model.dynamics, Operators) and model.dynamics.sampled and model.past is None


def linear_operators(model: Model) -> Operators:
    """A model that has none is refused."""
    found = unfolded(model).dynamics
    if model.frame.lift is not None or not isinstance(found, Operators) or found.degree > 1:
        kind = "lifted" if model.frame.lift is not None else found.description
        raise InvalidInput(
            "A state-space export holds only linear models that are the same at every step; "
            f"this one is {kind}."
        )
    own = found.at({each.name: each.low for each in found.parameters})
    if _takes_middles(model) and own.delays[:, :, : own.rank].any():
        raise InvalidInput(
            "A state-space export cannot hold a model of sampled inputs that also remembers states."
        )
    return found


def to_scipy(
    model: Model, parameters: Parameters = NO_PARAMETERS, *, constant_input: bool = False
) -> Any:
    """A linear model as a `scipy.signal.StateSpace`. Without outputs, it gives the full state.

    parameters: A value for each, if the model has any.
    constant_input: Carry the constant terms as a last input, which must then be 1.
    """
    from scipy import signal

    system = StateSpace.of(model, parameters)
    timing: dict[str, Any] = {} if system.dt is None else {"dt": system.dt}
    return signal.StateSpace(*system.matrices(constant_input), **timing)


def to_control(
    model: Model, parameters: Parameters = NO_PARAMETERS, *, constant_input: bool = False
) -> Any:
    """A linear model as a `StateSpace` of python-control. The arguments are as for `to_scipy`."""
    system = StateSpace.of(model, parameters)
    try:
        control = import_module("control")
    except ImportError:
        raise InvalidInput("This export needs python-control: pip install control.") from None
    return control.ss(*system.matrices(constant_input), system.dt or 0)


def matlab(model: Model, parameters: Parameters) -> bytes:
    from scipy.io import savemat

    system, stream = StateSpace.of(model, parameters), io.BytesIO()
    variables: dict[str, Any] = vars(system) | {
        "D": np.zeros((len(system.C), model.input_size)),
        "dt": system.dt or 0.0,
        "V": unfolded(model).basis,
        "reference": model.frame.reference,
        "name": model.name,
        "TimeUnit": model.system.time.unit,
    }
    for side, group in {"Input": model.system.inputs, "Output": model.system.outputs}.items():
        # Cell arrays, named as the properties of MATLAB's `ss`.
        variables[f"{side}Name"] = np.array([each.name for each in group], object)
        variables[f"{side}Unit"] = np.array([each.unit for each in group], object)
    savemat(cast(Any, stream), variables, oned_as="column")
    return stream.getvalue()
