"""What can be asked of a model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from romcert.errors import RomcertError
from romcert.export import paraview
from romcert.files.documents import Tree
from romcert.model import Model
from romcert.model.peaks import Subject
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Result
from romcert_server.calculators.states import refuse_other_starts


def outline(path: Path) -> Result:
    model = loaded(path)

    def part(subject: Subject) -> Tree:
        return {"key": subject.full_name, **vars(subject.quantity)}

    places = [each.on for each in model.system.fields] or [None]
    fields = [
        part(each) | {"first": each.entries.start, "size": len(each.entries), "on": on}
        for each, on in zip(Subject.fields(model), places, strict=True)
    ]
    outputs = [*map(part, Subject.outputs(model))]
    found: Tree = {"fields": fields, "outputs": outputs, "own_inputs": model.system.own_inputs}
    found |= {"example": model.example().to_tree(), "state_unit": model.summary()["state_unit"]}
    return Result.of_tree(found | {"refusals": _refusals(model)})


def _refusals(model: Model) -> dict[str, str | None]:
    """Found by asking the least that can be asked."""
    middle = {each.name: each.value(0.0) for each in model.dynamics.parameters}
    trials: dict[str, Callable[[], object]] = {
        "worst-case": partial(model.worst_case, horizon=1, parameters=middle),
        "steady-state": partial(model.steady_state, np.zeros(model.input_size), parameters=middle),
        "frequency-response": lambda: model.frequency_response(
            0.25 / (model.dt or 1), entries=[0], parameters=middle
        ),
        "predict/vtk": partial(paraview.mesh_of, model.system),
        "state": partial(refuse_other_starts, model),
    }
    found = dict.fromkeys(trials)
    for route, trial in trials.items():
        try:
            trial()
        except RomcertError as error:
            found[route] = str(error)
    drawn = model.system.mesh is not None and model.system.placed()
    return found | {"predict/png": None if drawn else "This model has no mesh to draw a field on."}
