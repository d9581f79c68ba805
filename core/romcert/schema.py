"""The base of every validated record, and arrays as fields of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Annotated, Any, Self, get_args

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

_PLAINER = {
    "extra_forbidden": "there is no such option",
    "missing": "it is missing",
    "float_parsing": "it should be a bare number such as 0.001, with no unit or %",
    "list_type": "it should be a list, in square brackets",
    "tuple_type": "it should be a list, in square brackets",
}


class Record(BaseModel):
    """Immutable, with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parsed(cls, tree: object, what: str) -> Self:
        """From a user's values. The error names `what` was being read."""
        with validating(what, cls):
            return cls.model_validate(tree)


class Tolerant(Record):
    """A reply. Unknown keys are ignored, so that a client can talk to a newer coordinator."""

    model_config = ConfigDict(extra="ignore")


def explain(problems: list[Any], record: type[BaseModel] | None = None) -> str:
    """Pydantic's problems as one sentence each. Values are left out: they may be secrets."""

    def sentence(problem: Any) -> str:
        place, kind = [str(part) for part in problem["loc"]], problem["type"]
        # Pydantic calls any value "input", which to our users is a load.
        text = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        text = f"{_PLAINER.get(kind, text).rstrip('.')}."
        if kind == "extra_forbidden" and record:
            text += _meant(place[-1], record)
        if kind in ("list_type", "tuple_type") and isinstance(problem.get("input"), dict):
            text += " In TOML, each of a list of tables is headed in [[double brackets]]."
        return f"{'.'.join(place)}: {text}" if place else text

    return " ".join(sentence(problem) for problem in problems[:5])


def _meant(key: str, record: type[BaseModel]) -> str:
    """The option that a misspelt or misplaced key stands for, as a question."""
    if key in record.model_fields:
        return " It belongs at the top: in TOML, above the first [table]."
    # Of options with one name, the outermost wins.
    places = {place[-1]: ".".join(place) for place in sorted(_places(record), key=len)[::-1]}
    return "".join(f" Did you mean `{places[name]}`?" for name in get_close_matches(key, places, 1))


def _places(annotation: Any) -> Iterator[tuple[str, ...]]:
    """The path of each field of the records in a type."""
    for name, field in getattr(annotation, "model_fields", {}).items():
        yield from ((name, *rest) for rest in [(), *_places(field.annotation)])
    for part in get_args(annotation):
        yield from _places(part) if isinstance(part, type) or get_args(part) else ()


@contextmanager
def validating(what: str, record: type[BaseModel] | None = None) -> Iterator[None]:
    """Turn pydantic's error into ours, naming `what` was being read, and as which `record`."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInput(f"Invalid {what}. {explain(error.errors(), record)}") from None
