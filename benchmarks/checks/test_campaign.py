from dataclasses import replace

import numpy as np
import pytest

from benchmarks import hidden_runs
from benchmarks.campaign import ROUTES, trials
from benchmarks.campaign import verdicts as verdicts_of
from benchmarks.hidden import judge
from benchmarks.limits import violated
from romcert.model.certificates.growth import GrowthBound


@pytest.fixture(scope="module")
def runs():
    return [trial for seed in range(60) for trial in trials(seed)]


def violations(runs, **changes):
    """With parts of each certificate's richer model replaced by functions of it."""

    def altered(model):
        rich = model.certificate.rich
        rich = replace(rich, **{name: change(rich) for name, change in changes.items()})
        return replace(model, certificate=replace(model.certificate, rich=rich))

    return sum(run.verdict(altered(run.model))[0] for run in runs)


def test_no_bound_is_below_its_error(runs):
    assert violations(runs) == 0
    assert np.mean([run.verdict()[1] for run in runs]) > 0.9


@pytest.mark.parametrize("route", ROUTES)
def test_no_entry_passes_its_bound_and_no_run_its_worst_case(route):
    found = [*filter(None, (verdicts_of(seed, route) for seed in range(100, 106)))]
    assert len(found) >= 4
    assert sum(passed + sum(wrong for wrong, _ in runs) for runs, (passed, _) in found) == 0
    assert np.median([share for _, (_, share) in found]) < 0.01


def test_the_campaign_fails_without_the_noise_term(runs):
    assert violations(runs, noise=lambda rich: 0 * rich.noise, relative_noise=lambda _: 0.0) > 0


def test_the_campaign_fails_without_the_growth_bound(runs):
    assert (
        violations(
            runs, growth=lambda rich: GrowthBound(np.ones(1), np.ones(1), rich.growth.horizon)
        )
        > 0
    )


def test_sixty_hidden_limits_give_no_false_bound():
    found = [violated(seed) for seed in range(60)]
    assert True not in found
    assert found.count(False) >= 45


SEEDS = {
    "each feature": range(72),
    "a tight iteration": [0, 2209, 202405],
    "a narrow band near the start": [0, 102457, 103285, 103895, 400843, 401671],
    "a stop that one pattern of inputs reaches": [0, 102553],
    "a faint band that step responses miss": [0, 103000],
    "melting that looks faint while its entry hardly moves": [0, 1501831],
    "a stop between the tested states and their answers": [0, 1700305],
}


@pytest.mark.parametrize("seeds", SEEDS.values(), ids=SEEDS)
def test_hidden_features_give_no_false_bound_and_controls_keep_theirs(seeds):
    verdicts = [judge(seed) for seed in seeds]
    assert [str(each) for each in verdicts if each.failed] == []
    assert any(each.certified for each in verdicts)


def test_the_same_features_give_no_false_bound_by_step_responses():
    verdicts = [
        hidden_runs.judge(seed) for seed in [*range(48), 20146, 60172, 60297, 60481, 61075, 61541]
    ]
    assert [str(each) for each in verdicts if each.failed] == []
    assert any(each.certified for each in verdicts)


def test_few_limits_escape_the_runs_of_a_slow_solver():
    cost, entry, contact = np.mean([hidden_runs.escapes(seed) for seed in range(500, 516)], axis=0)
    assert cost < 9
    assert entry < 0.005
    assert contact < 0.03


@pytest.mark.filterwarnings("ignore:The model falls short")
@pytest.mark.parametrize("seed", [50124, 50149])
def test_carried_rounding_is_charged_to_entries_whose_tests_do_not_show_it(seed):
    """These solvers start at zero, where tiny inputs lose no digits."""
    assert {each.verdict() for each in trials(seed, "responses")} == {(0, 1)}
