"""Options by name and with units give the job that the solver's own numbers give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.files import documents
from romcert.jobfile import JobFile


def board(**stated):
    return romcert.FunctionSolver(
        lambda x, u, gap=1: 0.9 * x + 0.1 * gap * u,
        **{
            "state_size": 2,
            "input_size": 2,
            "dt": 20,
            "input_names": ["cpu [W]", "air [K]"],
            "outputs": np.eye(2),
            "output_names": ["chip [K]", "tip [m]"],
        }
        | stated,
    )


WITH_GAP = board(parameters={"gap": (0, 1)}, units={"gap": "m"})
BOX = [[0, 10], [233.15, 333.15]]


def numbers(solver=WITH_GAP, **options):
    """As a coordinator gets them, in both of its formats."""
    tree = romcert.JobSpec(**options).to_tree()
    sent = documents.plain(tree), documents.from_npz(documents.to_npz(tree))
    found = [romcert.JobSpec.of(each).in_numbers(solver and solver.info) for each in (tree, *sent)]
    first, *others = (documents.plain(each.to_tree()) for each in found)
    assert others == [first, first]
    return first


@pytest.mark.parametrize(
    "given",
    [
        {"air": np.array(BOX[1]), "CPU": [0, 10]},
        {"cpu": "0..0.01 kW", "air": "-40 °C .. 140 degF"},
        {"cpu [mW]": (0, 1e4), "air [degC]": "-40..60"},
        {"cpu": (0, "0.01 kW"), "air": ("-40 degC", "333.15 K")},
        ["0..10", ("-40 degC", "60 degC")],
    ],
)
def test_ranges(given):
    assert numbers(input_range=given) == {"input_range": BOX}


def test_a_range_for_all_and_for_some():
    heaters = board(input_names=["a [W]", "b [kW]"], input_range=[(0, 5), (0, 7)])
    for given in "0..2 kW", ("0 W", "2 kW"):
        assert numbers(heaters, input_range=given)["input_range"] == [[0, 2000], [0, 2]]
    assert numbers(heaters, input_range={"b": "500 W"})["input_range"] == [[0, 5], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("given", "steps"),
    [("2 min", 6), ("121 s", 7), ("1 ms", 1), ("0.1h", 18), ("120", 120), ("120 steps", 120)],
)
def test_a_horizon_covers_its_time(given, steps):
    assert numbers(horizon=given) == {"horizon": steps}


def test_times_follow_the_solver_or_the_snapshots():
    assert numbers(board(dt=0.1, units={"time": "h"}), horizon="18 min")["horizon"] == 3
    assert numbers(None, dt="10 ms", horizon="1 s") == {"dt": 0.01, "horizon": 100}
    run = {"states": np.ones((3, 2)), "times": [0, 30, 60]}
    assert numbers(None, snapshots=[run], horizon="2 min")["horizon"] == 4


def test_parameters_and_tolerances():
    assert numbers(parameters={"gap": "3 mm"})["parameters"] == {"gap": 0.003}
    assert numbers(parameters={"gap": "1..3 mm"})["parameters"] == {"gap": [0.001, 0.003]}
    for given in {"tip": "2 mm", "chip": "0.9 degF"}, [0.5, "2 mm"]:
        assert_allclose(numbers(output_tolerance=given)["output_tolerance"], [0.5, 0.002])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"input_range": {"cpu": (0, 1)}}, "input_range: It has nothing for air"),
        ({"input_range": {"fan": (0, 1)}}, "no input 'fan'. There are: cpu, air"),
        ({"input_range": {"cpu": 1, "CPU": 2}}, "cpu is given twice"),
        ({"input_range": {"cpu": (0.5, "1 kW")}}, "both ends"),
        ({"input_range": {"cpu": "0..1 K"}}, "differ in kind"),
        ({"input_range": {"cpu": "0,5..1"}}, "no number"),
        ({"input_range": {"cpu": "1 kW..5 W"}}, "from 1000 down to 5"),
        ({"input_range": {"cpu": (0, 1, 2)}}, "input_range: give a range"),
        ({"input_range": {"cpu": (0, np.inf)}}, "input_range: give a range"),
        ({"input_range": ["0..1"] * 3}, "lists 3 for 2"),
        ({"horizon": "2 m"}, "horizon: 2 m does not suit time"),
        ({"horizon": "-2 min"}, "horizon: .* 1"),
        ({"horizon": "1e300 h"}, "horizon: "),
        ({"horizon": "2.5"}, "horizon: .*integer"),
        ({"horizon": ["2 min"]}, "horizon: "),
        ({"parameters": {"Gap": "1 mm"}}, "no parameter 'Gap'"),
        ({"output_tolerance": {"tip": "1 mm"}}, "nothing for chip"),
        ({"output_tolerance": ["1 K", "1 mm"], "rank": 1}, "not both"),
        ({"output_tolerance": "1 K", "outputs": [[1, 1]]}, "need `output_names`"),
    ],
)
def test_what_is_unclear_is_named(options, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        numbers(**options)


def test_python_and_a_job_file_learn_the_same_model(tmp_path):
    plain = romcert.learn(board(), horizon=6, input_range=BOX)
    ranges = {"air": "-40..60 degC", "cpu": (0, 10)}
    worded = romcert.learn(board(), horizon="2 min", input_range=ranges, answers=tmp_path / "kept")
    assert worded.provenance["spec"] == plain.provenance["spec"]
    assert_array_equal(worded.basis, plain.basis)
    (path := tmp_path / "job.toml").write_text(
        'horizon = "2 min"\n[input_range]\nair = "-40..60 degC"\ncpu = [0, 10]'
    )
    spec = JobFile.read(path).spec(tmp_path, board().info)
    assert (spec.horizon, spec.input_range.tolist()) == (6, BOX)


def test_a_time_needs_a_step_forward():
    for dt in "0 s", "-1e-300 s":
        with pytest.raises(romcert.InvalidInput, match="steps in time"):
            numbers(None, dt=dt, horizon="1e300 s")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("T [degC]\n20\n30\n", [293.15, 303.15]),
        ("a [degC],b [K]\n20,300\n30,310\n", [[293.15, 300], [303.15, 310]]),
        ("T\n20\n30\n", [20, 30]),
    ],
)
def test_a_job_file_converts_its_initial_states(tmp_path, text, expected):
    (tmp_path / "start.csv").write_text(text)
    info = board(fields=[{"name": "T", "size": 2, "unit": "K"}]).info
    for given, values in ("start.csv", expected), ("20 °C", 293.15):
        assert_allclose(JobFile(initial_state=given).spec(tmp_path, info).initial_state, values)


def test_a_misspelt_option_is_matched():
    with pytest.raises(romcert.InvalidInput, match=r"horizont: .* Did you mean `horizon`\?"):
        romcert.JobSpec(horizont=5)
