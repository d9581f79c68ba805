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
        "training_error": error if isinstance(error, float) else None,
        "horizon": provenance.get("horizon"),
        "input_range": provenance.get("input_range"),
        "certificate": certificate.kind,
        "promise": certificate.promise,
        "scope": certificate.scope,
        "assumptions": [asdict(each) for each in certificate.assumptions],
    }


def text(known: Tree) -> str:
    error = known["training_error"]
    ranges = (f"{name} in [{a:g}, {b:g}]" for name, (a, b) in known["parameters"].items())
    rows = {
        "size": "{state_size:,} states reduced to {rank}; dt = {dt:g}".format_map(known),
        "inputs": ", ".join(known["labels"]["inputs"][:20]),
        "outputs": ", ".join(known["labels"]["outputs"][:20]),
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
    return "\n".join([f"Model {known['name']!r}", *lines])
