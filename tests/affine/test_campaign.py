from dataclasses import replace

import numpy as np
import pytest

from benchmarks.campaign import trials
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


def test_the_campaign_fails_without_the_noise_term(runs):
    assert violations(runs, noise=lambda rich: 0 * rich.noise, relative_noise=lambda _: 0.0) > 0


def test_the_campaign_fails_without_the_growth_bound(runs):
    assert (
        violations(
            runs, growth=lambda rich: GrowthBound(np.ones(1), np.ones(1), rich.growth.horizon)
        )
        > 0
    )


def test_no_input_in_scope_reaches_a_hidden_limit():
    found = [violated(seed) for seed in range(60)]
    assert True not in found
    assert found.count(False) >= 45
