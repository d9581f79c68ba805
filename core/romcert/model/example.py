"""A run that shows what a model does, for its report and as the web page's first prediction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Matrix, Parameters
from romcert.digits import towards, upwards, with_bound
from romcert.errors import RomcertError
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.certificates import Certificate
from romcert.model.peaks import Subject
from romcert.model.run import Run
from romcert.model.surrogate import Surrogate

OWN = "The solver's own signal"
STEPS = 100
"""For a model that has no record of its horizon."""
DRAWS = 4
"""Random signals to try at each load, if the plain ones leave the scope."""


@dataclass(frozen=True, eq=False)
class Example:
    """A prediction to start from, as the report and the web page show it."""

    title: str
    """What its load history is. The solver's own is preferred."""
    inputs: Matrix | None = field(repr=False)
    """(K, p): that history."""
    parameters: Parameters
    """The value of each parameter."""
    run: Run | None
    """`model.predict(inputs, parameters=parameters)`, or None if that diverges."""

    @property
    def in_scope(self) -> float:
        """The share of its steps that have a finite bound: all, if the model has no bound."""
        if self.run is None:
            return -1.0
        bound = self.run.error_bound
        return 1.0 if bound is None else float(np.isfinite(bound).mean())

    def to_tree(self) -> Tree:
        asked = {"inputs": self.inputs, "parameters": self.parameters}
        return {"title": self.title, "own": self.title == OWN} | asked

    def accuracy(self) -> Tree:
        """For each output and field: its label, its highest value, and its largest bound."""
        values = ", ".join(f"{name} = {value:g}" for name, value in self.parameters.items())
        rows = [] if self.run is None else [*_rows(self.run)]
        return {"title": self.title + f", with {values}" * bool(values), "rows": rows}


def find_example(
    model: Surrogate, certificate: Certificate, job: Reader, predict: Callable[..., Run]
) -> Example:
    """The first run that stays in scope, or else the one that stays longest."""
    middles = {e.name: float(towards(e.value(0.0), e.high)) for e in model.dynamics.parameters}
    tried = []
    for title, inputs in _signals(model, certificate, job):
        try:
            run = predict(inputs, parameters=middles)
        except RomcertError:
            run = None
        tried.append(Example(title, inputs, middles, run))
        if tried[-1].in_scope == 1:
            break
    return max(tried, key=lambda each: each.in_scope)


def _signals(
    model: Surrogate, certificate: Certificate, job: Reader
) -> Iterator[tuple[str, Matrix | None]]:
    steps = job.count("horizon", 1, limits.HORIZON) if job.has("horizon") else STEPS
    if model.system.steady:
        yield "The steady state", None
        return
    if not model.input_size:
        yield "A run from the model's initial state", np.empty((steps, 0))
        return
    if model.system.own_inputs is not None:
        yield OWN, model.system.own_inputs
    if certificate.known_inputs is not None:
        yield "A signal from its calibration", certificate.known_inputs
    box = np.repeat([[0.0], [1.0]], model.input_size, axis=1)
    box = job.array("input_range", 2, model.input_size) if job.has("input_range") else box
    yield (
        "Every input at full load",
        np.tile(np.where(box[1] >= -box[0], box[1], box[0]), (steps, 1)),
    )
    from romcert.signals import MixedFamily  # it loads pydantic

    rng, rest = np.random.default_rng(0), np.clip(0.0, *box)
    for load in (1.0, 0.5, 0.1):
        family = MixedFamily.filling(box if load == 1 else rest + load * (box - rest), 1)
        for _ in range(DRAWS):
            yield "A random signal in range", family.sample(steps, len(rest), model.dt, rng)[0]


def _rows(run: Run) -> Iterator[tuple[str, str, str]]:
    """The bounds of a field's entries are taken at the step where the whole state's is largest."""
    bound = run.error_bound
    of_entries = None if bound is None else run.entry_bound(int(bound.argmax()))
    for subject in (*Subject.outputs(run.model), *Subject.fields(run.model)):
        peak, unit = run.peak(subject.full_name), subject.quantity.unit
        if subject.output is None:
            largest = _largest(of_entries, slice(subject.entries.start, subject.entries.stop), unit)
        else:
            largest = _largest(run.output_bound, subject.output, unit)
        name = subject.quantity.name + ", every entry" * (subject.output is None)
        yield name, with_bound(peak.value, peak.bound, unit), largest


def _largest(bounds: Floats | None, columns: int | slice, unit: str) -> str:
    largest = np.inf if bounds is None else float(bounds[..., columns].max())
    return f"{upwards(largest)} {unit}".rstrip() if largest < np.inf else "no bound"
