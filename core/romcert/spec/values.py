"""The kinds of value that options take, and how each is read."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    Tag,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
)

from romcert import limits
from romcert.arrays import Floats, real
from romcert.lifts import Lift, as_lift
from romcert.schema import AS_LISTS, LISTS_SCHEMA, Array, Record
from romcert.series import even_step, typical_step
from romcert.signals import Declared


class Sparse(Record):
    """A sparse matrix as (row, column, value) triples. Repeated places add up."""

    shape: tuple[NonNegativeInt, NonNegativeInt]
    rows: Array
    columns: Array
    values: Array


class Growth(Record):
    """The user's promise that ‖A^l‖ ≤ constant × rate^l for every l, in the job's norm."""

    constant: float = Field(1.0, ge=1)
    rate: PositiveFloat = 1.0


def _form(value: object) -> str:
    if isinstance(value, str):
        return "name"
    return "table" if isinstance(value, Mapping | Record) else "values"


def _triples(value: Any) -> Any:
    if not hasattr(value, "tocoo"):
        return value
    coo = value.tocoo()
    return {"shape": coo.shape, "rows": coo.row, "columns": coo.col, "values": coo.data}


def _several(value: Any) -> Any:
    """One signal may stand for a list of one."""
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim == 3 else [value]
    if isinstance(value, list) and len(value) > 1 and all(map(_is_one_number, value)):
        return [value]
    return [value] if isinstance(value, Mapping | Record) else value


def _is_one_number(row: Any) -> bool:
    """A row of a (K, 1) signal, which would otherwise pass for a signal of one step."""
    return isinstance(row, list) and len(row) == 1 and isinstance(row[0], int | float)


def _stored(value: Any) -> Floats:
    """Snapshots may be too large for memory, so their values are checked as they are read."""
    return value if isinstance(value, np.memmap) else real(value, "it")


def _named_growth(value: Any) -> Any:
    return {} if isinstance(value, str) and value == "contraction" else value


def _as_trajectory(value: Any) -> Any:
    return value if isinstance(value, Mapping | Trajectory) else {"states": value}


Values = Annotated[Array, Tag("values")]
ByForm = Discriminator(lambda value: "table" if _form(value) == "table" else "values")
Signal = Annotated[Values | Annotated[Declared, Tag("table")], ByForm]
Signals = Annotated[list[Signal], BeforeValidator(_several), Field(max_length=limits.SIGNALS)]
AnyMatrix = Annotated[Values | Annotated[Sparse, Tag("table")], ByForm, BeforeValidator(_triples)]
Norm = Annotated[
    Values | Annotated[Sparse, Tag("table")] | Annotated[Literal["fields"], Tag("name")],
    Discriminator(_form),
    BeforeValidator(_triples),
]
DeclaredGrowth = Annotated[Growth, BeforeValidator(_named_growth)]


def _family(name: str) -> str:
    if not re.fullmatch(r"1|(?=.)x{0,9}u{0,9}", name):
        raise ValueError('a term is "1", or its factors with each x before any u, as in "xxu"')
    return name


def either(remedy: str) -> WrapValidator:
    """One message for a union, where pydantic would give one for each of its members."""

    def validated(value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"give {remedy}") from None

    return WrapValidator(validated)


def _spelled_out(terms: Any) -> Any:
    """opinf names each family by a letter, as in "cAB"."""
    letters = {"c": "1", "A": "x", "H": "xx", "G": "xxx", "B": "u", "N": "xu"}
    lettered = isinstance(terms, str) and set(terms) <= set(letters)
    return [letters[each] for each in terms] if lettered else terms


Terms = Annotated[list[Annotated[str, AfterValidator(_family)]], BeforeValidator(_spelled_out)]
Setting = Annotated[
    float | tuple[float, float], either("one finite number, or a range (low, high)")
]
_Steps = Annotated[int, Field(ge=0, le=1000)]
Lag = Annotated[_Steps | Literal["auto"], either('a whole number from 0 to 1000, or "auto"')]
Ridge = Annotated[NonNegativeFloat | Literal["auto"], either('a number from 0 up, or "auto"')]
AnyLift = Annotated[
    Lift,
    PlainValidator(as_lift),
    PlainSerializer(lambda lift: lift.to_tree()),
    WithJsonSchema({"type": ["string", "object"]}),
]


class Scenario(Record):
    """A run with its own initial state or parameter values."""

    inputs: Signal | None = None
    initial_state: Array | None = None
    parameters: dict[str, float] = {}


def _ascending(given: Floats) -> Floats:
    if given.size < 2 or given.size != max(given.shape):
        raise ValueError("give one time for each state")
    times = given.ravel()
    if (stalled := np.diff(times) <= 0).any():
        at = int(stalled.argmax()) + 1
        raise ValueError(
            f"they must ascend, but entry {at}, {times[at]:g}, follows {times[at - 1]:g}"
        )
    return times


States = Annotated[Floats, PlainValidator(_stored), AS_LISTS, LISTS_SCHEMA]


class Trajectory(Record):
    """Stored states, (K + 1, N) or on a grid, with the inputs that led to them."""

    states: States
    inputs: Array | None = None
    parameters: dict[str, float] = {}
    times: Annotated[Array, AfterValidator(_ascending)] | None = None
    """One for each state. Without them, the states are one time step apart."""
    derivatives: States | None = None
    """Of the states by time, in their shape."""
    time_axis: Literal[0, 1, -1] | None = None
    """0 for a state in each row, and 1 or −1 for time along the last axis."""

    def mismatch(self, dt: float) -> str | None:
        """Why its times cannot be for a model with this time step."""
        if self.times is None:
            return None
        step = typical_step(self.times)
        # Resampling four times finer invents most states, and four times coarser drops most.
        factor = 1.005 if even_step(self.times) else 4
        if dt / factor <= step <= dt * factor:
            return None
        return f"its times are {'about ' * (factor == 4)}{step:g} apart, but dt is {dt:g}"


def _run_form(value: object) -> str:
    if isinstance(value, Scenario) or (isinstance(value, Mapping) and "kind" not in value):
        return "run"
    return "signal"


Run = Annotated[
    Annotated[Signal, Tag("signal")] | Annotated[Scenario, Tag("run")], Discriminator(_run_form)
]
Runs = Annotated[list[Run], BeforeValidator(_several), Field(max_length=limits.SIGNALS)]
Snapshots = Annotated[
    list[Annotated[Trajectory, BeforeValidator(_as_trajectory)]],
    BeforeValidator(_several),
    Field(max_length=limits.SIGNALS),
]
