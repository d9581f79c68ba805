"""All groups of options side by side, as users give them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np

from romcert.files.documents import Tree
from romcert.lifts import Lift
from romcert.schema import Record, validating
from romcert.spec import groups as g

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

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Validate keyword options, or a tree from `to_tree`.

        Only a `Path` object names a file, so no request can: JSON holds none.
        """
        with validating("job"):
            return cls.model_validate(options)

    @classmethod
    def of_keywords(cls, options: Mapping[str, Any]) -> Self:
        """The same for a Python caller, who may also name snapshot files by strings."""

        def with_path(value: Any) -> Any:
            if isinstance(value, Mapping) and "states" in value:
                return {**value, "states": with_path(value["states"])}
            if isinstance(value, list | tuple):
                return [
                    with_path(each) if isinstance(each, str | Mapping) else each for each in value
                ]
            return Path(value) if isinstance(value, str) else value

        given = {name: value for name, value in options.items() if value is not None}
        return cls.of({n: with_path(v) if n == "snapshots" else v for n, v in given.items()})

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


def _plain(value: Any) -> Any:
    if isinstance(value, Lift):
        return value.to_tree()
    if isinstance(value, dict):
        return {name: _plain(child) for name, child in value.items()}
    if isinstance(value, Record):
        return {name: _plain(child) for name, child in value}
    return [_plain(child) for child in value] if isinstance(value, list | tuple) else value
