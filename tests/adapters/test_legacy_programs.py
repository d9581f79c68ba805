"""Real Fortran, CalculiX and OpenFOAM runs, and their failures that exit with code 0."""

import shutil
import tomllib

import numpy as np
import pytest

import romcert
from tests.support.processes import ROOT, TOKEN, run_cli
from tests.support.programs import require

PROGRAMS = {"fortran": "gfortran", "calculix": "ccx", "openfoam": "laplacianFoam"}
DECK, WORKER = "plate.inp.template", "worker.toml"


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_example_goes_through_the_service_to_a_true_bound(
    name, lab, coordinator, example, tmp_path
):
    require(PROGRAMS[name])
    job = (ROOT / "examples" / name / "job.toml").read_text()
    url = lab.worker(ROOT / "examples" / name / WORKER).url
    (tmp_path / "job.toml").write_text(job.replace("http://127.0.0.1:9001", url))
    done = run_cli("learn", tmp_path / "job.toml", "--url", coordinator.url, "--token", TOKEN)
    assert done.returncode == 0, done.stderr

    options = tomllib.loads(job)
    model, solver = romcert.load(tmp_path / options["output"]), example(name)
    inputs = options["input_range"][1] * np.sin(np.arange(options["horizon"])[:, None] / 7) ** 2
    truth = np.vstack(
        [model.initial_state, solver.rollout(model.initial_state, inputs)]
    )  # one launch
    run = model.predict(inputs)
    assert model.certificate.kind in ("probabilistic", "deterministic")  # by the launches' cost
    assert (np.linalg.norm(truth - run.states(), axis=1) <= run.error_bound).all()
    assert run.error_bound.max() <= 0.01 * np.linalg.norm(truth - truth[0], axis=1).max()


ERRORS = {
    "a field cut at 20 characters": (
        "calculix",
        [(WORKER, "%.12e", "%.15e")],
        "longer than the 20",
    ),
    "a missing include": (
        "calculix",
        [(DECK, "*MATERIAL,", "*INCLUDE, INPUT=gone.inp\n*MATERIAL,")],
        r"\*ERROR",
    ),
    "a misspelt keyword": (
        "calculix",
        [(DECK, "*FILM\nEALL, F2, 20., 200.", "*FLIM")],
        r"\*WARNING",
    ),
    "the increment limit": (
        "calculix",
        [(DECK, "*STEP", "*STEP, INC=1"), (DECK, "<< dt >>, << dt >>", "<< dt / 4 >>, << dt >>")],
        "code 201",
    ),
    "an earlier time": ("calculix", [(DECK, "<< dt >>, << dt >>", "1., 1.")], "time 1, not 4"),
    "an unconverged solve": (
        "openfoam",
        [("system/fvSolution", "maxIter 200", "maxIter 1")],
        "Final residual",
    ),
    "a wrong write interval": (
        "openfoam",
        [("controlDict.template", "writeInterval   1", "writeInterval 5")],
        "not written",
    ),
    "a STOP": ("fortran", [("rod.f", "NMAX=2000", "NMAX=20")], "TOO MANY CELLS"),
    "an old output": (
        "fortran",
        [
            ("rod.f", "'rod.out'", "'other.out'"),
            (WORKER, "[templates]", '[templates]\n"rod.out" = "rod.f"'),
        ],
        "the old file",
    ),
    "an overflowing field": ("fortran", [("rod.f", "1P4D19.11", "4F5.3")], "overflowed"),
}


@pytest.mark.parametrize("failure", ERRORS)
def test_a_silent_failure_is_an_error_that_names_it(failure, example):
    name, edits, cause = ERRORS[failure]
    require(PROGRAMS[name])
    with pytest.raises(romcert.SolverError, match=cause):
        romcert.learn(example(name, *edits), horizon=20, input_range=(0, 50), rank=3)


def test_calculix_never_gets_a_temperature_that_it_would_wrap(example):
    require("ccx")
    with pytest.raises(romcert.SolverError, match=r"numbers\.range"):
        example("calculix").step(np.full((1, 90), 2200.0), np.zeros((1, 1)))


UNFIT = {
    "backward": ("openfoam", [("system/fvSchemes", "default Euler", "default backward")]),
    "Crank-Nicolson": (
        "openfoam",
        [("system/fvSchemes", "default Euler", "default CrankNicolson 0.9")],
    ),
    "ramped loads": (
        "calculix",
        [
            (DECK, "*STEP", "*STEP, AMPLITUDE=RAMP"),
            (DECK, "<< dt >>, << dt >>", "<< dt / 2 >>, << dt >>"),
            (DECK, "*NODE PRINT, NSET=NALL", "*NODE PRINT, NSET=NALL, FREQUENCY=99"),
        ],
    ),
    "cut fields with no stated width": (
        "calculix",
        [
            (WORKER, "%.12e", "%.15e"),
            (WORKER, "width = 20", ""),
            (DECK, "<< dt >>, << dt >>", "4., 4."),
            (
                DECK,
                "<< 0.0125 * i >>, << 0.0125 * j >>, << 0.01 * k >>",
                "<< i * 125 >>e-4, << j * 125 >>e-4, << k >>e-2",
            ),
        ],
    ),
}


@pytest.mark.parametrize("failure", UNFIT)
def test_a_program_that_cannot_be_restarted_is_not_reprojected(failure, example):
    name, edits = UNFIT[failure]
    require(PROGRAMS[name])
    options = {"horizon": 20, "input_range": (0, 50), "rank": 3, "route": "reprojection"}
    with pytest.raises(romcert.UnfitSolver, match="not restartable"):
        romcert.learn(example(name, *edits), **options)


def test_a_conductivity_that_depends_on_temperature_is_not_affine(example):
    require("ccx")
    solver = example(
        "calculix", (DECK, "*CONDUCTIVITY\n45.", "*CONDUCTIVITY\n45., -500.\n25., 1000.")
    )
    report = romcert.check(solver, input_range=(0, 100))
    assert (report.fit, report["degree"].passed) == (True, False)


def test_a_dry_run_shows_the_files_and_the_state():
    require("ccx")
    shown = run_cli("worker", ROOT / "examples/calculix/worker.toml", "--dry-run").stdout
    assert "--- plate.inp\n*NODE, NSET=NALL" in shown
    assert "temperature: 90 values" in shown


def test_adaptive_increments_reach_no_model(example):
    require("ccx")
    edits = [
        (DECK, "TRANSFER, DIRECT", "TRANSFER, DELTMX=1."),
        (DECK, "<< dt >>, << dt >>", "1., 4."),
    ]
    with pytest.raises(romcert.SolverError, match="states, but should hold 1"):
        romcert.learn(example("calculix", *edits), horizon=20, input_range=(0, 50), rank=3)


CAVITY = {
    "U": "dimensions [0 1 -1 0 0 0 0]; internalField nonuniform List<vector> 60 ("
    '<< U | rows("({0} {1} {2})") >>); boundaryField { sides { type empty; } '
    '"(hot|cold|insulated)" { type noSlip; } }',
    "p": "dimensions [0 2 -2 0 0 0 0]; internalField uniform 0; boundaryField { "
    'sides { type empty; } "(hot|cold|insulated)" { type zeroGradient; } }',
}


def test_a_flow_that_carries_only_its_velocity_is_not_restartable(opened, tmp_path):
    require("icoFoam")
    shutil.copytree(ROOT / "examples/openfoam", tmp_path, dirs_exist_ok=True)

    def edit(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))

    edit("system/fvSchemes", "default none", "default Gauss linear")
    edit("constant/transportProperties", "DT", "nu")
    edit(
        "system/fvSolution",
        "    T {",
        'U { solver PBiCGStab; preconditioner DILU; tolerance 1e-14; } "p.*" {',
    )
    edit("system/fvSolution", "SIMPLE {", "PISO { nCorrectors 2; pRefCell 0; pRefValue 0;")
    for (name, body), kind in zip(CAVITY.items(), ("Vector", "Scalar"), strict=True):
        header = f"FoamFile {{ version 2.0; format ascii; class vol{kind}Field; object {name}; }}"
        (tmp_path / name).write_text(f"{header}\n{body}")
    solver = opened("""
        kind = "command"
        dt = 0.5
        input_size = 0
        templates = { "system/controlDict" = "controlDict.template", "0/U" = "U", "0/p" = "p" }
        [run]
        files = ["system", "constant"]
        setup = [["blockMesh"]]
        command = ["icoFoam"]
        env = { WM_PROJECT_DIR = "/usr/share/openfoam" }
        [[fields]]
        name = "U"
        size = 180
        scale = 0.005
        read = { path = "<< time >>/U", format = "openfoam" }
    """)
    assert romcert.check(solver)["restart fidelity"].passed is False


def test_a_wrapped_program_announces_its_labels_but_not_its_files(example):
    require("gfortran")
    announced = example("fortran").info.model_dump(exclude_none=True)
    assert announced["input_names"] == ("flux [W/m2]",)
    assert announced["fields"] == (
        {"name": "temperature", "size": 200, "unit": "K", "components": 1},
    )
