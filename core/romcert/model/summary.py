"""A model's main facts, for lists, terminals and reports."""

import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from romcert.model.model import Model
    from romcert.model.operators import Operators


def facts(model: "Model") -> dict[str, Any]:
    certificate, steps = model.certificate, model.provenance.get("steps")
    error = model.provenance.get("validation_error")
    return {
        "name": model.name,
        "state_size": model.state_size,
        "input_size": model.input_size,
        "output_size": 0 if model.outputs is None else len(model.outputs.offset),
        "rank": model.rank,
        "dt": model.dt,
        "dynamics": _dynamics(model.operators),
        "lift": None if model.frame.lift is None else model.frame.lift.name,
        "parameters": {each.name: [each.low, each.high] for each in model.operators.parameters},
        "solver_steps": steps if isinstance(steps, int) else None,
        "training_error": error if isinstance(error, float) else None,
        "horizon": model.provenance.get("horizon"),
        "input_range": model.provenance.get("input_range"),
        "certificate": certificate.kind,
        "promise": certificate.promise,
        "scope": certificate.scope,
        "assumptions": [asdict(each) for each in certificate.assumptions],
    }


def text(model: "Model") -> str:
    known = facts(model)
    error = known["training_error"]
    ranges = (f"{name} in [{a:g}, {b:g}]" for name, (a, b) in known["parameters"].items())
    rows = {
        "size": f"{model.state_size:,} states reduced to {model.rank}; "
        f"{model.input_size} input(s), {known['output_size']} output(s), dt = {model.dt:g}",
        "dynamics": known["dynamics"],
        "lift": known["lift"],
        "parameters": ", ".join(ranges),
        "error": error and f"{error:.2g} of the largest change, at worst, on its training runs",
        "cost": known["solver_steps"] and f"{known['solver_steps']:,} solver steps",
        "certificate": f"{known['certificate']}. {known['promise']}",
        "scope": " ".join(known["scope"]),
    }
    lines = (
        textwrap.fill(value, 96, initial_indent=f"  {label:13}", subsequent_indent=15 * " ")
        for label, value in rows.items()
        if value
    )
    return "\n".join([f"Model {model.name!r}", *lines])


def _dynamics(operators: "Operators") -> str:
    names = {0: "constant", 1: "affine", 2: "quadratic", 3: "cubic"}
    parts = [names.get(operators.degree, f"polynomial of degree {operators.degree}")]
    parts += ["in continuous time"] * operators.continuous
    parts += [f"implicit with θ = {operators.theta:g}"] * bool(operators.theta)
    parts += [f"with a memory of {operators.lag} steps"] * bool(operators.lag)
    return ", ".join(parts)
