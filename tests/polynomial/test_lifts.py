import json
import subprocess
import sys

import numpy as np
import opinf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from romcert import InvalidInput, LimitExceeded, lifts
from romcert.lifts.expressions import FUNCTIONS

GAS = {
    "fields": {"rho": 4, "m": 4, "E": 4},
    "constants": {"gamma": 1.4},
    "lift": {"u": "m / rho", "p": "(gamma - 1) * (E - m^2 / (2 * rho))", "zeta": "1 / rho"},
    "unlift": {"E": "p / (gamma - 1) + u**2 / zeta / 2", "rho": "1 / zeta", "m": "u / zeta"},
}


@pytest.fixture
def gas():
    """States and time derivatives of air, in SI units."""
    rng = np.random.default_rng(0)
    typical = np.repeat([22, 2200, 3.6e5], 4)
    return typical * rng.uniform(0.9, 1.1, (7, 12)), typical * rng.normal(size=(7, 12))


def with_extra(formula):
    return lifts.Formulas({"q": 3}, {"q": "q", "w": formula}, {"q": "q"})


@pytest.mark.parametrize("order", [1, 2, 5])
def test_polynomial_lifts_agree_with_opinf(order):
    states, ddts = np.random.default_rng(0).normal(size=(2, 6, 4))
    ours, theirs = lifts.Polynomial(order), opinf.lift.PolynomialLifter(range(1, order + 1))
    assert_allclose(ours.lift(states), theirs.lift(states.T).T)
    assert_allclose(ours.lift_ddts(states, ddts), theirs.lift_ddts(states.T, ddts.T).T)
    assert_array_equal(ours.unlift(ours.lift(states)), states)


def test_formulas_reproduce_the_euler_lift(gas):
    written, built_in = lifts.as_lift(GAS), lifts.Euler()
    assert_allclose(written.lift(gas[0]), built_in.lift(gas[0]), rtol=1e-13)
    assert_allclose(written.lift_ddts(*gas), built_in.lift_ddts(*gas), rtol=1e-11)
    assert written.variables(12) == {"u": 4, "p": 4, "zeta": 4}


@pytest.mark.parametrize(
    "description",
    ["quadratic", {"kind": "polynomial", "order": 4}, {"kind": "euler", "gamma": 5 / 3}, GAS],
)
def test_lifts_verify_and_survive_json_with_sorted_keys(description, gas):
    lift = lifts.as_lift(description)
    again = lifts.from_tree(json.loads(json.dumps(lift.to_tree(), sort_keys=True)))
    assert_array_equal(again.lift(gas[0]), lift.lift(gas[0]))
    assert again.verify(*gas).round_trip < 1e-12
    assert again.lift(gas[0][0]).shape == (lift.lifted_size(12),)
    assert again.unlift(again.lift(gas[0][None])).shape == (1, 7, 12)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_function_has_the_derivative_of_its_values(function):
    states, h = np.array([[0.3, 0.7, 1.2]]), 1e-6
    lift = with_extra(f"{function}(q) ^ (1 + q)")
    expected = (lift.lift(states + h) - lift.lift(states - h)) / (2 * h)
    assert_allclose(lift.lift_ddts(states, np.ones((1, 3))), expected, rtol=1e-7)


def test_powers_bind_as_in_mathematics():
    q = np.array([1.0, -2.0, 3.0])
    assert_allclose(with_extra(" -q^2 * 3\n + 2^3^2 - pi").lift(q)[3:], -3 * q**2 + 512 - np.pi)


def test_a_field_of_one_entry_combines_with_any():
    lift = lifts.Formulas({"T": 3, "k": 1}, {"flux": "k*T", "k": "k"}, {"T": "flux/k", "k": "k"})
    assert_array_equal(lift.lift(np.array([1.0, 2, 3, 10])), [10, 20, 30, 10])
    lift.verify([[1.0, 2, 3, 10]])


@pytest.mark.parametrize(
    "formula",
    [
        "print(q)",
        "q.real",
        "q[0]",
        "(lambda: q)()",
        "[q for q in q]",
        "q if q else q",
        "'text'",
        "q // 2",
        "q < 1",
        "1j * q",
        "True * q",
        "exp(q, q)",
        "exp(*q)",
        "exp(x=q)",
        "0,5 * q",
        "2q",
        "q # + 1",
        "r",
        "1e999 * q",
        "9" * 400 + " * q",
        "",
        "q\0",
        "3",
    ],
    ids=lambda formula: repr(formula[:20]),
)
def test_anything_but_arithmetic_is_refused(formula):
    with pytest.raises(InvalidInput, match="formula"):
        with_extra(formula)


def test_size_and_depth_are_limited():
    with pytest.raises(LimitExceeded, match="length"):
        with_extra("q+" * 10**6 + "q")
    with pytest.raises(LimitExceeded, match="depth"):
        with_extra("-" * 500 + "q")
    with pytest.raises(InvalidInput, match="cannot be read"):
        with_extra("(" * 900 + "q" + ")" * 900)
    assert np.isinf(with_extra("q * 9^9^9^9").lift(np.ones(3))[3:]).all()


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"q+-*/^(),.20e ", "exp(", "log(", "é"]), max_size=8))
def test_any_text_is_refused_or_evaluates(pieces):
    try:
        lift = with_extra("".join(pieces))
    except InvalidInput:
        return
    states = np.array([[0.0, -1.0, 2.0]])
    assert lift.lift(states).shape == lift.lift_ddts(states, states).shape == (1, 6)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ([], "table"),
        ({"kind": "cubic"}, "no lift 'cubic'"),
        ({"kind": ["euler"]}, "no lift"),
        ({"kind": "polynomial"}, "needs `order`"),
        ({"kind": "polynomial", "order": 10**9}, "from 1 to"),
        ({"kind": "quadratic", "order": 3}, "no option 'order'"),
        ({"kind": "euler", "gamma": 1}, "gamma"),
        ({**GAS, "fields": {"rho": 4, "m": 5, "E": 4}}, "mixes different sizes"),
        ({**GAS, "fields": {"rho": 0, "m": 0, "E": 0}}, "positive size"),
        ({**GAS, "fields": 3}, "`fields` must map"),
        ({**GAS, "lift": {"a b": "rho"}}, "cannot be used in a formula"),
        ({**GAS, "unlift": {"rho": "1 / zeta"}}, "one formula for each field"),
        ({**GAS, "constants": {"gamma": 1.4, "rho": 1}}, "both a constant and a variable"),
        ({**GAS, "constants": {"gamma": float("nan")}}, "finite"),
    ],
)
def test_a_wrong_description_is_refused_by_name(tree, message):
    with pytest.raises(InvalidInput, match=message):
        lifts.from_tree(tree)


class Logarithm(opinf.lift.LifterTemplate):
    """Without lift_ddts, and careless with its arguments."""

    @staticmethod
    def lift(states):
        return np.log(states, out=states)

    @staticmethod
    def unlift(lifted):
        return np.exp(lifted)


def test_objects_are_column_major_and_need_no_derivative(gas):
    states, ddts = gas
    lift = lifts.as_lift(Logarithm())
    assert_allclose(lift.lift_ddts(states, ddts), ddts / states, rtol=1e-7)
    squared = lifts.as_lift(opinf.lift.QuadraticLifter())
    assert_array_equal(squared.lift(states), np.hstack([states, states**2]))
    assert_array_equal(squared.lift_ddts(states, ddts), np.hstack([ddts, 2 * states * ddts]))
    with pytest.raises(InvalidInput, match="Write it as formulas"):
        lift.to_tree()


def test_a_row_major_object_is_told_so():
    class Rows(Logarithm):
        @staticmethod
        def lift(states):
            return np.hstack([states, states**2])

    with pytest.raises(InvalidInput, match="one state per column"):
        lifts.as_lift(Rows()).verify(np.ones((5, 3)))


def test_verify_finds_a_small_mistake_in_the_smallest_field(gas):
    wrong = {**GAS, "unlift": {**GAS["unlift"], "rho": "1.00001 / zeta"}}
    with pytest.raises(InvalidInput, match="round trip"):
        lifts.as_lift(wrong).verify(gas[0])


def test_verify_finds_a_wrong_derivative(gas):
    class Careless(opinf.lift.QuadraticLifter):
        @staticmethod
        def lift_ddts(states, ddts):
            return np.concatenate([ddts, 2.01 * states * ddts])

    with pytest.raises(InvalidInput, match="not the derivative"):
        lifts.as_lift(Careless()).verify(gas[0])


def test_verify_names_the_variable_that_leaves_its_domain():
    with pytest.raises(InvalidInput, match="variable 'w' is NaN"):
        with_extra("log(q)").verify([[1.0, 0.0, 2.0]])
    with_extra("sqrt(q)").verify([[1.0, 0.0, 2.0], [0.0, 0.0, 0.0]])


def test_lifts_load_neither_scipy_nor_pydantic():
    code = "import sys, romcert.lifts; sys.exit(bool({'scipy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
