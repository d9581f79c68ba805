"""Options that are given by name or with units. Only the solver tells what numbers they mean."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Protocol

from romcert import amounts
from romcert.amounts import Amount, Span
from romcert.errors import InvalidInput
from romcert.files.resampling import steps_over
from romcert.schema import Record
from romcert.spec.values import either
from romcert.system import Quantity, System

Range = Annotated[Span, either('a pair (low, high), or a text such as "0..12 W"')]


class Announced(Protocol):
    """What a solver says about itself. `romcert.SolverInfo` is one."""

    @property
    def system(self) -> System: ...

    @property
    def input_range(self) -> Sequence[tuple[float, float]] | None: ...

    @property
    def outputs(self) -> object: ...


class Worded(Record):
    """The options of a job that have words in them."""

    dt: str | None = None
    horizon: str | None = None
    input_range: Annotated[
        str | list[Span] | dict[str, Span] | None,
        either('a range such as (0, 12) or "0..12 W", a list of them, or one for each name'),
    ] = None
    parameters: dict[str, Range] = {}
    output_tolerance: Annotated[
        str | list[Amount] | dict[str, Amount] | None,
        either('an amount such as 0.1 or "0.1 K", a list of them, or one for each name'),
    ] = None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        found = {name: options[name] for name in cls.model_fields if name in options}
        named = found.get("parameters")  # they have names in any case
        judged = found | {"parameters": [*named.values()] if isinstance(named, Mapping) else None}
        return {name: value for name, value in found.items() if _has_words(judged[name])}

    def numbers(self, system: System, ranges: Sequence[tuple[float, float]]) -> dict[str, Any]:
        """The same options in the solver's units and order. `ranges` are those it announces."""
        found: dict[str, Any] = {}
        readers: dict[str, Callable[[Any], Any]] = {
            "dt": lambda text: _time(text, system.time),
            "horizon": lambda text: _steps(text, found.get("dt", system.dt), system.time),
            "input_range": lambda given: _ranges(given, system.inputs, ranges),
            "parameters": lambda given: _settings(given, system.parameters),
            "output_tolerance": lambda given: _tolerances(given, system.outputs),
        }
        for name in filter(self.model_fields_set.__contains__, readers):
            try:
                found[name] = readers[name](getattr(self, name))
            except InvalidInput as error:
                raise InvalidInput(f"Invalid job. {name}: {error}") from None
        return found


def _time(text: str, time: Quantity) -> float:
    """As in a table, a solver that states no unit of time counts in seconds."""
    return amounts.amount_of(text, Quantity("time", time.unit or "s"))


def _has_words(value: object, depth: int = 2) -> bool:
    if depth and isinstance(value, list | tuple):
        return any(_has_words(each, depth - 1) for each in value)
    return isinstance(value, str | Mapping)


def _steps(text: str, dt: float, time: Quantity) -> float:
    """A bare number counts steps. A time takes as many as cover it."""
    count, unit = amounts.parsed(text)
    if unit in ("", "step", "steps"):
        return count
    if dt <= 0:
        raise InvalidInput("A time needs a solver that steps in time, or snapshots with a `dt`.")
    duration = _time(text, time)
    return max(steps_over(duration, dt), 1) if duration > 0 else 0


def _ranges(
    given: Any, inputs: Sequence[Quantity], announced: Sequence[tuple[float, float]]
) -> list[tuple[float, float]]:
    pair = isinstance(given, list) and len(given) == 2 and not any(map(amounts.is_range, given))
    found = dict(enumerate(announced))
    for index, (span, unit) in _for_each(tuple(given) if pair else given, inputs, "input").items():
        low, high = found[index] = amounts.ends_of(span, inputs[index], unit)
        if low > high:
            raise InvalidInput(f"{inputs[index].label} would go from {low:g} down to {high:g}.")
    return _in_order(found, inputs)


def _tolerances(given: Any, outputs: Sequence[Quantity]) -> list[float]:
    found = {
        index: amounts.amount_of(amount, outputs[index], unit, difference=True)
        for index, (amount, unit) in _for_each(given, outputs, "output").items()
    }
    return _in_order(found, outputs)


def _settings(given: Mapping[str, Span], known: Sequence[Quantity]) -> dict[str, Any]:
    """A solver that announces no parameters is trusted to take the job's."""
    found: dict[str, Any] = {}
    for name, span in given.items():
        ends = amounts.ends_of(span, amounts.parameter(known or [Quantity(name)], name))
        found[name] = ends if amounts.is_range(span) else ends[0]
    return found


def _for_each(given: Any, quantities: Sequence[Quantity], noun: str) -> dict[int, tuple[Any, str]]:
    """From values by name, a list of them in order, or one for all."""
    if not quantities:
        raise InvalidInput(f"Names and units need `{noun}_names`, from the job or the solver.")
    if isinstance(given, dict):
        return amounts.by_name(quantities, given.items(), noun)
    listed = given if isinstance(given, list) else [given] * len(quantities)
    if len(listed) != len(quantities):
        raise InvalidInput(f"It lists {len(listed)} for {len(quantities)} {noun}(s).")
    return {index: (each, "") for index, each in enumerate(listed)}


def _in_order(found: dict[int, Any], quantities: Sequence[Quantity]) -> list[Any]:
    if missing := [each.name for index, each in enumerate(quantities) if index not in found]:
        raise InvalidInput(f"It has nothing for {', '.join(missing[:20])}. Give each a value.")
    return [found[index] for index in range(len(quantities))]
