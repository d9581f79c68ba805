"""How an FMU answers an importer: steps of any size, saved states, faults and the log."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu
from numpy.testing import assert_allclose

from romcert.export import export
from romcert.model.parameters import Parameter
from tests.support.fmus import INPUTS, instance, labelled, simulate
from tests.support.models import random_model
from tests.support.programs import require

OUTPUTS = "output_1", "output_2"
PARAMETER = 'share %s%n #1 "é"??/'
MODEL = random_model(lag=2, parameters=(Parameter(PARAMETER, 1, 3),))
MODEL = replace(
    MODEL,
    system=replace(MODEL.system, dt=0.1),  # which no float is
    provenance={"input_range": [[-1, -1], [1, 1]]},
)


def predicted(inputs):
    return MODEL.predict(inputs, parameters={PARAMETER: 2}).outputs


@pytest.fixture(scope="module", params=[2, 3])
def paths(request, tmp_path_factory):
    """The FMU of MODEL, and that of another model of the same size."""
    require("cc")
    folder = tmp_path_factory.mktemp("fmus")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "ziglang", None)
        export(MODEL, folder / "a.fmu", fmi=request.param)
        export(labelled(MODEL, ["p", "q"], []), folder / "b.fmu", fmi=request.param)
    return str(folder / "a.fmu"), str(folder / "b.fmu")


@pytest.fixture
def running(paths):
    with instance(paths[0]) as found:
        yield found


@pytest.mark.parametrize("every", [0.25, 0.37, 1.5, 4])
def test_fmpy_matches_predict_at_any_communication_step(paths, every):
    assert validate_fmu(paths[0]) == []
    inputs = np.repeat(INPUTS[:10], 4, axis=0)
    result = simulate(paths[0], MODEL, inputs, every)
    done = np.floor(result["time"] / MODEL.dt + 1e-9).astype(int)
    assert len(result) >= 40 / every
    assert done[-1] == 40
    assert_allclose(result["output_1"], predicted(inputs)[done, 0], rtol=0, atol=1e-12)


@pytest.mark.parametrize(("seed", "start"), [(0, 0), (1, -3.21), (2, 1e6)])
def test_a_step_of_the_model_takes_the_mean_of_its_inputs(running, seed, start):
    rng = np.random.default_rng(seed)
    ticks = rng.choice([0, 1, 2, 3, 5, 7, 11, 30], 80)  # sevenths of a step
    inputs, found, time = rng.uniform(-1, 1, (80, 2)), [], start
    running.start(start)
    for size, (first, second) in zip(ticks * MODEL.dt / 7, inputs, strict=True):
        running.set(input_1=first, input_2=second)
        running.fmu.doStep(time, size)
        found.append(running.get(*OUTPUTS))
        time += size
    fine = np.repeat(inputs, ticks, axis=0)
    means = fine[: len(fine) // 7 * 7].reshape(-1, 7, 2).mean(axis=1)
    assert_allclose(found, predicted(means)[ticks.cumsum() // 7], rtol=0, atol=1e-8)
    assert running.get("time") == [time]


def go_on(running, time):
    running.fmu.doStep(time, 0.01)  # with the inputs of the saved state
    running.set(input_1=-0.5)
    running.fmu.doStep(time + 0.01, 0.4)
    return running.get(*OUTPUTS)


def test_a_state_from_within_a_step_is_restored_here_and_elsewhere(paths, running):
    running.set(**{PARAMETER: 1.2, "input_1": 0.9})
    running.start()
    running.fmu.doStep(0, 0.35)
    running.set(input_2=0.4)
    state, before = running.state("get"), running.get(*OUTPUTS)
    after = go_on(running, 0.35)
    running.state("set", state)
    assert (running.get(*OUTPUTS), go_on(running, 0.35)) == (before, after)
    assert before != after

    saved = running.state("serialize", state)
    running.state("free", state)
    running.fmu.reset()
    assert running.get(PARAMETER, "input_1", "time") == [2, 0, 0]
    running.state("set", running.state("deserialize", saved))
    assert go_on(running, 0.35) == after

    for damaged in (saved[:-1], b"\xff" + saved[1:]):
        with pytest.raises(FMICallException):
            running.state("deserialize", damaged)
    with instance(paths[1]) as other, pytest.raises(FMICallException):
        other.state("deserialize", saved)


def test_a_wrong_call_is_refused_with_its_reason_and_changes_nothing(running):
    def refused(call, *given, **named):
        with pytest.raises(FMICallException):
            call(*given, **named)
        category, message = running.log.pop()
        assert category == "logStatusError"
        return message

    assert "not initialised" in refused(running.fmu.doStep, 0, 1)
    running.set(**{PARAMETER: 4})
    assert PARAMETER.replace("#", "##") + " in [1, 3]" in refused(running.start)
    running.set(**{PARAMETER: 2})
    running.start()
    assert "finite" in refused(running.set, input_1=0.5, input_2=np.nan)
    assert "Only inputs" in refused(running.set, output_1=1)
    assert "Only inputs" in refused(running.set, **{PARAMETER: 1})
    assert "no variables" in refused(running.fmu.getBoolean, [0])
    assert "category" in refused(running.fmu.setDebugLogging, True, ["logGossip"])
    for size in (-0.1, np.nan, np.inf):
        assert "communication step" in refused(running.fmu.doStep, 0, size)
    running.fmu.doStep(0, 0.3)
    assert "where the last one ended" in refused(running.fmu.doStep, 0, 0.3)
    assert_allclose(running.get(*OUTPUTS), predicted(np.zeros((3, 2)))[-1], rtol=0, atol=1e-12)
    running.set(input_1=1e200)
    assert "diverged" in refused(running.fmu.doStep, 0.3, 1)


@pytest.mark.parametrize("wanted", [True, False])
def test_an_input_out_of_range_gives_one_warning(running, wanted):
    running.fmu.setDebugLogging(wanted, ["logStatusWarning"])
    running.start()
    running.set(input_2=1.5)
    running.fmu.doStep(0, 0.1)
    running.fmu.doStep(0.1, 0.1)
    warning = "The input is outside the range that was learned: input_2 in [-1, 1]."
    assert running.log == [("logStatusWarning", warning)] * wanted


def test_without_logging_only_the_older_standard_explains_an_error(paths):
    with instance(paths[0], logging=False) as running:
        with pytest.raises(FMICallException):
            running.fmu.doStep(0, 1)
        assert len(running.log) == running.older
