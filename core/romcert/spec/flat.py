"""All groups of options side by side, as users give them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
from pydantic import ConfigDict, PrivateAttr, model_validator

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.runs import RunReader
from romcert.lifts import Lift
from romcert.schema import Record, validating
from romcert.series import flows, typical_step
from romcert.spec import groups as g
from romcert.spec.worded import Announced, Worded
from romcert.system import Quantity, System, named

G = TypeVar("G", bound=g.Group)


def _with_worded_forms(schema: dict[str, Any]) -> None:
    for name, worded in Worded.model_json_schema()["properties"].items():
        plain = schema["properties"][name]
        about = {key: plain.pop(key) for key in plain.keys() & {"title", "description", "default"}}
        schema["properties"][name] = about | {"anyOf": [plain, worded]}


class JobSpec(
    g.General,
    g.Training,
    g.Sizing,
    g.Measures,
    g.Promises,
    g.Stored,
    g.Checking,
    g.Form,
    g.Memory,
    g.Coordinates,
    g.Timing,
):
    """What to learn."""

    model_config = ConfigDict(json_schema_extra=_with_worded_forms)

    _worded: Worded | None = PrivateAttr(None)
    """These options keep their defaults until `in_numbers` has read them."""

    def __init__(self, /, **options: Any) -> None:
        with validating("job", type(self)):
            super().__init__(**options)

    # Marked as its own, or pydantic would validate a spec inside a request through it as well.
    vars(__init__)["__pydantic_base_init__"] = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Validate keyword options, or a tree from `to_tree`. It opens no file: no request may."""
        with validating("job", cls):
            return cls.model_validate(options)

    @classmethod
    def of_keywords(cls, options: Mapping[str, Any]) -> Self:
        """The same for a Python caller, who may also name files of snapshots."""
        given = {name: value for name, value in options.items() if value is not None}
        if (stored := given.get("snapshots")) is None:
            return cls.of(given)
        early = cls.of({name: given[name] for name in given.keys() & {"inputs", "input_names"}})
        if isinstance(stored, np.ndarray):
            stored = _runs_in(stored, early.inputs)
        names = named(early.input_names, len(early.input_names), "input")
        return cls.of(given | {"snapshots": RunReader(Path(), names or None).runs(stored)})

    @model_validator(mode="after")
    def _times_fit_the_step(self) -> Self:
        for index, run in enumerate(self.snapshots):
            if self.dt and (fault := run.mismatch(self.dt)):
                raise ValueError(f"snapshots[{index}]: {fault}. Leave out `dt` to go by the times")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _sets_words_aside(cls, options: Any, validate: Callable[[Any], Self]) -> Self:
        if not (isinstance(options, Mapping) and (worded := Worded.among(options))):
            return validate(options)
        spec = validate({name: value for name, value in options.items() if name not in worded})
        spec._worded = Worded.model_validate(worded)
        return spec

    def in_numbers(self, info: Announced | None) -> Self:
        """With what is given by name or with a unit in this solver's order and units."""
        if self._worded is None:
            return self
        numbers = self._worded.numbers(self.system(info), (info and info.input_range) or ())
        return self.of(_stated(self) | numbers)

    def system(self, info: Announced | None) -> System:
        """The names, units and time step, as far as the job and the solver state them."""
        steps = (typical_step(run.times) for run in self.snapshots if run.times is not None)
        system = info.system if info else System(self.dt or min(steps, default=0))
        if names := self.input_names:
            count = len(system.inputs) if info else len(names)
            system = replace(system, inputs=named(names, count, "input"))
        if self.output_names or (info and info.outputs is not None and self.outputs is not None):
            system = replace(system, outputs=tuple(map(Quantity.parse, self.output_names)))
        return system

    def to_tree(self) -> Tree:
        """The options that were set, for `romcert.files.documents`."""
        given = _stated(self) | (_stated(self._worded) if self._worded else {})
        return {name: _plain(given[name]) for name in sorted(given)}

    def only(self, group: type[G]) -> G:
        own = {name: getattr(self, name) for name in group.model_fields}
        return cast(G, group.model_construct(**own))

    def given(self, *among: type[g.Group], but: Mapping[str, object] = {}) -> list[str]:
        """The options that are set, but not to their default or to their value in `but`."""

        def differs(name: str) -> bool:
            value, default = getattr(self, name), type(self).model_fields[name].default
            return isinstance(value, np.ndarray) or value not in (default, but.get(name))

        names = [name for group in among or g.GROUPS for name in group.model_fields]
        return [name for name in names if name in self.model_fields_set and differs(name)]


def _stated(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.model_fields_set}


def _runs_in(array: Floats, signals: Sequence[object]) -> list[Floats]:
    """With three axes, it holds either several runs or one run on a grid."""
    if array.ndim != 3:
        return [array]
    lengths = [len(np.atleast_1d(each)) for each in signals if isinstance(each, np.ndarray)]
    stacked, on_grid = (any(0 <= rows - n <= 1 for n in lengths) for rows in array.shape[1::-1])
    if on_grid and not stacked:
        return [array]
    if stacked or not flows(array):
        return list(array)
    raise InvalidInput(
        f"snapshots has shape {array.shape}. If that is one run on a grid, give [snapshots]. "
        f"If it is {len(array)} runs, give list(snapshots)."
    )


def _plain(value: Any) -> Any:
    if isinstance(value, Lift):
        return value.to_tree()
    if isinstance(value, dict):
        return {name: _plain(child) for name, child in value.items()}
    if isinstance(value, Record):
        return {name: _plain(child) for name, child in value}
    return [_plain(child) for child in value] if isinstance(value, list | tuple) else value
