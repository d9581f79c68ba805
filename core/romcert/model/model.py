"""The model. docs/model-format.md describes its tree."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Matrix, Parameters
from romcert.errors import InvalidInput
from romcert.files import documents
from romcert.files.atomic import replacing
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model import extremes, long_run, prediction, steady, summary
from romcert.model.certificates import KINDS, Certificate, Uncertified
from romcert.model.certificates.base import read_assumptions
from romcert.model.dynamics import SteadyMap, read_dynamics
from romcert.model.example import Example, find_example
from romcert.model.extremes import Extremes
from romcert.model.frame import Frame
from romcert.model.history import History, start_of, starts
from romcert.model.long_run import FrequencyResponse
from romcert.model.outputs import Outputs
from romcert.model.parameters import named, one_design
from romcert.model.run import Run
from romcert.model.session import Session
from romcert.model.surrogate import Surrogate
from romcert.system import System

FORMAT, VERSION = "romcert-model", 2
DEFAULT_FREQUENCIES = 200
"""Of a frequency response: dozens in each decade, which draws a smooth curve."""


@dataclass(frozen=True, eq=False, repr=False)
class Model(Surrogate):
    """A fast model of a solver, from `learn` or `load`. Print it to see what it promises."""

    certificate: Certificate = field(default_factory=Uncertified)
    """What its bound promises, as a `Certificate`."""
    provenance: Tree = field(default_factory=dict)
    """A dictionary that records how it was made: the solver, options, checks and cost."""
    shortfall: str | None = None
    """None, unless it missed its aim badly: then what was reached, why, and what would help."""

    def __post_init__(self) -> None:
        super().__post_init__()
        named_inputs = replace(self.certificate, inputs=self.system.inputs)
        object.__setattr__(self, "certificate", named_inputs)

    @property
    def input_range(self) -> Matrix:
        """(p, 2): the lowest and the highest value of each input in the job."""
        return self._job("input_range").array("input_range", 2, self.input_size).T

    def predict(
        self,
        inputs: ArrayLike | None = None,
        *,
        initial_state: ArrayLike | None = None,
        history: History | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        bound: bool = True,
        times: ArrayLike | None = None,
        method: str = "auto",
    ) -> Run:
        """Predict a run, with its error bound. All values are in the solver's units.

        inputs: The load history, (K, p), or many of them, (batch, K, p). A model with no input
            takes the number of steps, and a steady model nothing.
        initial_state: (N,), or one for each run of a batch. Default: the model's own.
        history: For a model with memory, the states up to the start, the oldest first, or
            `{"states", "inputs"}`.
        parameters: A value for each, as in `{"h": 23}`, or a list with one for each run. Lists give
            a steady model a batch.
        bound: False skips the bound, which is faster.
        times: For a continuous model, the times at which to answer. Default: each dt.
        method: For a continuous model, a SciPy integrator in place of the built-in one.
        """
        used, values = self.certificate if bound else None, named(parameters)
        if self.system.steady:
            steady.refuse_time(
                inputs=inputs, initial_state=initial_state, history=history, times=times
            )
            run = steady.predict(self, used, values)
        elif inputs is None:
            raise InvalidInput("This model steps through time: give it `inputs`.")
        else:
            run = prediction.predict(
                self, used, inputs, initial_state, history, values, times, method
            )
        if self.shortfall:
            return replace(run, note=" ".join(filter(None, [run.note, self.shortfall])))
        return run

    def session(
        self,
        *,
        initial_state: ArrayLike | None = None,
        history: History | None = None,
        parameters: Parameters | None = None,
    ) -> Session:
        """Start a run that goes on step by step. The arguments are as for `predict`."""
        start = start_of(self, initial_state, history)
        return Session(self, self.certificate, start, one_design(parameters))

    def worst_case(
        self,
        of: str | Sequence[str] | None = None,
        *,
        input_range: ArrayLike | None = None,
        horizon: int | None = None,
        initial_state: ArrayLike | None = None,
        parameters: Parameters | None = None,
    ) -> Extremes:
        """The lowest and highest values that any input in range can give a linear solver.

        of: The names of outputs or fields. Default: all outputs or, without any, all fields.
        input_range: `(low, high)`, or such a pair for each input. Default: the job's.
        horizon: The number of steps. Default: the job's.
        initial_state, parameters: As for `predict`.
        """
        if self.system.steady:
            raise InvalidInput("A steady model has no input signals, and so no worst one.")
        subjects, steps = extremes.subjects_of(self, of), self._horizon(horizon)
        box = self.input_range.T if input_range is None else extremes.box_of(self, input_range)
        start, values = starts(self, initial_state), one_design(parameters)
        # These refuse a start or a parameter that the model cannot take.
        self.start(start), self.dynamics.at(values)
        cover = self.certificate.cover(self, start, values, box, steps)
        return extremes.worst_case(self, cover, subjects, self.certificate.kind)

    def steady_state(self, inputs: ArrayLike = (), *, parameters: Parameters | None = None) -> Run:
        """Where a linear model settles if these inputs, (p,), are held: a run of one state."""
        return long_run.steady_state(self, self.certificate, inputs, one_design(parameters))

    def frequency_response(
        self,
        frequencies: ArrayLike | None = None,
        *,
        entries: ArrayLike | None = None,
        parameters: Parameters | None = None,
    ) -> FrequencyResponse:
        """The gain and phase of a linear model, from each input to each output.

        frequencies: In cycles per unit of time, so in Hz if dt is in seconds. Default: 200, from a
            tenth of a cycle in the horizon to one cycle in two steps.
        entries: Indices into the state, to take in place of the outputs. A model without outputs
            gives all its entries.
        parameters: As for `predict`.
        """
        values = one_design(parameters)
        long_run.form_of(self, values, "frequency response")
        if frequencies is None:
            cycles_per_step = np.geomspace(0.1 / self._horizon(None), 0.5, DEFAULT_FREQUENCIES)
            frequencies = cycles_per_step / self.dt
        if entries is None and self.outputs is None:
            entries = np.arange(self.state_size)
        chosen = None if entries is None else self.entries(entries)
        return long_run.frequency_response(self, self.certificate, frequencies, chosen, values)

    def example(self) -> Example:
        """A prediction to start from, for which the bound is finite if one can be found."""
        return find_example(self, self.certificate, Reader(self.provenance), self.predict)

    def summary(self) -> dict[str, Any]:
        """The main facts about the model, as a dictionary."""
        return summary.facts(self, self.certificate, self.provenance) | {
            "shortfall": self.shortfall
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as `.npz` or `.json`."""
        path, tree = Path(path), self.to_tree()
        if path.suffix.lower() not in (".npz", ".json"):
            raise InvalidInput(f"A model is saved as .npz or .json, not as {path.name!r}.")
        with replacing(path) as stream:
            if path.suffix.lower() == ".npz":
                documents.write_npz(tree, stream)
            else:
                stream.write(documents.to_json(tree))

    def to_tree(self) -> Tree:
        at_reference = self.initial_state is self.frame.reference
        return {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            **self.system.to_tree(),
            "frame": self.frame.to_tree(),
            "operators": self.dynamics.to_tree(),
            "initial_state": None if at_reference else self.initial_state,
            "past": self.past,
            "outputs": None if self.outputs is None else self.outputs.to_tree(),
            "certificate": self.certificate.to_tree(),
            "provenance": self.provenance,
            "shortfall": self.shortfall,
        }

    @classmethod
    def from_tree(cls, document: Tree) -> "Model":
        tree = Reader(document)
        if not tree.has("format") or tree.value("format", str) != FORMAT:
            raise InvalidInput("This is not a romcert model.")
        if (version := tree.count("version", 1, 10**6)) > VERSION:
            raise InvalidInput(f"This model has format version {version}. Upgrade romcert.")
        frame = Frame.read(tree.table("frame"))
        own_start = tree.has("initial_state") or frame.lift is not None
        dynamics = read_dynamics(tree.table("operators"), frame.rank)
        outputs = Outputs.read(tree.table("outputs"), frame) if tree.has("outputs") else None
        sizes = dynamics.input_size, 0 if outputs is None else len(outputs.offset)
        model = cls(
            tree.value("name", str),
            System.read(tree, *sizes, [each.name for each in dynamics.parameters]),
            frame,
            dynamics,
            tree.array("initial_state", frame.state_size) if own_start else frame.reference,
            outputs,
            past=tree.array("past", dynamics.lag, frame.rank + sizes[0])
            if tree.has("past")
            else None,
            provenance=documents.plain(tree.value("provenance", dict)),
            shortfall=tree.value("shortfall", str) if tree.has("shortfall") else None,
        )
        if model.system.steady != isinstance(dynamics, SteadyMap):
            raise tree.fault("dt", "must be 0 for a steady model, and for no other")
        certificate = tree.table("certificate")
        calibrated = model if version > 1 else _as_learned(model)
        kind = certificate.choice("form" if certificate.has("form") else "kind", KINDS)
        found = kind.read(certificate, calibrated)
        return replace(model, certificate=replace(found, assumptions=read_assumptions(certificate)))

    def _job(self, option: str) -> Reader:
        if not (record := Reader(self.provenance)).has(option):
            raise InvalidInput(f"This model has no record of its job's {option}. Give your own.")
        return record

    def _horizon(self, given: int | None) -> int:
        source = self._job("horizon") if given is None else Reader({"horizon": given})
        return source.count("horizon", 1, limits.HORIZON)

    def __repr__(self) -> str:
        return summary.text(self.summary())

    def _repr_html_(self) -> str:
        from romcert.report import model_fragment

        example = self.example()
        return model_fragment(
            self.summary(), self.provenance, self.basis, example.accuracy(), example.run
        )


def announced(model: Model) -> Model:
    """For a call that hands a new model to the user: one that falls short comes with a warning."""
    if model.shortfall:
        warnings.warn(f"The model falls short. {model.shortfall}", stacklevel=3)
    return model


def _as_learned(model: Model) -> Model:
    """Format 1 has no record of where a calibration started, and its initial state may be edited.

    It started at the reference, unless an option moved that.
    """
    spec = model.provenance.get("spec")
    moved = not isinstance(spec, dict) or spec.get("centre") or model.frame.lift is not None
    return model if moved else replace(model, initial_state=model.frame.reference)
