"""A model's example, and what its summary and its report say in words."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import romcert
from romcert.digits import interval, upwards
from tests.support import heater
from tests.support.plate import plate


def words(model):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", model._repr_html_())).split())


@pytest.fixture(scope="module")
def statistical():
    return heater.MODELS["statistical"]()


def test_the_example_is_in_scope_where_a_full_load_is_not(statistical, tmp_path):
    full_load = np.tile([20, 300], (heater.STEPS, 1))
    assert np.isinf(statistical.predict(full_load).error_bound[-1])
    statistical.save(tmp_path / "model.npz")
    example = romcert.load(tmp_path / "model.npz").example()
    assert np.isfinite(statistical.predict(example.inputs).error_bound).all()


def test_a_file_with_no_calibration_signal_gets_the_run_that_stays_longest(statistical):
    older = replace(statistical, certificate=replace(statistical.certificate, example=None))
    full_load = older.predict(np.tile([20, 300], (heater.STEPS, 1)))
    found = older.predict(older.example().inputs)
    assert np.isfinite(found.error_bound).sum() > np.isfinite(full_load.error_bound).sum()


def test_the_solvers_own_signal_is_the_example_only_if_it_is_in_scope():
    own = np.linspace(0, 1, 10)[:, None]
    inside, outside = (
        romcert.learn(plate(own_inputs=own), horizon=10, input_range=(0, top), rank=3)
        for top in (1, 0.1)
    )
    assert np.array_equal(inside.example().inputs, own)
    assert outside.example().inputs.max() == 0.1
    assert "The field on its mesh The solver's own signal." in words(inside)
    assert "T [K], q [W/m2], clock" in words(inside)
    assert "It mixes the units of the fields" in words(inside)


def test_the_report_says_what_is_bounded_and_how_accurate_it_is():
    options = {"horizon": 40, "input_range": heater.RANGES, "tolerance": 0.02}
    model = romcert.learn(heater.bar(version="7.1"), **options)
    text = words(model)
    assert "Each output The absolute difference from the solver's, at each step, in K." in text
    assert "The Euclidean norm of the differences of all 10 entries, in K." in text
    assert "Inputs: cpu in [0, 20] W, ambient in [290, 300] K." in text
    assert "bar, version 7.1" in text
    assert "2% of the largest change" in text
    assert "input_range = [[0.0, 20.0], [290.0, 300.0]]" in text
    highest, doubt, largest = map(
        float, re.search(r"junction (\S+) ± (\S+) K (\S+) K", text).groups()
    )
    inputs = np.tile([20, 300], (40, 1))
    truth = heater.truth(inputs)[:, 0]
    assert abs(truth.max() - highest) <= doubt
    assert 0 < np.abs(truth - model.predict(inputs).outputs[:, 0]).max() <= largest


def test_a_report_without_a_bound_or_a_solver_says_so():
    model = heater.MODELS["unbounded"]()
    assert "stored <code>snapshots</code>" in model._repr_html_()
    assert "Solver None was asked." in words(model)
    assert "What is bounded" not in words(model)


@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2).map(sorted))
def test_a_stated_range_is_inside_the_true_one(ends):
    low, high = map(float, interval(*ends).strip("[]").split(","))
    assert ends[0] <= low <= high <= ends[1]


def test_an_end_that_someone_typed_is_stated_as_it_is():
    assert interval(273.15, 333.15) == "[273.15, 333.15]"


@given(st.floats(1e-30, 1e30))
def test_a_stated_bound_is_no_smaller_than_the_true_one(bound):
    assert bound <= float(upwards(bound)) <= 1.11 * bound
