"""The job spec: one set of options for `romcert.learn`, the SDK, the HTTP API and job files."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from romcert import limits
from romcert.files.documents import Tree
from romcert.schema import Array, Record, validating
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
    return [value] if isinstance(value, Mapping | Record) else value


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


class JobSpec(Record):
    """What to learn. docs/jobs.md explains each option."""

    name: str | None = Field(None, max_length=200)
    seed: int = Field(0, ge=0, lt=2**63)
    max_steps: PositiveInt | None = None

    inputs: Signals = []
    horizon: int | None = Field(None, ge=1, le=limits.HORIZON)
    input_range: Array | None = None
    initial_state: Array | None = None
    parameters: dict[str, float | tuple[float, float]] = {}

    rank: int | None = Field(None, ge=1, le=limits.RANK)
    tolerance: float | None = Field(None, gt=0, lt=1)
    basis: Array | None = None

    norm: Norm | None = None
    outputs: AnyMatrix | None = None
    growth: DeclaredGrowth | None = None
    affine: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Validate keyword options, or a tree from `to_tree`."""
        with validating("job"):
            return cls.model_validate(options)

    def to_tree(self) -> Tree:
        """The options that were set, for `romcert.files.documents`."""
        return {name: _plain(getattr(self, name)) for name in sorted(self.model_fields_set)}

    @model_validator(mode="after")
    def _one_way_to_choose_the_rank(self) -> Self:
        if self.rank is not None and self.tolerance is not None:
            raise ValueError("give `rank` or `tolerance`, not both")
        return self


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return {name: _plain(child) for name, child in value}
    return [_plain(child) for child in value] if isinstance(value, list | tuple) else value
