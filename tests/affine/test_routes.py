"""An option is used or refused by name, and a model without a bound says what cost it one."""

import numpy as np
import pytest

import romcert
from tests.support.checks import trajectory
from tests.support.rod import INPUT, rod

STORED = [{"states": trajectory(rod(), INPUT), "inputs": INPUT}]
FAMILY = {"kind": "random", "steps": 20}


@pytest.mark.parametrize(
    "option",
    [{"centre": True}, {"ridge": 1e-12}, {"method": "designed"}],
)
def test_a_lost_certificate_names_the_option(option):
    model = romcert.learn(rod(), inputs=[INPUT], rank=3, **option)
    assert model.certificate.kind == "none"
    assert f"`{next(iter(option))}`" in model.predict(INPUT).note


def test_a_lost_certificate_names_the_finding():
    assert "not affine" in romcert.learn(rod(cubic=0.05), inputs=[INPUT], rank=3).certificate.reason


@pytest.mark.parametrize(
    ("cubic", "options", "name"),
    [
        (0, {"snapshots": STORED}, "snapshots"),
        (0, {"validation": [INPUT / 2]}, "validation"),
        (0, {"calibration": [FAMILY | {"count": 19}]}, "calibration"),
        (0, {"coverage": 0.9}, "coverage"),
        (0.05, {"growth": "contraction"}, "growth"),
        (0.05, {"affine": True}, "affine"),
        (0.05, {"inputs": [FAMILY], "horizon": 50}, "horizon"),
        (0.05, {"memory_fit": "impulses"}, "memory_fit"),
        (0.05, {"lag": 1, "memory_fit": "joint", "method": "jittered"}, "method"),
    ],
)
def test_with_a_solver_an_unused_option_is_refused(cubic, options, name):
    with pytest.raises(romcert.InvalidInput, match=f"`{name}`"):
        romcert.learn(rod(cubic=cubic), **{"inputs": [INPUT], "rank": 3} | options)


@pytest.mark.parametrize(
    "option",
    [
        {"affine": True},
        {"validation": [INPUT / 2]},
        {"input_range": (-2, 2)},
        {"inputs": [INPUT / 2]},
        {"memory_fit": "impulses", "lag": 1},
        {"derivative": "euler", "continuous": True, "dt": 0.1},
    ],
)
def test_a_fit_to_snapshots_refuses_an_unused_option(option):
    with pytest.raises(romcert.InvalidInput, match=f"`{next(iter(option))}`"):
        romcert.learn(snapshots=STORED, rank=3, **option)


def test_stated_terms_hold_for_a_linear_solver_with_memory():
    model = romcert.learn(rod(), inputs=[INPUT], rank=3, lag=1, terms=["x", "u"])
    assert () not in model.operators.monomials.terms


@pytest.mark.parametrize("name", ["lag", "ridge"])
def test_a_negative_value_gets_one_plain_sentence(name):
    with pytest.raises(romcert.InvalidInput, match=rf'^Invalid job. {name}: give a [^.]*"auto".$'):
        romcert.learn(rod(), inputs=[np.ones(9)], **{name: -1})


@pytest.mark.parametrize("aim", [{"output_tolerance": 0.03}, {"tolerance": 0.2}])
def test_a_job_that_meets_its_own_aim_pays_for_no_second_route(aim):
    job = {"horizon": 60, "input_range": (0, 1), "outputs": np.eye(1, rod().info.state_size), **aim}
    model, alone = (romcert.learn(rod(), route=each, **job) for each in ("auto", "reprojection"))
    assert model.provenance["ranks"]["bound"][model.rank - 1] > 0.01
    assert model.provenance["stages"] == alone.provenance["stages"]
