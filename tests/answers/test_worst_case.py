"""The worst case, against the solver's own responses to a pulse in every step."""

import json
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert
from romcert.files.documents import to_json
from romcert.model.peaks import Subject
from tests.support import networks
from tests.support.answers import BOX, HORIZON, KINDS, subject
from tests.support.checks import solver_of, trajectory
from tests.support.models import random_model
from tests.support.processes import ROOT


def assert_attained(case, extremes, values_of, run=None):
    """The solver comes within 1% of the span on the inputs found, and never past an extreme."""
    for index, span in enumerate(extremes.high - extremes.low):
        up, down = (
            values_of((run or case.run)(inputs[index]), index)
            for inputs in (extremes.high_inputs, extremes.low_inputs)
        )
        assert extremes.highest[index].low <= up.max() <= extremes.high[index]
        assert extremes.low[index] <= down.min() <= extremes.lowest[index].high
        assert max(extremes.high[index] - up.max(), down.min() - extremes.low[index]) < span / 100


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_and_fields_reach_their_extremes_and_no_input_passes_them(kind):
    case = subject(kind)
    (low, high), outputs = case.extremes(), case.model.worst_case()
    field = case.model.worst_case("T" if case.model.system.fields else "state")
    # The oracle adds up the rounding of all its runs.
    slack = 1e-2 if kind == "rounded" else 1e-9
    assert (outputs.low - slack <= low[-2:]).all()
    assert (outputs.high + slack >= high[-2:]).all()
    assert field.low[0] - slack <= low[:-2].min()
    assert field.high[0] + slack >= high[:-2].max()
    assert_attained(case, outputs, lambda states, index: states @ case.probes[index])
    assert_attained(case, field, lambda states, _: states)
    assert field.highest[0].entry == high[:-2].argmax()
    assert outputs.high_inputs.shape == (2, HORIZON, 2)
    assert np.isin(outputs.high_inputs, BOX).all()


@pytest.mark.parametrize("kind", ["plain", "start-up"])
@pytest.mark.parametrize("steps", [1, 2, 15])
def test_a_narrower_range_and_a_shorter_horizon(kind, steps):
    case, box = subject(kind), np.array([[0.0, 2.0], [1.0, 1.0]])
    found, (low, high) = (
        case.model.worst_case(input_range=box, horizon=steps),
        case.extremes(box, steps),
    )
    assert_allclose([found.low, found.high], [low[-2:], high[-2:]], atol=1e-4)
    assert_attained(case, found, lambda states, index: states @ case.probes[index])


@pytest.mark.parametrize("kind", ["plain", "start-up"])
def test_responses_that_are_too_large_to_keep_give_the_same(kind, monkeypatch):
    model = subject(kind).model
    names = [each.full_name for each in Subject.fields(model) + Subject.outputs(model)]
    kept = model.worst_case(names)
    monkeypatch.setattr("romcert.model.linear_form.KEPT_VALUES", 0)
    monkeypatch.setattr("romcert.model.search.FIRST_LOOK", 1)
    again = model.worst_case(names)
    assert_allclose([again.low, again.high], [kept.low, kept.high], 1e-12)
    assert_allclose(again.inputs_of(again.highest[-1:]), kept.high_inputs[-1:])


def test_a_new_start_and_steps_past_the_horizon():
    case = subject("plain", growth="contraction")
    start = case.model.initial_state + 1e-3
    found = case.model.worst_case(input_range=(0.6, 1.5), horizon=3 * HORIZON, initial_state=start)
    assert_attained(
        case, found, lambda states, i: states @ case.probes[i], lambda u: case.run(u, start)
    )


@pytest.mark.parametrize(
    ("kind", "options", "why"),
    [
        ("plain", {"input_range": (-9, 9)}, "leaves its range"),
        ("responses", {"input_range": (-9, 9)}, "leaves its range"),
        ("plain", {"input_range": (1, 9), "horizon": 1}, "from step 1"),
        ("responses", {"input_range": [(-1.1, 3), (1, 1)], "horizon": 1}, "from step 1"),
        ("responses", {"horizon": HORIZON + 1}, "longer `horizon`"),
    ],
)
def test_outside_the_scope_it_is_infinite(kind, options, why):
    found = subject(kind).model.worst_case(**options)
    assert (found.high == np.inf).all()
    assert (found.low == -np.inf).all()
    assert why in found.note
    assert json.loads(to_json(found.to_tree()))["high"] == [None, None]


def test_a_stop_that_only_a_held_input_meets_leaves_it_unbounded():
    solver = solver_of(lambda x, u: np.minimum(np.linspace(0.9, 0.98, 6) * x + u, 12), size=6)
    wave = np.sin(np.arange(80) / 2)[:, None]
    model = romcert.learn(solver, inputs=[wave], route="reprojection")
    assert trajectory(solver, np.ones((80, 1))).max() == 12
    assert model.worst_case().high[0] == np.inf
    assert "may leave the range" in model.worst_case().note
    assert np.isfinite(model.worst_case(input_range=(-0.01, 0.01)).high[0])


def test_a_limit_holds_for_every_input_or_fails_for_one():
    found = subject("plain").model.worst_case(["T", "outlet"])
    assert found.check_limit(found.high[0]).answer == "holds"
    assert found.check_limit(f"outlet > {found.low[1] + 1}").answer == "fails"
    with pytest.raises(romcert.InvalidInput, match="leave out inlet"):
        found.check_limit("inlet < 3")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon must lie in"),
        ({"input_range": [[0, 1]] * 3}, r"expected \(2, 2\)"),
        ({"input_range": (1, 0)}, "input_1 falls"),
        ({"parameters": {"k": 1}}, "no parameter 'k'"),
        ({"of": "exit"}, "no field or output 'exit'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(romcert.InvalidInput, match=message):
        subject("plain").model.worst_case(**options)


def test_other_models_are_refused():
    cubic = romcert.load(ROOT / "tests/model/version-1/cubic-model.npz")
    for model in cubic, random_model(degree=1):
        with pytest.raises(romcert.InvalidInput, match="only a linear solver earns"):
            model.worst_case(input_range=(0, 1), horizon=5)


def test_a_parametric_model_at_one_design():
    step, design = networks.network(0), {"k": 0.37, "h": 1.2}
    job = {"horizon": networks.HORIZON, "input_range": networks.BOX, "output_tolerance": 0.02}
    model = romcert.learn(networks.solver_of(step), parameters={"k": (0.3, 1), "h": 1.2}, **job)
    model, run = romcert.load(to_json(model.to_tree())), partial(networks.run_of(step), **design)
    found = model.worst_case(Subject.fields(model)[0].full_name, parameters=design)
    assert_attained(None, found, lambda states, _: states, run)
    ours = model.predict(inputs := found.high_inputs[0], parameters=design)
    assert (np.abs(run(inputs) - ours.states()) <= ours.entry_bound()).all()
    assert ours.entry_bound().max() < ours.error_bound.max()
    outputs = model.worst_case(parameters=design)
    assert_attained(None, outputs, lambda states, i: states @ networks.INFO["outputs"][i], run)
    with pytest.raises(romcert.InvalidInput, match="needs a value for 'k'"):
        model.worst_case()


def test_a_solver_with_no_input_has_its_one_run():
    rates = np.linspace(0.5, 0.9, 4)
    model = romcert.learn(solver_of(lambda x, u: rates * x + 1, size=4, inputs=0), horizon=20)
    found, hottest = model.worst_case(), (1 - 0.9**20) / 0.1
    assert hottest <= found.high[0] < hottest + 1e-9
    assert found.high_inputs.shape == (1, 20, 0)
    assert model.session().step().state() == pytest.approx(np.ones(4), rel=1e-3)
