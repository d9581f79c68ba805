"""A calculator's predictions, and the other answers of a model."""

import math
from pathlib import Path

import numpy as np

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model import Model, Run
from romcert.model.extremes import subjects_of
from romcert.model.limit_checks import Limit
from romcert.model.model import DEFAULT_FREQUENCIES
from romcert.model.peaks import Subject
from romcert.wire.predictions import (
    FrequencyRequest,
    PredictRequest,
    RunRequest,
    SteadyStateRequest,
    Wanted,
    WorstCaseRequest,
)
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Parcel, Result

REPLY_VALUES = {True: 2**28, False: 2**25}
"""The most numbers in a reply, binary and as text."""


def predict(path: Path, body: Parcel, npz: bool) -> Result:
    model, asked = loaded(path), request(body)
    return Result.of_tree(_answers(run_of(model, asked, asked, npz), asked), npz)


def steady_state(path: Path, body: Parcel, npz: bool) -> Result:
    model, asked = loaded(path), SteadyStateRequest.parsed(body.tree(), "steady state")
    _require_room(_values(model, asked, 1), npz)
    run = model.steady_state(asked.inputs, parameters=asked.parameters)
    return Result.of_tree(_answers(run, asked), npz)


def frequency_response(path: Path, body: Parcel, npz: bool) -> Result:
    model, asked = loaded(path), FrequencyRequest.parsed(body.tree(), "frequency response")
    rows = len(asked.entries or model.system.outputs) or model.state_size
    count = DEFAULT_FREQUENCIES if asked.frequencies is None else asked.frequencies.size
    _require_room(4 * count * rows * model.input_size, npz)
    return Result.of_tree(model.frequency_response(**dict(asked)).to_tree(), npz)


def worst_case(path: Path, body: Parcel, npz: bool) -> Result:
    model, asked = loaded(path), WorstCaseRequest.parsed(body.tree(), "worst case")
    subjects = [
        *subjects_of(model, asked.of),
        *(Limit.of(model, at).subject for at in asked.limits),
    ]
    arguments = {name: value for name, value in asked if name not in ("of", "limits")}
    found = model.worst_case([each.full_name for each in dict.fromkeys(subjects)], **arguments)
    _require_room(2 * len(found.names) * found.horizon * model.input_size, npz)
    checks = [found.check_limit(each).to_tree() for each in asked.limits]
    return Result.of_tree(found.to_tree() | {"limits": checks}, npz)


def request(body: Parcel) -> PredictRequest:
    """Its inputs are sized before they become float64, which may take eight times the room."""
    if isinstance(inputs := (tree := body.tree()).get("inputs"), np.ndarray):
        limits.within(limits.HORIZON, _steps(inputs.shape), "The number of steps")
    return PredictRequest.parsed(tree, "prediction")


def run_of(model: Model, asked: RunRequest, wanted: Wanted, binary: bool) -> Run:
    """Unless what is `wanted` of it would be too much for a reply."""
    runs, steps = _extent(asked)
    _require_room(runs * _values(model, wanted, steps + 1), binary)
    return model.predict(**{name: getattr(asked, name) for name in RunRequest.model_fields})


def _steps(shape: tuple[int, ...]) -> int:
    return max(shape[-2:][:1], default=0)


def _extent(asked: RunRequest) -> tuple[int, int]:
    """The number of runs, and the steps of each."""
    if asked.inputs is None:
        return max(map(np.size, (asked.parameters or {}).values()), default=1), 0
    shape = asked.inputs.shape
    return math.prod(shape[:-2]), _steps(shape) if asked.times is None else asked.times.size


def _values(model: Model, wanted: Wanted, rows: int) -> int:
    """In the reply for one run."""
    steps = rows if wanted.steps is None else len(wanted.steps)
    entries = model.state_size if wanted.entries is None else len(wanted.entries)
    always = rows * (2 + model.rank + 2 * len(model.system.outputs))
    return always + (wanted.states + wanted.entry_bound) * steps * entries


def _require_room(values: int, binary: bool) -> None:
    limits.within(REPLY_VALUES[binary], values, "The number of values in the reply")


def _answers(run: Run, wanted: Wanted) -> Tree:
    subjects = [*Subject.fields(run.model), *Subject.outputs(run.model)] if wanted.peaks else []
    names = [each.full_name for each in subjects] if wanted.peaks is True else wanted.peaks or []
    return {
        **run.to_tree(),
        **_entries(run, wanted),
        "highest": [run.peak(name).to_tree() for name in names],
        "lowest": [run.peak(name, lowest=True).to_tree() for name in names],
        "limits": [run.check_limit(each).to_tree() for each in wanted.limits],
    }


def _entries(run: Run, wanted: Wanted) -> Tree:
    steps, entries, rows = wanted.steps, wanted.entries, len(run.times)
    if (steps is not None or entries is not None) and not (wanted.states or wanted.entry_bound):
        raise InvalidInput("`steps` and `entries` choose from `states` and `entry_bound`: set one.")
    for step in steps or ():
        if not -rows <= step < rows:
            raise InvalidInput(f"There is no step {step}: they run from 0 to {rows - 1}.")
    chosen = slice(None) if steps is None else steps, entries
    return {
        "states": run.states(*chosen) if wanted.states else None,
        "entry_bound": run.entry_bound(*chosen) if wanted.entry_bound else None,
        "entry_labels": entries and [run.model.system.entry(each).label for each in entries],
    }
