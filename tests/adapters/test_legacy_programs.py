"""A real Fortran program behind templates, and its failures that exit with code 0."""

import tomllib

import numpy as np
import pytest

import romcert
from tests.support.processes import ROOT, TOKEN, run_cli
from tests.support.programs import require

WORKER = "worker.toml"


def test_the_example_goes_through_the_service_to_a_true_bound(lab, coordinator, example, tmp_path):
    require("gfortran")
    job = (ROOT / "examples/fortran" / "job.toml").read_text()
    url = lab.worker(ROOT / "examples/fortran" / WORKER).url
    (tmp_path / "job.toml").write_text(job.replace("http://127.0.0.1:9001", url))
    done = run_cli("learn", tmp_path / "job.toml", "--url", coordinator.url, "--token", TOKEN)
    assert done.returncode == 0, done.stderr

    options = tomllib.loads(job)
    model, solver = romcert.load(tmp_path / options["output"]), example("fortran")
    inputs = options["input_range"][1] * np.sin(np.arange(options["horizon"])[:, None] / 7) ** 2
    truth = np.vstack(
        [model.initial_state, solver.rollout(model.initial_state, inputs)]
    )  # one launch
    run = model.predict(inputs)
    assert model.certificate.kind in ("probabilistic", "deterministic")  # by the launches' cost
    assert (np.linalg.norm(truth - run.states(), axis=1) <= run.error_bound).all()
    assert run.error_bound.max() <= 0.01 * np.linalg.norm(truth - truth[0], axis=1).max()


ERRORS = {
    "a STOP": ([("rod.f", "NMAX=2000", "NMAX=20")], "TOO MANY CELLS"),
    "an old output": (
        [
            ("rod.f", "'rod.out'", "'other.out'"),
            (WORKER, "[templates]", '[templates]\n"rod.out" = "rod.f"'),
        ],
        "the old file",
    ),
    "an overflowing field": ([("rod.f", "1P4D19.11", "4F5.3")], "overflowed"),
}


@pytest.mark.parametrize("failure", ERRORS)
def test_a_silent_failure_is_an_error_that_names_it(failure, example):
    edits, cause = ERRORS[failure]
    require("gfortran")
    with pytest.raises(romcert.SolverError, match=cause):
        romcert.learn(example("fortran", *edits), horizon=20, input_range=(0, 50), rank=3)


def test_a_wrapped_program_announces_its_labels_but_not_its_files(example):
    require("gfortran")
    announced = example("fortran").info.model_dump(exclude_none=True)
    assert announced["input_names"] == ("flux [W/m2]",)
    assert announced["fields"] == (
        {"name": "temperature", "size": 200, "unit": "K", "components": 1},
    )
