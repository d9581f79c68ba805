"""Exports hold one polynomial, so the filters of a model become further coordinates."""

from dataclasses import replace

import numpy as np

from romcert.model import Model
from romcert.model.certificates import Uncertified
from romcert.model.dynamics.filters import Filters


def unfolded(model: Model) -> Model:
    """With the same predictions, and no bound. Any other kind of model stays as it is."""
    if not isinstance(model.dynamics, Filters):
        return model
    hidden, outputs = [(0, 0), (0, model.dynamics.order)], model.outputs
    return replace(
        model,
        frame=replace(model.frame, basis=np.pad(model.basis, hidden)),
        dynamics=model.dynamics.unfolded(),
        outputs=outputs and replace(outputs, matrix=np.pad(outputs.matrix, hidden)),
        certificate=Uncertified(reason="An export leaves out the bound over a parameter range."),
    )


def note_on_no_bound(model: Model) -> str | None:
    """For a file that holds the dynamics alone."""
    note = "This file leaves out the model's error bound. Check a run with `romcert predict`."
    return None if isinstance(model.certificate, Uncertified) else note
