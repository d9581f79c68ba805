"""All groups of options side by side, as users give them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
from pydantic import model_validator

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.runs import RunReader
from romcert.lifts import Lift
from romcert.schema import Record, validating
from romcert.series import flows
from romcert.spec import groups as g
from romcert.system import named

G = TypeVar("G", bound=g.Group)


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

    def __init__(self, /, **options: Any) -> None:
        with validating("job"):
            super().__init__(**options)

    # Marked as its own, or pydantic would validate a spec inside a request through it as well.
    vars(__init__)["__pydantic_base_init__"] = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Validate keyword options, or a tree from `to_tree`. It opens no file: no request may."""
        with validating("job"):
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

    def to_tree(self) -> Tree:
        """The options that were set, for `romcert.files.documents`."""
        return {name: _plain(getattr(self, name)) for name in sorted(self.model_fields_set)}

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
