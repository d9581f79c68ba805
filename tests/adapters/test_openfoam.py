"""A case gives what OpenFOAM gives for it, or is refused by name."""

import re
import shutil
from contextlib import ExitStack, suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert_solvers.adapters.foam.dictionary import read_dictionary
from romcert_solvers.adapters.foam.polymesh import PolyMesh
from romcert_solvers.loading import open_solver
from tests.support.decks import foam, openfoam, own_run
from tests.support.processes import ROOT

CONTROL, SCHEMES, SOLUTION = "system/controlDict", "system/fvSchemes", "system/fvSolution"
HEATER = 'inputs.heater = { patch = "heater" }\n'
TABLE = "type uniformFixedValue; uniformValue table ((0 293) (1 380) (3 380) (4 300));"


@pytest.fixture(scope="module")
def meshed(tmp_path_factory):
    """The example over 12 steps, with its mesh."""
    folder = shutil.copytree(ROOT / "examples/openfoam", tmp_path_factory.mktemp("m") / "case")
    (folder / CONTROL).write_text((folder / CONTROL).read_text() + "endTime 1.5;\n")
    foam(folder, "blockMesh")
    return folder


class Case:
    def __init__(self, folder, resources):
        self.folder, self.resources = folder, resources

    def edit(self, name, old, new):
        """Without `old`, `new` is added at the end."""
        path = self.folder / name
        text = path.read_text() if path.exists() else ""
        assert old in text
        path.write_text(text.replace(old, new) if old else f"{text}\n{new}")

    def open(self, options=HEATER):
        (self.folder / "worker.toml").write_text(f'kind = "openfoam"\n{options}')
        return open_solver(self.folder / "worker.toml", {}, self.resources)


@pytest.fixture
def case(meshed, tmp_path):
    with ExitStack() as resources:
        yield Case(shutil.copytree(meshed, tmp_path / "case"), resources)


@pytest.fixture(scope="module")
def truth(meshed):
    return openfoam(meshed)


def test_a_case_is_restarted_from_its_temperature(case, truth):
    solver = case.open(HEATER + 'inputs.inlet = { patch = "inlet" }')
    info = solver.info
    assert (info.dt, info.horizon, info.fields[0].unit) == (0.125, 12, "K")
    assert_allclose(info.own_inputs[[0, -1]], [[293 + 87 / 8, 293], [380, 293]])
    assert_allclose(own_run(solver), truth, rtol=1e-11)
    assert_allclose(solver.step(truth[4:5], info.own_inputs[5:6]), truth[5:6], rtol=1e-11)


@pytest.mark.parametrize(("form", "packed"), [("binary", "off"), ("ascii", "on")])
def test_binary_and_compressed_cases(case, truth, form, packed):
    case.edit(CONTROL, "", f"writeFormat {form}; writeCompression {packed}; writePrecision 17;")
    foam(case.folder, "scalarTransportFoam")
    foam(case.folder, "foamFormatConvert", "-constant", "-time", "1")
    assert (case.folder / "constant/polyMesh/points.gz").exists() == (packed == "on")
    # It goes on from the time 1, which OpenFOAM wrote in that form.
    shutil.copy(case.folder / "0/U", case.folder / "1")
    case.edit(CONTROL, "", "startFrom latestTime;")
    solver = case.open()
    assert_allclose(solver.info.initial_state, truth[7], rtol=1e-12)
    assert_allclose(own_run(solver), truth[8:], rtol=1e-11)


def test_includes_macros_groups_and_a_folder_to_copy(case, truth):
    case.edit("system/shared", "", "/* a; b { */ step 0.125; walls { kind zeroGradient; } // }\n")
    case.edit(CONTROL, "deltaT          0.125;", '#include "shared"\ndeltaT $step;')
    case.edit("0/T", "dimensions", '#include "<system>/shared"\ndimensions')
    case.edit("0/T", f"heater {{ {TABLE} }}", f'"heat.*" {{ {TABLE} }}')
    case.edit("0/T", '"(outlet|walls)"', "walls { type ${:walls.kind}; }\noutlet")
    case.edit("0/T", "sides  { type empty; }", '#includeEtc "caseDicts/setConstraintTypes"')
    shutil.move(case.folder / "0", case.folder / "0.orig")
    solver = case.open()
    assert solver.info.restarts
    assert_allclose(own_run(solver), truth, rtol=1e-11)


def test_parameters_in_files_and_on_patches(case):
    case.edit("constant/transportProperties", "DT 2e-4;", "d 2e-4; DT DT [0 2 -1 0 0 0 0] $d;")
    solver = case.open(f"""{HEATER}[parameters]
        d = {{ file = "constant/transportProperties", entry = "d", range = [1e-4, 1e-3] }}
        speed = {{ file = "0/U", entry = "internalField", component = "x", range = [0, 1] }}
        inlet = {{ patch = "inlet", range = [280, 320] }}
        inflow = {{ patch = "inlet", field = "U", component = "x", range = [0, 1] }}
    """)
    states = own_run(solver, d=7e-4, speed=0.25, inlet=310, inflow=0.3)
    case.edit("constant/transportProperties", "2e-4", "7e-4")
    case.edit("0/U", "(0.1 0 0)", "(0.25 0 0)")
    case.edit("0/T", "$internalField", "uniform 310")
    case.edit("0/U", "$internalField", "uniform (0.3 0 0)")
    assert_allclose(states, openfoam(case.folder), rtol=1e-11)


@pytest.mark.parametrize(
    "edit",
    [
        (SCHEMES, "default Euler", "default backward"),
        (
            "0/T",
            "fixedValue; value $internalField",
            "uniformFixedValue; uniformValue table ((1 293) (2 350))",
        ),
    ],
)
def test_a_history_or_a_schedule_is_never_restarted(case, edit):
    case.edit(*edit)
    solver = case.open()
    assert not solver.info.restarts
    assert_allclose(own_run(solver), openfoam(case.folder), rtol=1e-11)


SHEARED = "system/blockMeshDict", "(14 6 ", "(17 6 "
CORRECTED = SCHEMES, "linear orthogonal", "linear corrected"
SECOND_ORDER = SCHEMES, "Gauss upwind", "Gauss linearUpwind grad(T)"
FLUX = "0/T", TABLE, "type uniformFixedGradient; uniformGradient table ((0 0) (1 9000));"
OUTFLOW = (
    "0/T",
    "sides ",
    "outlet { type inletOutlet; inletValue uniform 9; value uniform 9; } sides ",
)


@pytest.mark.parametrize(
    ("edits", "restarts"),
    [
        ([FLUX, CORRECTED], True),
        ([FLUX, SHEARED], True),
        ([SHEARED, CORRECTED, SECOND_ORDER], True),
        ([FLUX, SHEARED, CORRECTED], False),
        ([OUTFLOW, SHEARED, CORRECTED], False),
        ([FLUX, SECOND_ORDER], False),
    ],
)
def test_a_step_that_reads_old_values_on_a_patch_is_never_restarted(case, edits, restarts):
    for edit in edits:
        case.edit(*edit)
    foam(case.folder, "blockMesh")
    solver, truth = case.open(), openfoam(case.folder)
    assert solver.info.restarts == restarts
    if restarts:
        assert_allclose(solver.step(truth[4:5], solver.info.own_inputs[5:6]), truth[5:6], 1e-11)
    else:  # so a table that starts otherwise is refused
        assert solver.info.inputs_at_start == (0 if FLUX in edits else 293,)
    assert_allclose(own_run(solver), truth, rtol=1e-11)


@pytest.mark.parametrize(
    "value",
    [
        "table ((0 293) (1 380) (3 380)); outOfBounds clamp; interpolationScheme linear;",
        'table ( #include "<constant>/rows" );',
        'tableFile; file "$FOAM_CASE/constant/list";',
        '{ type tableFile; file "constant/list"; outOfBounds clamp; }',
    ],
)
def test_a_table_as_people_write_it(case, value):
    case.edit("constant/rows", "", "// t T\n(0 293) (0.7 380)")
    case.edit("constant/list", "", "2 ((0 293) (0.7 380))")
    case.edit("0/T", TABLE, f"type uniformFixedValue; uniformValue {value}")
    assert_allclose(own_run(case.open()), openfoam(case.folder), rtol=1e-11)


def test_a_gradient_over_substeps(case):
    case.edit("0/T", TABLE, "type fixedGradient; gradient uniform 900;")
    solver = case.open("substeps = 3\n" + HEATER)
    assert (solver.info.dt, solver.info.horizon) == (0.375, 4)
    truth = openfoam(case.folder, every=3)
    assert_allclose(own_run(solver), truth, rtol=1e-11)
    each_step = 'type mag; libs ("libfieldFunctionObjects.so"); field T; writeControl timeStep;'
    case.edit(CONTROL, "", f"functions {{ size {{ {each_step} }} }}")
    assert_allclose(own_run(case.open("substeps = 3\n" + HEATER)), truth, rtol=1e-11)


def test_a_flow_with_a_vector_and_a_pressure(case):
    case.edit(CONTROL, "scalarTransportFoam", "icoFoam")
    case.edit(SCHEMES, "div(phi,T)", "div(phi,U)")
    case.edit("constant/transportProperties", "DT", "nu")
    case.edit(
        SOLUTION, "    T {", '"p.*" { solver PCG; preconditioner DIC; tolerance 1e-12; }\nU {'
    )
    case.edit(SOLUTION, "SIMPLE {", "PISO { nCorrectors 2;")
    case.edit("0/U", "type slip", "type noSlip")
    ramp = "uniformFixedValue; uniformValue table ((0 (0.1 0.01 0)) (2 (0.02 0.01 0)))"
    case.edit("0/U", "fixedValue; value $internalField", ramp)
    (case.folder / "0/T").unlink()
    case.edit(
        "0/p",
        "",
        "FoamFile { version 2.0; format ascii; class volScalarField; object p; }"
        "dimensions [0 2 -2 0 0 0 0]; internalField uniform 0; boundaryField {"
        'sides { type empty; } "(inlet|walls|heater)" { type zeroGradient; }'
        "outlet { type fixedValue; value uniform 0; } }",
    )
    solver = case.open("""
        inputs.speed = { patch = "inlet", field = "U", component = "x" }
        outputs.flow = { patch = "outlet", field = "U", component = "x", mean = true }
    """)
    described = [(each.name, each.size, each.unit) for each in solver.info.fields]
    assert described == [("U", 900, "m/s"), ("p", 300, "m2/s2")]
    states = own_run(solver)
    assert_allclose(states, openfoam(case.folder, "icoFoam", "Up"), atol=1e-10)
    assert_allclose(states @ solver.info.outputs[0], solver.info.own_inputs[:, 0], rtol=0.02)


def test_a_steady_case_is_a_steady_solver(case):
    case.edit(SCHEMES, "default Euler", "default steadyState")
    case.edit("0/T", TABLE, "type fixedValue; value uniform 350;")
    options = 'parameters.wall = { patch = "heater", range = [300, 400] }'
    solver = case.open(options)
    assert_allclose(solver.solve([{"wall": 350}]), openfoam(case.folder)[-1:], rtol=1e-11)
    case.edit(SOLUTION, "SIMPLE {", "SIMPLE { residualControl { T 1e-30; }")
    with pytest.raises(romcert.SolverError, match="solution converged"):
        case.open(options).solve([{"wall": 350}])


def test_outputs_are_weighted_and_probes_lie_in_their_cells(case):
    info = case.open("""
        [outputs]
        all = { mean = true }
        outlet = { patch = "outlet", mean = true }
        floor = { next_to = "heater", mean = true }
        probe = { point = [0.255, 0.0599, 0.001] }
    """).info
    centres = np.array([info.mesh.position("cells", cell) for cell in range(300)])
    # A mean that weighs cells by their size gives the middle, although the mesh is graded.
    lowest, highest = centres[:, 1].min(), centres[:, 1].max()
    middles = [[0.15, 0.03], [0.295, 0.03], [0.1, lowest], [0.255, highest]]
    assert_allclose(info.outputs @ centres[:, :2], middles, rtol=1e-5)


def volumes(mesh):
    """Of each cell, from its pieces' corners. A piece that is turned inside out counts less."""
    cuts = {
        "tetra": ["0123"],
        "pyramid": ["0124", "0234"],
        "wedge": ["0123", "1234", "2345"],
        "hexahedron": ["0126", "0236", "0376", "0746", "0456", "0516"],
    }
    total = np.zeros(mesh.cell_count)
    for block in mesh.blocks:
        for cut in cuts[block.shape]:
            corners = mesh.points[block.nodes[:, list(map(int, cut))]]
            np.add.at(total, block.cells, np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6)
    return total


def test_cells_of_any_shape_fill_the_domain(case):
    case.edit(
        "system/blockMeshDict", "(0 1 5 4 8 9 13 12)   (6 10 1)", "(0 1 5 0 8 9 13 8) (3 10 1)"
    )
    case.edit("system/blockMeshDict", "faces ((0 8 12 4))", "faces ((0 8 13 5))")
    case.edit("system/blockMeshDict", "(4 12 13 5)", "")
    case.edit(CONTROL, "", "writePrecision 17;")
    shutil.rmtree(case.folder / "0")
    shapes = set()
    for command in ["blockMesh"], ["polyDualMesh", "30", "-overwrite"]:
        foam(case.folder, *command)
        cells = PolyMesh.read(case.folder / "constant/polyMesh")
        shapes |= {each.shape for each in cells.mesh().blocks}
        pieces = volumes(cells.mesh())
        assert (pieces > 0).all()
        assert_allclose([pieces.sum(), cells.volumes().sum()], 0.27 * 0.06 * 0.01, rtol=1e-3)
    assert shapes == {"hexahedron", "wedge", "pyramid", "tetra"}


def entry(file, name):
    return f'parameters.p = {{ file = "{file}", entry = "{name}", range = [1, 2] }}'


REFUSED = [
    ('case = "0"', (), "no folder `system`"),
    ("", (CONTROL, "", "adjustTimeStep yes;"), "adjustTimeStep"),
    ("", (CONTROL, "", 'deltaT #calc "1.0/8";'), "plain number for deltaT"),
    ("", (CONTROL, "", "#remove endTime"), "directive #remove"),
    ("", (CONTROL, "", '#include "gone"'), "includes gone, which is missing"),
    ("", (CONTROL, "", '#include "controlDict"'), "includes itself"),
    ("", (CONTROL, "", "startTime 3;"), "no folder for it"),
    ("", (CONTROL, "", "endTime 0;"), "where it has ended"),
    ("", (CONTROL, "", "functions { f { type timeActivatedFileUpdate; } }"), "f changes the case"),
    ("", ("0/T", "uniform 293", "uniform #eval{ 293 }"), "internalField of 0/T.*#eval"),
    ("", (SCHEMES, "Euler", "localEuler"), "localEuler"),
    ("", ("constant/regionProperties", "", ""), "several regions"),
    ("", ("constant/dynamicMeshDict", "", "dynamicFvMesh moving;"), "dynamic mesh"),
    ("", ("0/T", "uniform 293", "nonuniform List<scalar> 2(1 2)"), "2 numbers for 300 cells"),
    ("", ("0/T", "uniform 293;", "uniform 293"), "lacks a semicolon"),
    ('fields = ["p"]', (), "It has: T, U"),
    ('inputs.a = { patch = "lid" }', (), "It has: inlet, outlet, heater"),
    ('inputs.a = { patch = "outlet" }', (), "type zeroGradient"),
    ('inputs.a = { patch = "inlet", field = "U" }', (), "keeps U fixed"),
    ('parameters.a = { patch = "inlet", field = "U", range = [0, 1] }', (), "needs a `component`"),
    (HEATER + 'inputs.again = { patch = "heater" }', (), "sets T on heater already"),
    (HEATER, ("0/T", "table ((0 293)", "sine ((0 293)"), "has sine .* for uniformValue"),
    (
        HEATER,
        ("0/T", TABLE, "type fixedValue; value uniform #eval{ 9 };"),
        "#eval .* plain numbers",
    ),
    (HEATER, ("0/T", TABLE, f"{TABLE} outOfBounds repeat;"), "outOfBounds"),
    (
        HEATER,
        ("0/T", TABLE, "type fixedValue; value nonuniform List<scalar> 2(1 2);"),
        "face to face",
    ),
    ('inputs.a = { file = "0/U", entry = "internalField" }', (), "it is a parameter"),
    (entry("0/T", "internalField"), (), "changes the initial fields"),
    (entry("constant/transportProperties", "nu"), (), "It has: FoamFile, DT"),
    (entry("system/blockMeshDict", "scale"), (), "cannot vary"),
    (entry("../worker.toml", "kind"), (), "copy has no"),
    ('outputs.a = { patch = "heater" }', (), 'next_to = "heater"'),
    ("outputs.a = { point = [0.1, 0.07, 0] }", (), "outside the mesh"),
]


@pytest.mark.parametrize(("options", "edit", "cause"), REFUSED, ids=[each[2] for each in REFUSED])
def test_what_cannot_be_supported_is_refused_by_name(case, options, edit, cause):
    if edit:
        case.edit(*edit)
    with pytest.raises(romcert.InvalidInput, match=cause):
        case.open(options)


def test_a_solve_that_is_given_up_is_an_error(case):
    case.edit(SOLUTION, "maxIter 200", "maxIter 1")
    with pytest.raises(romcert.SolverError, match=r"did not converge.*Solving for T"):
        own_run(case.open())


def test_a_uniform_field_has_nothing_to_converge_to(case):
    case.edit(SOLUTION, "", "solvers { T { solver smoothSolver; smoother symGaussSeidel; } }")
    case.edit("0/T", TABLE, "type uniformFixedValue; uniformValue table ((0.5 293) (1 380));")
    assert_allclose(own_run(case.open()), openfoam(case.folder), rtol=1e-11)
    assert "No Iterations 200" in foam(case.folder, "scalarTransportFoam")


COMMAND = """
    kind = "command"
    dt = 1.2
    input_size = 0
    templates = { "system/controlDict" = "template" }
    fields = [{ name = "T", size = 300, read = { path = "<< time >>/T", format = "openfoam" } }]
    [run]
    files = ["system", "constant", "0"]
    command = ["scalarTransportFoam"]
    env = { WM_PROJECT_DIR = "/usr/share/openfoam" }
"""


@pytest.mark.parametrize("form", ["writeFormat binary;", "writeCompression on; writePrecision 17;"])
def test_a_template_finds_times_whose_names_have_grown(case, form):
    case.edit("0/T", "(3 380) (4 300)", "(300 300)")
    timing = "deltaT 1.2; timePrecision 12; writeControl timeStep; writeInterval 1; endTime"
    case.edit(
        "template", "", f"{(case.folder / CONTROL).read_text()} {form} {timing} << end_time >>;"
    )
    case.edit(CONTROL, "", f"{timing} 264;")
    (case.folder / "worker.toml").write_text(COMMAND)
    states = open_solver(case.folder / "worker.toml", {}, case.resources).run(np.empty((220, 0)))
    assert_array_equal(states[1:], openfoam(case.folder))
    assert not (case.folder.with_name("by-hand") / "264").exists()


def test_a_damaged_file_is_read_or_refused(meshed, tmp_path):
    rng, words = np.random.default_rng(0), re.split(r"(\W)", (meshed / "0/T").read_text())
    pieces = [
        *'{}();"$#',
        "/*",
        "List<vector> 2(",
        "List<scalar> 9{",
        "nonuniform",
        "#include",
        "\0",
    ]
    for _ in range(500):
        damaged = list(words)
        for place in rng.integers(len(words), size=3):
            damaged[place] = rng.choice(pieces)
        (tmp_path / "T").write_text("".join(damaged))
        with suppress(romcert.InvalidInput):
            assert read_dictionary(tmp_path / "T").rows("internalField", 5).ndim == 2
