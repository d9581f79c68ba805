"""A model's main facts, for lists, terminals and reports."""

import textwrap
from dataclasses import asdict

from romcert.files.documents import Tree
from romcert.model.certificates import Certificate
from romcert.model.surrogate import Surrogate


def facts(model: Surrogate, certificate: Certificate, provenance: Tree) -> Tree:
    steps, error = provenance.get("steps"), provenance.get("validation_error")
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
        "training_error": error if isinstance(error, float) else None,
        "error": _error(error, provenance.get("unseen_runs")),
        "horizon": provenance.get("horizon"),
        "input_range": provenance.get("input_range"),
        "certificate": certificate.kind,
        "promise": certificate.promise,
        "scope": certificate.scope,
        "assumptions": [asdict(each) for each in certificate.assumptions],
    }


def cost_text(simulations: float, seconds: object) -> str:
    return f"{simulations:.3g} simulations{_time_text(seconds)}"


def _error(share: object, unseen: object) -> str | None:
    if not (isinstance(share, float) and share):
        return None
    runs = "its training runs. Other runs may err more"
    if isinstance(unseen, int) and unseen:
        runs = f"{unseen} run(s) that it was not fitted to"
    return f"{share:.2g} of the largest change, at worst, on {runs}"


def _time_text(seconds: object) -> str:
    return f", {seconds:,.3g} s in the solver" if isinstance(seconds, float) else ""


def _cost(model: Surrogate, steps: object, horizon: object, seconds: object) -> str | None:
    if not (isinstance(steps, int) and isinstance(horizon, int) and steps > 0 and horizon > 0):
        return None
    if model.system.steady:
        return f"{steps:,} solves{_time_text(seconds)}"
    return f"{steps:,} solver steps: {cost_text(steps / horizon, seconds)}"


def text(known: Tree) -> str:
    step = "; dt = {dt:g}" * bool(known["dt"])
    ranges = (f"{name} in [{a:g}, {b:g}]" for name, (a, b) in known["parameters"].items())
    rows = {
        "FALLS SHORT": known["shortfall"],
        "size": ("{state_size:,} states reduced to {rank}" + step).format_map(known),
        "inputs": ", ".join(known["labels"]["inputs"][:20]),
        "outputs": ", ".join(known["labels"]["outputs"][:20]),
        "dynamics": known["dynamics"],
        "lift": known["lift"],
        "parameters": ", ".join(ranges),
        "error": known["error"],
        "cost": known["cost"],
        "certificate": f"{known['certificate']}. {known['promise']}",
        "scope": " ".join(known["scope"]),
    }
    lines = (
        textwrap.fill(value, 96, initial_indent=f"  {label:13}", subsequent_indent=15 * " ")
        for label, value in rows.items()
        if value
    )
    return "\n".join([f"Model {known['name']!r}", *lines])
