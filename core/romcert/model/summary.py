"""A model's main facts, for lists, terminals and reports."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict

from romcert.digits import interval, towards
from romcert.files.documents import Tree
from romcert.model.certificates import Certificate
from romcert.model.parameters import Parameter
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity

LISTED = 20
"""Names in one sentence."""


def facts(model: Surrogate, certificate: Certificate, provenance: Tree) -> Tree:
    steps = provenance.get("steps")
    units = {each.name: each.unit for each in model.system.parameters}
    return {
        "name": model.name,
        "state_size": model.state_size,
        "input_size": model.input_size,
        "output_size": len(model.system.outputs),
        "labels": model.system.labels(),
        "rank": model.rank,
        "dt": model.dt,
        "dynamics": model.dynamics.description,
        "lift": None if model.frame.lift is None else model.frame.lift.name,
        "parameters": {each.name: [each.low, each.high] for each in model.dynamics.parameters},
        "solver_steps": steps if isinstance(steps, int) else None,
        "cost": _cost(model, steps, provenance.get("horizon"), provenance.get("seconds")),
        **_errors(provenance),
        "horizon": provenance.get("horizon"),
        "input_range": provenance.get("input_range"),
        "certificate": certificate.kind,
        "promise": certificate.promise,
        "bounded": _bounded(model, certificate),
        "state_unit": _state_unit(model, certificate),
        "scope": certificate.scope,
        "ranges": [_range(each, units.get(each.name, "")) for each in model.dynamics.parameters],
        "assumptions": [asdict(each) for each in certificate.assumptions],
    }


def _range(parameter: Parameter, unit: str) -> str:
    low, high = parameter.low, parameter.high
    extent = f"= {towards(low, high)}" if low == high else f"in {interval(low, high)}"
    return f"{parameter.name} {extent} {unit}".rstrip()


def _bounded(model: Surrogate, certificate: Certificate) -> dict[str, str]:
    """For each thing that has a bound: what that is a bound on, and in which unit."""
    if certificate.kind == "none":
        return {}
    system, norm = model.system, certificate.norm(model).name
    difference = "The absolute difference from the solver's" + ", at each step" * bool(model.dt)
    whole = (
        f"The {norm} norm of the differences of all {model.state_size:,} entries, "
        f"{f'in {unit}' if (unit := _state_unit(model, certificate)) else 'also absolute'}."
    )
    if norm == "Euclidean":
        whole += " That is the root of their summed squares, and no single entry errs by more."
    if len({each.unit for each in system.fields}) > 1:
        whole += " It mixes the units of the fields."
    outputs = {"Each output": f"{difference}, {_units(system.outputs)}."} if system.outputs else {}
    entries = f"{difference}, {_units(system.fields)}."
    return outputs | {"Each entry of the state": entries, "The whole state": whole}


def _units(quantities: Sequence[Quantity]) -> str:
    if not any(each.unit for each in quantities):
        return "in the solver's own units"
    if len({each.unit for each in quantities}) == 1:
        return f"in {quantities[0].unit}"
    shown = ", ".join(each.label for each in quantities[:LISTED])
    return f"in its own unit: {shown}{', ...' * (len(quantities) > LISTED)}"


def _state_unit(model: Surrogate, certificate: Certificate) -> str:
    """Of `error_bound`, if it has one."""
    units = {each.unit for each in model.system.fields}
    return units.pop() if len(units) == 1 and certificate.norm(model).name == "Euclidean" else ""


def cost_text(simulations: float, seconds: object) -> str:
    return f"{simulations:.3g} simulations{_time_text(seconds)}"


def _errors(provenance: Tree) -> Tree:
    """That on new runs and, unless it is milder, that on the training runs."""
    trained, unseen = provenance.get("training_error"), provenance.get("validation_error")
    if not isinstance(runs := provenance.get("unseen_runs"), int):
        trained, unseen = trained or unseen, None  # older files have one name for both
    trained, unseen = (each if isinstance(each, float) else 0.0 for each in (trained, unseen))
    error = (
        f"{_share(unseen)}, on data that the fit had not seen, from {runs} run{'s' * (runs != 1)}"
    )
    others = "" if unseen else ". Others may err more: `validation` runs measure that"
    return {
        "training_error": trained or None,
        "error": error if unseen else None,
        "misfit": f"{_share(trained)}, on its own training runs{others}"
        if trained > unseen
        else None,
    }


def _share(error: float) -> str:
    return f"{float(f'{100 * error:.2g}'):g}% of the largest change, at worst"


def _time_text(seconds: object) -> str:
    if not isinstance(seconds, float):
        return ""
    return f", {seconds:{',.0f' if seconds >= 100 else '.3g'}} s in the solver"


def _cost(model: Surrogate, steps: object, horizon: object, seconds: object) -> str | None:
    if not (isinstance(steps, int) and isinstance(horizon, int) and steps > 0 and horizon > 0):
        return None
    if model.system.steady:
        return f"{steps:,} solves{_time_text(seconds)}"
    return f"{steps:,} solver steps: {cost_text(steps / horizon, seconds)}"


def text(known: Tree) -> str:
    step, bounded = "; dt = {dt:g}" * bool(known["dt"]), known["bounded"].items()
    rows = {
        "FALLS SHORT": known["shortfall"],
        "size": ("{state_size:,} states reduced to {rank}" + step).format_map(known),
        "inputs": ", ".join(known["labels"]["inputs"][:LISTED]),
        "outputs": ", ".join(known["labels"]["outputs"][:LISTED]),
        "dynamics": known["dynamics"],
        "lift": known["lift"],
        "parameters": ", ".join(known["ranges"]),
        "error": known["error"],
        "misfit": known["misfit"],
        "cost": known["cost"],
        "certificate": f"{known['certificate']}. {known['promise']}",
        "bounded": " ".join(f"{what}: {how[0].lower()}{how[1:]}" for what, how in bounded),
        "scope": " ".join(known["scope"]),
    }
    lines = (
        textwrap.fill(value, 96, initial_indent=f"  {label:13}", subsequent_indent=15 * " ")
        for label, value in rows.items()
        if value
    )
    return "\n".join([f"Model {known['name']!r}", *lines])
