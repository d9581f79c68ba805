"""The records of all that the coordinator is asked about a model. docs/http-api.md has more."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PlainValidator, WithJsonSchema

from romcert import limits
from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.schema import Array, Record, Tolerant

QUESTIONS = 1000
"""Peaks or limits in one request."""


def _with_infinities(value: object) -> Floats:
    try:
        return np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise InvalidInput('A bound must hold numbers or "Infinity".') from None


def _listed(value: object) -> object:
    """One may stand for a list of one, and so may an array or a range."""
    if isinstance(value, np.ndarray | np.generic | range):
        value = np.asarray(value).tolist()
    return [value] if isinstance(value, str | int | float) else value


Bound = Annotated[
    Floats,
    PlainValidator(_with_infinities),
    WithJsonSchema({"type": "array", "items": {"type": ["number", "string", "array"]}}),
]
"""JSON has no infinite number, so it holds the string "Infinity" in its place."""
Steps = Annotated[list[int], BeforeValidator(_listed), Field(max_length=limits.HORIZON)]
Entries = Annotated[list[NonNegativeInt], BeforeValidator(_listed), Field(max_length=limits.BATCH)]
Names = Annotated[list[str], BeforeValidator(_listed), Field(max_length=QUESTIONS)]
Limits = Annotated[list[float | str], BeforeValidator(_listed), Field(max_length=QUESTIONS)]


class RunRequest(Record):
    """The arguments of `Model.predict`."""

    inputs: Array | None = Field(None, description="A steady model takes none.")
    initial_state: Array | None = None
    history: dict[str, Array] | None = Field(
        None, description="`states`, and `inputs` if it has any."
    )
    parameters: dict[str, float | Array] | None = None
    times: Array | None = None
    method: str = Field("auto", max_length=100, description="The integrator of a continuous model.")
    bound: bool = True


class Wanted(Record):
    """What to send of a run, beside its outputs and their bounds."""

    states: bool = Field(False, description="Send the states, (K + 1, N).")
    entry_bound: bool = Field(False, description="Send a bound for each value of the states.")
    steps: Steps | None = Field(None, description="Those two for these steps only. -1 is the last.")
    entries: Entries | None = Field(None, description="And for these entries only, from 0.")
    peaks: bool | Names = Field(False, description="Of these fields and outputs, or of all.")
    limits: Limits = Field([], description='To check, as in "125 degC" or "junction > 273 K".')


class PredictRequest(Wanted, RunRequest):
    """`POST /v1/models/{id}/predict`."""


class SteadyStateRequest(Wanted):
    """`POST /v1/models/{id}/steady-state`: the arguments of `Model.steady_state`."""

    inputs: Array = Field(description="(p,): held for ever.")
    parameters: dict[str, float] | None = None


class FrequencyRequest(Record):
    """`POST /v1/models/{id}/frequency-response`: the arguments of `Model.frequency_response`."""

    frequencies: Array | None = Field(None, description="In cycles per unit of time.")
    entries: Entries | None = Field(None, description="Of the state, in place of the outputs.")
    parameters: dict[str, float] | None = None


class WorstCaseRequest(Record):
    """`POST /v1/models/{id}/worst-case`: the arguments of `Model.worst_case`."""

    of: Names | None = Field(None, description="Default: all outputs, or else all fields.")
    input_range: Array | None = Field(None, description="(p, 2). Default: the job's.")
    horizon: int | None = Field(None, ge=1, le=limits.HORIZON, description="Default: the job's.")
    initial_state: Array | None = None
    parameters: dict[str, float] | None = None
    limits: Limits = Field([], description="To check for every input in range.")


class Peak(Tolerant):
    """The model's extreme `value`. The solver's lies in [low, high], which is null if unbounded."""

    name: str
    unit: str
    lowest: bool
    value: float
    low: float | None
    high: float | None
    bound: float | None
    step: int
    time: float | None
    time_unit: str
    entry: int | None = Field(description="Its index in the state. An output has none.")
    place: str | None
    position: list[float] | None
    run: int | None = Field(description="Its index in a batch.")
    note: str | None
    text: str = Field(description="All this as a sentence.")


class LimitCheck(Tolerant):
    """It is true only if the limit holds."""

    answer: Literal["holds", "fails", "undecided"]
    limit: float = Field(description="In the unit of the peak.")
    lower: bool
    margin: float | None = Field(description="If positive, the solver stays so far inside.")
    certificate: str = Field(description="The kind of promise that the answer rests on.")
    peak: Peak
    text: str

    def __bool__(self) -> bool:
        return self.answer == "holds"


class Prediction(Tolerant):
    """The fields of a `Run`, and what else was asked. Validate a tree from JSON or from NPZ."""

    times: Bound = Field(description="Infinite for a steady state.")
    reduced: Array
    outputs: Array | None = None
    states: Array | None = None
    error_bound: Bound | None = None
    output_bound: Bound | None = None
    note: str | None = None
    entry_bound: Bound | None = None
    entry_labels: list[str] | None = Field(None, description="Of `entries`, if they were given.")
    highest: list[Peak] = []
    lowest: list[Peak] = []
    limits: list[LimitCheck] = []


class WorstCase(Tolerant):
    """One element for each output or field. Null is an extreme that has no bound."""

    names: list[str]
    low: list[float | None]
    high: list[float | None]
    lowest: list[Peak]
    highest: list[Peak]
    low_inputs: Array = Field(description="(q, K, p): the signal that takes each to its lowest.")
    high_inputs: Array
    input_range: Array
    certificate: str
    note: str | None
    limits: list[LimitCheck]


class FrequencyResponse(Tolerant):
    """Its arrays are (frequencies, outputs, inputs)."""

    frequencies: Array
    gain: Array
    bound: Bound = Field(description="On the error of `gain`.")
    phase: Array = Field(description="In degrees.")
    phase_bound: Array
    outputs: list[str]
    inputs: list[str]
    note: str | None = Field(description="Why the bound is infinite.")


class Part(Tolerant):
    """A field or an output."""

    key: str = Field(description="Its name for `peaks`, `of` and limits, which is never ambiguous.")
    name: str
    unit: str


class FieldPart(Part):
    first: int = Field(description="The index of its first entry in the state.")
    size: int
    on: Literal["nodes", "cells"] | None = Field(description="Null if it lies on no mesh.")


class Example(Tolerant):
    """The arguments of a prediction that lies in the model's scope, if one was found."""

    title: str
    own: bool = Field(description="It is the signal in the solver's deck.")
    inputs: Array | None
    parameters: dict[str, float]


class Outline(Tolerant):
    """`GET /v1/models/{id}/outline`: what can be asked of a model."""

    fields: list[FieldPart] = Field(description="A state with no named fields is one field.")
    outputs: list[Part]
    own_inputs: Array | None = Field(description="(K, p): the signal in the solver's deck.")
    example: Example
    state_unit: str = Field(description="Of `error_bound`. Empty if it has no one unit.")
    refusals: dict[str, str | None] = Field(
        description="By route, such as `worst-case`: why this model has no such answer, or null."
    )


class Entry(Tolerant):
    """One entry of the state."""

    index: int
    label: str
