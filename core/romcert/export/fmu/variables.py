"""What an FMU shows of a model, whatever the version of FMI."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix
from romcert.export.c_source import LARGEST_BASIS, exported_certificate
from romcert.export.fmu.units import seconds_in
from romcert.files.reader import Reader
from romcert.model import Model
from romcert.model.certificates.base import range_text
from romcert.system import ERROR_BOUND, Quantity, distinct, named

MOST_STATES = 2000
"""A model without outputs shows its states instead, if they are no more than these."""
TIME = "time"


@dataclass(frozen=True)
class Variable:
    quantity: Quantity
    causality: str = "output"
    description: str = ""
    start: float | None = None
    limits: tuple[float, float] | None = None
    is_difference: bool = False
    """It takes no offset with another unit: a bound of 1 °C is 1 K."""

    @property
    def complaint(self) -> str:
        """For the log, if a value is outside the limits."""
        wanted = range_text(np.reshape(self.limits or (), (2, 1)), [self.quantity])
        return f"The {self.causality} is outside the range that was learned: {wanted}."


Variables = dict[str, list[Variable]]
"""Those of each group, in the order of their value references."""


def variables_of(model: Model) -> Variables:
    system, reduced = model.system, named((), model.rank, "reduced")
    taken = {"", TIME, ERROR_BOUND.name, *(each.name for each in reduced)}

    def own(quantities: Iterable[Quantity]) -> list[Quantity]:
        return distinct((Quantity(text(each.name), text(each.unit)) for each in quantities), taken)

    inputs, outputs = own(system.inputs), own(system.outputs)
    groups = {"input": _inputs(model, inputs), "parameter": [], "output": [*map(Variable, outputs)]}
    groups["reduced"] = [Variable(each, description="A reduced coordinate") for each in reduced]
    if not outputs and model.state_size <= MOST_STATES and model.basis.size <= LARGEST_BASIS:
        groups["state"] = [*map(Variable, own(map(system.entry, range(model.state_size))))]
    if exported_certificate(model):
        bounds = own(each.bound for each in outputs)
        groups["output_bound"] = [_bound(each, "the output") for each in bounds]
        groups["error_bound"] = [_bound(ERROR_BOUND, "the state, in the model's norm")]
    groups["parameter"] = [  # named last, so that theirs give way
        Variable(name, "parameter", start=known.value(0), limits=(known.low, known.high))
        for name, known in zip(own(system.parameters), model.dynamics.parameters, strict=True)
    ]
    return groups | {TIME: [Variable(Quantity(TIME, clock(model)[1]), "independent")]}


def clock(model: Model) -> tuple[float, str]:
    """The model's step and its unit. Importers count in seconds, so a known unit becomes them."""
    unit = text(model.system.time.unit)
    seconds = seconds_in(unit)
    return (model.dt, unit) if seconds is None else (model.dt * seconds, "s")


def text(given: str) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", given).strip()


def _bound(quantity: Quantity, subject: str) -> Variable:
    description = f"Bounds the error of {subject}. Infinite outside its scope"
    return Variable(quantity, description=description, is_difference=True)


def _inputs(model: Model, names: list[Quantity]) -> list[Variable]:
    """Each starts where learning held it at rest: at the value in range that is nearest to zero."""
    if (box := _input_range(model)) is None:
        return [Variable(name, "input", start=0.0) for name in names]
    return [
        Variable(name, "input", start=min(max(0.0, low), high), limits=(low, high))
        for name, (low, high) in zip(names, box.T.tolist(), strict=True)
    ]


def _input_range(model: Model) -> Matrix | None:
    """That of the bound or, for a model without one in the FMU, that of its learning."""
    if certificate := exported_certificate(model):
        return certificate.input_range
    record = Reader(model.provenance)
    return record.array("input_range", 2, model.input_size) if record.has("input_range") else None
