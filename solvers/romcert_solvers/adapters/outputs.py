"""The `[outputs]` table of a worker file: entries of the state, or their mean, by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

import numpy as np
from pydantic import model_validator

from romcert import limits
from romcert.arrays import Indices, Vector
from romcert.errors import InvalidInput
from romcert.schema import Record
from romcert.system import Quantity
from romcert.wire.info import Id, StateField

Component = Literal["x", "y", "z"]
MOST_WEIGHTS = 2**26
"""Outputs times entries. As JSON, that is half of what a runner takes as a worker's info."""


class Output(Record):
    """Without a place, it is the whole field."""

    field: str | None = None
    id: Id | list[Id] | None = None
    index: Id | list[Id] | None = None
    """From 0, within the field."""
    component: Component | None = None
    mean: bool = False

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        others = ("field", "component", "mean")
        places = [key for key, value in self if value is not None and key not in others]
        if len(places) > 1:
            raise ValueError(f"give `{places[0]}` or `{places[1]}`, not both")
        return self


@dataclass(frozen=True)
class Selection:
    sites: Indices
    """Nodes, cells or entries, counted from 0 within the field."""
    weights: Vector | None = None
    """Of their mean."""


Spec = TypeVar("Spec", bound=Output)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say which line of the worker file an error is about."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"{subject}: {error}") from None


def ids_of(field: StateField) -> Indices:
    """By default they count from 1, as a template's rows do, but on a mesh from 0."""
    count = field.size // field.components
    return np.arange(count) + (field.on is None) if field.ids is None else np.array(field.ids)


def by_number(output: Output, field: StateField) -> Selection:
    ids = ids_of(field)
    if output.index is not None:
        sites = np.array(output.index, np.int64, ndmin=1)
        if sites.max(initial=0) >= len(ids):
            raise InvalidInput(f"An index of {field.name} runs from 0 to {len(ids) - 1}.")
        return Selection(sites)
    if output.id is None:
        return Selection(np.arange(len(ids)))
    places = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    wanted = output.id if isinstance(output.id, list) else [output.id]
    if missing := set(wanted) - places.keys():
        raise InvalidInput(f"{field.name} has no id {min(missing)}.")
    return Selection(np.array([places[each] for each in wanted], np.int64))


def announced(
    outputs: Mapping[str, Spec],
    fields: Sequence[StateField],
    select: Callable[[Spec, StateField], Selection] = by_number,
) -> dict[str, Any]:
    """The keys `outputs` and `output_names` of a solver's info."""
    size, rows, labels = sum(each.size for each in fields), list[Vector](), []
    for label, output in outputs.items():
        with about(f"The output {label!r}"):
            field, start = _field(output, fields)
            chosen = select(output, field)
            if not len(chosen.sites):
                raise InvalidInput("It holds no entry of the state.")
            entries = start + chosen.sites * field.components + _component(output, field)
            count = len(rows) + (1 if output.mean else len(entries))
            limits.within(MOST_WEIGHTS, count * size, "Take a `mean`: outputs times entries")
        named = Quantity.parse(label)
        if output.mean or len(entries) == 1:
            weights = np.ones(len(entries)) if chosen.weights is None else chosen.weights
            rows.append(np.bincount(entries, weights / weights.sum(), size).astype(float))
            names = [named.name]
        else:
            rows += [np.eye(1, size, entry)[0] for entry in entries]
            names = [f"{named.name}_{each}" for each in ids_of(field)[chosen.sites]]
        labels += [Quantity(name, named.unit or field.unit).label for name in names]
        if named.unit and field.unit and named.unit != field.unit:
            raise InvalidInput(f"The output {label!r} has the unit of its field: {field.unit}.")
    return {"outputs": np.array(rows), "output_names": labels} if rows else {}


def _field(output: Output, fields: Sequence[StateField]) -> tuple[StateField, int]:
    """And its first entry."""
    names = [each.name for each in fields]
    if output.field not in names and (output.field or len(names) > 1):
        raise InvalidInput(f"Its `field` must be one of: {', '.join(names)}.")
    place = names.index(output.field) if output.field else 0
    return fields[place], sum(each.size for each in fields[:place])


def _component(output: Output, field: StateField) -> int:
    if output.component is None and field.components > 1:
        raise InvalidInput(f'{field.name} is a vector. Give a `component`: "x", "y" or "z".')
    place = "xyz".index(output.component or "x")
    if output.component and (field.components == 1 or place >= field.components):
        raise InvalidInput(f"{field.name} has no component {output.component}.")
    return place
