"""The job spec: one set of options for `romcert.learn`, the SDK, the HTTP API and job files."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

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
    PositiveInt,
    Tag,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from romcert import limits
from romcert.arrays import Floats, real
from romcert.files.documents import Tree
from romcert.files.snapshots import open_snapshots
from romcert.lifts import Lift, as_lift
from romcert.schema import AS_LISTS, LISTS_SCHEMA, Array, Record, validating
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
    if isinstance(value, Path):
        return open_snapshots(value)
    return value if isinstance(value, np.memmap) else real(value, "it")


def _as_trajectory(value: Any) -> Any:
    return value if isinstance(value, Mapping | Trajectory) else {"states": value}


Values = Annotated[Array, Tag("values")]
Signal = Annotated[
    Values | Annotated[Declared, Tag("table")],
    Discriminator(lambda value: "table" if _form(value) == "table" else "values"),
]
Signals = Annotated[list[Signal], BeforeValidator(_several), Field(max_length=limits.SIGNALS)]
AnyMatrix = Annotated[
    Values | Annotated[Sparse, Tag("table")],
    Discriminator(lambda value: "table" if _form(value) == "table" else "values"),
    BeforeValidator(_triples),
]
Norm = Annotated[
    Values | Annotated[Sparse, Tag("table")] | Annotated[Literal["fields"], Tag("name")],
    Discriminator(_form),
    BeforeValidator(_triples),
]
DeclaredGrowth = Annotated[
    Growth,
    BeforeValidator(
        lambda value: {} if isinstance(value, str) and value == "contraction" else value
    ),
]


def _family(name: str) -> str:
    if not re.fullmatch(r"1|(?=.)x{0,9}u{0,9}", name):
        raise ValueError('a term is "1", or its factors with each x before any u, as in "xxu"')
    return name


def _value_or_range(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("give one finite number, or a range (low, high)") from None


TermFamily = Annotated[str, AfterValidator(_family)]
Setting = Annotated[float | tuple[float, float], WrapValidator(_value_or_range)]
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


class Trajectory(Record):
    """Stored states, (K + 1, N), one time step apart, with the inputs that led to them."""

    states: Annotated[Floats, PlainValidator(_stored), AS_LISTS, LISTS_SCHEMA]
    inputs: Array | None = None
    parameters: dict[str, float] = {}


def _run_form(value: object) -> str:
    if isinstance(value, Scenario) or (isinstance(value, Mapping) and "kind" not in value):
        return "run"
    return "signal"


Runs = Annotated[
    list[
        Annotated[
            Annotated[Signal, Tag("signal")] | Annotated[Scenario, Tag("run")],
            Discriminator(_run_form),
        ]
    ],
    BeforeValidator(_several),
    Field(max_length=limits.SIGNALS),
]
Snapshots = Annotated[
    list[Annotated[Trajectory, BeforeValidator(_as_trajectory)]],
    BeforeValidator(lambda value: [value] if isinstance(value, Path) else _several(value)),
    Field(max_length=limits.SIGNALS),
]


class JobSpec(Record):
    """What to learn. docs/jobs.md explains each option."""

    name: str | None = Field(None, max_length=200)
    seed: int = Field(0, ge=0, lt=2**63)
    max_steps: PositiveInt | None = None

    inputs: Signals = []
    horizon: int | None = Field(None, ge=1, le=limits.HORIZON)
    dt: PositiveFloat | None = None
    input_range: Array | None = None
    initial_state: Array | None = None
    parameters: dict[str, Setting] = {}

    rank: int | None = Field(None, ge=1, le=limits.RANK)
    tolerance: float | None = Field(None, gt=0, lt=1)
    energy: float | None = Field(None, gt=0, lt=1)
    basis: Array | None = None
    snapshots: Snapshots = []

    norm: Norm | None = None
    outputs: AnyMatrix | None = None
    growth: DeclaredGrowth | None = None
    affine: bool = False

    degree: int | None = Field(None, ge=1, le=9)
    terms: list[TermFamily] | None = Field(None, min_length=1)
    method: Literal["auto", "designed", "jittered", "trajectory", "snapshots"] = "auto"
    theta: float | None = Field(None, ge=0, le=1)
    ridge: NonNegativeFloat | Literal["auto"] | None = None
    parameter_samples: int | None = Field(None, ge=2, le=1000)

    validation: Runs = []
    calibration: Runs = []
    coverage: float = Field(0.95, ge=0.5, lt=1)

    observed: Array | None = None
    fill: Literal["initial", "interpolate"] = "initial"
    lag: Annotated[int, Field(ge=0, le=1000)] | Literal["auto"] | None = None
    memory_fit: Literal["auto", "impulses", "snapshots", "delays", "joint"] = "auto"
    lift: AnyLift | None = None
    bases: Literal["auto", "joint", "separate"] = "auto"
    centre: bool | None = None
    scale: bool | None = None
    continuous: bool = False
    derivative: Literal["auto", "rhs", "euler", "burst"] = "auto"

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

    @model_validator(mode="after")
    def _one_way_to_choose_the_rank(self) -> Self:
        ways = [name for name in ("rank", "tolerance", "energy") if getattr(self, name)]
        if len(ways) > 1:
            raise ValueError(f"give `{ways[0]}` or `{ways[1]}`, not both")
        return self


def _plain(value: Any) -> Any:
    if isinstance(value, Lift):
        return value.to_tree()
    if isinstance(value, dict):
        return {name: _plain(child) for name, child in value.items()}
    if isinstance(value, Record):
        return {name: _plain(child) for name, child in value}
    return [_plain(child) for child in value] if isinstance(value, list | tuple) else value
