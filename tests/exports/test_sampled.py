"""Exports of a model whose inputs are samples, which it carries on to the middle of a step."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import dlsim

from romcert.export import export, refusal, to_scipy
from tests.support.fmus import INPUTS, simulate
from tests.support.models import random_model


def sampled():
    model = random_model(degree=1, lag=1, sampled=True)
    coefficients = model.operators.coefficients.copy()
    coefficients[:, 8:13], coefficients[:, 13:] = 0, -coefficients[:, 6:8] / 3
    return replace(model, dynamics=replace(model.operators, coefficients=coefficients))


@pytest.mark.usefixtures("without_zig")
def test_the_code_starts_as_predict_does(tmp_path):
    export(model := random_model(lag=2, sampled=True), path := str(tmp_path / "model.fmu"))
    expected = model.predict(INPUTS).outputs[:, 0]
    assert_allclose(simulate(path, model, INPUTS)["output_1"], expected, atol=1e-12)


def test_a_state_space_takes_the_middles_and_says_so(tmp_path):
    model, middles = sampled(), INPUTS + np.diff(INPUTS, axis=0, prepend=INPUTS[:1]) / 2
    found = dlsim(to_scipy(model, constant_input=True), np.column_stack([middles, np.ones(40)]))[1]
    assert_allclose(found, model.predict(INPUTS).outputs[:-1], atol=1e-12)
    assert "middle of each step" in export(model, tmp_path / "model.mat")
    assert "remembers states" in refusal(random_model(degree=1, lag=1, sampled=True), "mat")
