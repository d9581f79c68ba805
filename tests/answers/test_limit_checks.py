"""Limits, as engineers write them."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import romcert
from romcert.system import Quantity
from tests.support.answers import signals, subject
from tests.support.models import random_model

INPUTS = signals(0)[0]


@pytest.fixture(scope="module")
def run():
    return subject("plain").model.predict(INPUTS)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("of", [None, "outlet"])
def test_no_answer_contradicts_the_solver(run, of, lower):
    case, sign = subject("plain"), -1 if lower else 1
    truth = case.run(INPUTS) if of is None else case.run(INPUTS) @ case.probes[1]
    peak, answers = run.peak(of, lowest=lower), set()
    for limit in peak.value + peak.bound * np.linspace(-1.5, 1.5, 13):
        check = run.check_limit(limit, of, lower=lower)
        assert check.answer != ("fails" if (sign * truth <= sign * limit).all() else "holds")
        assert bool(check) == (check.answer == "holds") == (check.margin >= 0)
        answers.add(check.to_tree()["answer"])
    assert answers == {"holds", "fails", "undecided"}


@pytest.mark.parametrize(
    ("text", "name", "value", "lower"),
    [
        ("125 °C", "T", 398.15, False),
        ("125degC", "T", 398.15, False),
        (" 3.5e2 ", "T", 350, False),
        ("T ≤ 257 [°F]", "T", 398.15, False),
        ("> −40 °C", "T", 233.15, True),
        ("Outlet>=0.3 kK", "outlet", 300, True),
    ],
)
def test_texts(run, text, name, value, lower):
    check = run.check_limit(text)
    assert (check.peak.quantity.name, check.limit, check.peak.lowest) == (name, value, lower)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("125 W", r"does not suit T \[K\]"),
        ("125 bananas", "unknown"),
        *((text, "is no number") for text in ("125,5 K", "1 000", "1.2.3", "", "T=5", "1e999")),
        ("0 < T < 5", "no field or output '0 < T'"),
        (np.nan, "NaN"),
    ],
)
def test_what_is_unclear_is_refused(run, limit, message):
    with pytest.raises(romcert.InvalidInput, match=message):
        run.check_limit(limit)


def test_a_unit_is_never_ignored_and_no_bound_decides_nothing():
    run = random_model().predict(np.ones((5, 2)))
    with pytest.raises(romcert.InvalidInput, match="does not know the unit"):
        run.check_limit("125 °C")
    assert {run.check_limit(limit).answer for limit in (-1e9, 1e9)} == {"undecided"}


@given(st.floats(-1e9, 1e9), st.floats(1e-12, 1e6))
def test_a_printed_peak_holds_the_true_one(value, bound):
    peak = romcert.Peak(Quantity("T"), False, value, value - bound, value + bound, 0, None, "")
    shown, doubt = map(float, re.search(r": (\S+) ± (\S+)", str(peak)).groups())
    assert abs(shown - value) + peak.bound <= doubt * (1 + 1e-9)
