"""What a model says about the errors that were measured on it."""

from dataclasses import replace

import pytest

from tests.support.models import random_model


@pytest.mark.parametrize(
    ("record", "error", "misfit"),
    [
        ({}, None, None),
        ({"validation_error": 0.1}, None, "10% "),
        ({"training_error": 0.1, "validation_error": None, "unseen_runs": None}, None, "10% "),
        ({"training_error": 0.1, "validation_error": 0.2, "unseen_runs": 3}, "20% ", None),
        ({"training_error": 0.3, "validation_error": 0.2, "unseen_runs": 3}, "20% ", "30% "),
    ],
)
def test_a_training_error_goes_by_its_own_name(record, error, misfit):
    known = replace(random_model(), provenance=record).summary()
    assert [known[key] and known[key][:4] for key in ("error", "misfit")] == [error, misfit]
    assert ("Others may err more" in str(known["misfit"])) == bool(misfit and not error)
