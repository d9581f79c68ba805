"""The options as keywords: typed for editors, and described for `help`."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

from numpy.typing import ArrayLike

from romcert.amounts import Amount, Span
from romcert.spec.groups import GROUPS

F = TypeVar("F", bound=Callable[..., Any])
Runs = ArrayLike | Mapping[str, Any] | Sequence[Any] | None


class Options(TypedDict, total=False):
    """What a caller may pass for each option. `JobSpec` holds what it becomes."""

    name: str | None
    seed: int
    max_steps: int | None
    route: Literal["auto", "reprojection", "responses", "parametric", "nonlinear"]
    inputs: Runs
    horizon: int | str | None
    input_range: ArrayLike | Sequence[Span] | Mapping[str, Span] | None
    initial_state: ArrayLike | None
    parameters: Mapping[str, Span]
    dt: Amount | None
    rank: int | None
    tolerance: float | None
    output_tolerance: ArrayLike | Sequence[Amount] | Mapping[str, Amount] | None
    energy: float | None
    basis: ArrayLike | None
    norm: Any
    outputs: Any
    input_names: Sequence[str]
    output_names: Sequence[str]
    growth: Literal["contraction"] | Mapping[str, float] | None
    affine: bool
    snapshots: Any
    calibration: Runs
    coverage: float
    validation: Runs
    degree: int | None
    terms: Sequence[str] | None
    method: Literal["auto", "designed", "jittered", "trajectory", "snapshots"]
    theta: float | None
    ridge: float | Literal["auto"] | None
    parameter_samples: int | None
    lag: int | Literal["auto"] | None
    memory_fit: Literal["auto", "impulses", "snapshots", "delays", "joint"]
    observed: ArrayLike | None
    fill: Literal["initial", "interpolate"]
    lift: Any
    centre: bool | None
    scale: bool | None
    bases: Literal["auto", "joint", "separate"]
    continuous: bool
    derivative: Literal["auto", "rhs", "euler", "burst"]


def takes_options(function: F) -> F:
    """Spell out the `**options` of a function in its signature and its docstring."""
    fields = {name: field for group in GROUPS for name, field in group.model_fields.items()}
    signature, lines = inspect.signature(function), [inspect.cleandoc(function.__doc__ or ""), ""]
    *parameters, _ = signature.parameters.values()
    for name, kind in Options.__annotations__.items():
        keyword, default = inspect.Parameter.KEYWORD_ONLY, fields[name].default
        parameters.append(inspect.Parameter(name, keyword, default=default, annotation=kind))
        text = f"{name}: {fields[name].description}"
        lines.append(textwrap.fill(text, 96, subsequent_indent="    "))
    function.__doc__ = "\n".join(lines)
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    return function
