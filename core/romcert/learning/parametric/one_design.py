"""The job that takes a model over a range of parameters to the full certificate at one value."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from romcert.errors import InvalidInput
from romcert.model import Model
from romcert.model.certificates.parametric import ParametricCertificate
from romcert.model.parameters import one_design, variables_of


def job_at(model: Model, parameters: Mapping[str, float]) -> dict[str, Any]:
    """The options of `learn` for the model's scope, measures and tolerances, at these values."""
    certificate = getattr(model, "certificate", None)
    if not isinstance(certificate, ParametricCertificate):
        raise InvalidInput(
            "`certify` takes a model of a linear solver over a range of parameters. For any other, "
            "learn again with one value for each parameter."
        )
    known, system, norm = model.dynamics.parameters, model.system, model.frame.metric
    values = one_design(parameters)
    variables_of(known, values)  # refuses a design outside the range
    asked = model.provenance.get("spec", {})
    options = {name: asked[name] for name in ("tolerance", "seed") if name in asked}
    options |= {
        "name": model.name,
        "parameters": {each.name: values.get(each.name, each.low) for each in known},
        "horizon": certificate.horizon,
        "input_names": [each.label for each in system.inputs],
        "norm": norm.values,
        "output_tolerance": model.provenance.get("output_tolerance"),
    }
    if model.input_size:
        options["input_range"] = certificate.input_range.T
    if "initial_state" in asked:
        options["initial_state"] = model.initial_state
    if model.outputs is not None and model.outputs.weights is not None:
        options["outputs"] = np.zeros((len(system.outputs), model.state_size))
        options["outputs"][:, model.outputs.entries] = model.outputs.weights
        options["output_names"] = [each.label for each in system.outputs]
    if norm.places is not None:
        rows, columns = norm.places
        shape = (model.state_size,) * 2
        options["norm"] = {"shape": shape, "rows": rows, "columns": columns, "values": norm.values}
    return options
