"""The base of every validated record, and arrays as fields of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
)

from romcert.arrays import Floats, finite
from romcert.errors import InvalidInput

AS_LISTS = PlainSerializer(lambda array: array.tolist(), when_used="json")
LISTS_SCHEMA = WithJsonSchema({"type": "array", "items": {"type": ["number", "array"]}})

Array = Annotated[Floats, PlainValidator(lambda value: finite(value, "it")), AS_LISTS, LISTS_SCHEMA]
"""A finite float64 array, which JSON holds as nested lists."""


class Record(BaseModel):
    """Immutable, with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parsed(cls, tree: object, what: str) -> Self:
        """From a user's values. The error names `what` was being read."""
        with validating(what):
            return cls.model_validate(tree)


class Tolerant(Record):
    """A reply. Unknown keys are ignored, so that a client can talk to a newer coordinator."""

    model_config = ConfigDict(extra="ignore")


def explain(problems: list[Any]) -> str:
    """Pydantic's problems as one sentence each. Values are left out: they may be secrets."""

    def sentence(problem: Any) -> str:
        place = ".".join(str(part) for part in problem["loc"])
        text = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            text = "there is no such option"
        return f"{place}: {text}." if place else f"{text}."

    return " ".join(sentence(problem) for problem in problems[:5])


@contextmanager
def validating(what: str) -> Iterator[None]:
    """Turn pydantic's error into ours, naming `what` was being read."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInput(f"Invalid {what}. {explain(error.errors())}") from None
