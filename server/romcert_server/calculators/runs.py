"""A calculator's predictions, and the other answers of a model."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from romcert import limits
from romcert.errors import InvalidInput, RomcertError
from romcert.files.documents import Tree
from romcert.model import Model, Run
from romcert.model.extremes import subjects_of
from romcert.model.limit_checks import Limit
from romcert.model.peaks import Subject
from romcert.wire.predictions import PredictRequest, RunRequest, Wanted, WorstCaseRequest
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Parcel, Result

REPLY_VALUES = {True: 2**28, False: 2**25}
"""The most numbers in a reply, as NPZ and as JSON."""


def predict(path: Path, body: Parcel, npz: bool) -> Result:
    model, asked = loaded(path), PredictRequest.parsed(_sized(body), "prediction")
    runs, steps = _extent(asked)
    _require_room(runs * _values(model, asked, steps + 1), npz)
    return Result.of_tree(_answers(_run(model, asked), asked), npz)


def worst_case(path: Path, body: Parcel, npz: bool) -> Result:
    model, asked = loaded(path), WorstCaseRequest.parsed(body.tree(), "worst case")
    subjects = [
        *subjects_of(model, asked.of),
        *(Limit.of(model, at).subject for at in asked.limits),
    ]
    arguments = {name: value for name, value in asked if name not in ("of", "limits")}
    found = model.worst_case([each.full_name for each in dict.fromkeys(subjects)], **arguments)
    _require_room(2 * found.high_inputs.size, npz)
    checks = [found.check_limit(each).to_tree() for each in asked.limits]
    return Result.of_tree(found.to_tree() | {"limits": checks}, npz)


def outline(path: Path) -> Result:
    model = loaded(path)

    def part(subject: Subject) -> Tree:
        return {"key": subject.full_name, **vars(subject.quantity)}

    places = [each.on for each in model.system.fields] or [None]
    fields = [
        part(each) | {"first": each.entries.start, "size": len(each.entries), "on": on}
        for each, on in zip(Subject.fields(model), places, strict=True)
    ]
    outputs = [*map(part, Subject.outputs(model))]
    found = {"fields": fields, "outputs": outputs, "own_inputs": model.system.own_inputs}
    return Result.of_tree(found | {"refusals": _refusals(model)})


def _refusals(model: Model) -> dict[str, str | None]:
    """Found by asking the least that can be asked."""
    middle = {each.name: each.value(0.0) for each in model.dynamics.parameters}
    trials: dict[str, Callable[[], object]] = {
        "worst-case": partial(model.worst_case, horizon=1, parameters=middle),
    }
    found = dict.fromkeys(trials)
    for route, trial in trials.items():
        try:
            trial()
        except RomcertError as error:
            found[route] = str(error)
    return found


def _sized(body: Parcel) -> Tree:
    """Before inputs become float64, which may take eight times their size."""
    if isinstance(inputs := (tree := body.tree()).get("inputs"), np.ndarray):
        limits.within(limits.HORIZON, _steps(inputs.shape), "The number of steps")
    return tree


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


def _require_room(values: int, npz: bool) -> None:
    limits.within(REPLY_VALUES[npz], values, "The number of values in the reply")


def _run(model: Model, asked: RunRequest) -> Run:
    return model.predict(**{name: getattr(asked, name) for name in RunRequest.model_fields})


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
    steps, entries = wanted.steps, wanted.entries
    if (steps is not None or entries is not None) and not (wanted.states or wanted.entry_bound):
        raise InvalidInput("`steps` and `entries` choose from `states` and `entry_bound`: set one.")
    _require_among(len(run.times), steps, "step")
    _require_among(run.model.state_size, entries, "entry")
    rows, columns = (slice(None) if each is None else each for each in (steps, entries))
    bound = run.entry_bound(rows) if wanted.entry_bound else None
    return {
        "states": run.states(rows)[..., columns] if wanted.states else None,
        "entry_bound": None if bound is None else bound[..., columns],
        "entry_labels": entries and [run.model.system.entry(each).label for each in entries],
    }


def _require_among(count: int, indices: list[int] | None, noun: str) -> None:
    for index in indices or ():
        if not -count <= index < count:
            raise InvalidInput(f"There is no {noun} {index}: they run from 0 to {count - 1}.")
