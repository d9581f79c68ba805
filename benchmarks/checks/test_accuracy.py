import romcert
from benchmarks import accuracy
from romcert_solvers import examples


def test_the_stage_wise_fit_gains_tenfold_on_half_observed_burgers():
    assert accuracy.impulse_gain() >= 10


def test_the_default_reaches_the_projection_error_on_half_observed_burgers():
    error, projection, _ = accuracy.half_observed(seed=0)
    assert error <= 1.2 * projection


def test_memory_moves_the_shock_to_its_place():
    markov = accuracy.shock_error()
    assert accuracy.shock_error(lag=8, memory_fit="snapshots") <= markov / 2
    assert accuracy.shock_error(lag="auto") <= markov / 3


def test_interpolated_hidden_entries_make_a_better_restart():
    problem = examples.half_observed_burgers(32, 1.0)
    inputs = problem.test_input[:1500]
    options = {
        "inputs": [inputs],
        "rank": 6,
        "observed": problem.observed,
        "lag": 0,
        "memory_fit": "impulses",
    }
    plain, filled = (
        accuracy.errors(problem, romcert.learn(problem.solver, fill=fill, **options), [inputs])[0]
        for fill in ("initial", "interpolate")
    )
    assert filled < plain / 2


def test_the_lifted_cubic_reaction_reaches_the_projection_error():
    error, projection = accuracy.lifted_reaction()
    assert error <= 1.1 * projection


def test_euler_in_specific_volume_variables():
    assert accuracy.euler(seed=0)[0] <= 8e-3
