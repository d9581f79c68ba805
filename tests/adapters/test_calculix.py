"""A deck gives what CalculiX gives for it, or is refused by name."""

import re
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.files.signal_tables import parse_signal
from romcert.jobfile import JobFile
from romcert.learning import validate_job
from romcert_solvers import starters
from romcert_solvers.dry_run import dry_run
from tests.support.decks import calculix, own_run
from tests.support.programs import require

NODES = "\n".join(
    f"{10 + 7 * (4 * i + n)}, {0.01 * i:g}, {y}, {z}"
    for i in range(4)
    for n, (y, z) in enumerate([(0, 0), (0.01, 0), (0.01, 0.01), (0, 0.01)])
)
BAR = f"""*HEADING
A bar, of three bricks
*NODE, NSET=NALL
{NODES}
*ELEMENT, TYPE=C3D8, ELSET=NEAR
5, 10, 17, 24, 31, 38, 45, 52, 59
9, 38, 45, 52, 59, 66, 73, 80, 87
*ELEMENT, TYPE=C3D8, ELSET=FAR
20, 66, 73, 80, 87, 94, 101, 108, 115
*ELSET, ELSET=EALL
NEAR, FAR
*NSET, NSET=TIP, GENERATE
94, 115, 7
*NSET, NSET=ROOT
31, 10, 17, 24
*MATERIAL, NAME=STEEL
*CONDUCTIVITY
45.
*SPECIFIC HEAT
460.
*DENSITY
7850.
*ELASTIC
210.e9, 0.3
*MATERIAL, NAME=BRASS
*CONDUCTIVITY
110.
*SPECIFIC HEAT
380.
*DENSITY
8500.
*ELASTIC
100.e9, 0.33
*SOLID SECTION, ELSET=NEAR, MATERIAL=STEEL
*SOLID SECTION, ELSET=FAR, MATERIAL=BRASS
*INITIAL CONDITIONS, TYPE=TEMPERATURE
NALL, 20.
TIP, 35.
66, 28.
*AMPLITUDE, NAME=POWER
0., 0., 5., 8., 9., 8.
13., 1.
*AMPLITUDE, NAME=AIR
0., 20., 20., 60.
*STEP
*HEAT TRANSFER, DIRECT
2., 16.
*FILM, AMPLITUDE=AIR
NEAR, F3, 1., 300.
FAR, F2, 1., 300.
*CFLUX, AMPLITUDE=POWER
ROOT, 11, 0.25
*DFLUX
FAR, BF, 2.e6
NEAR, BF, 1.e5
*NODE PRINT, NSET=NALL
NT
*END STEP
"""
STEADY = ("TRANSFER, DIRECT\n2., 16.", "TRANSFER, STEADY STATE")
LOADS = BAR[BAR.index("*HEAT TRANSFER") : BAR.index("*END STEP")]
BENDING = "*BOUNDARY\nROOT, 1, 3\n*CLOAD, AMPLITUDE=AIR\nTIP, 3, 5.\n*NODE PRINT, NSET=NALL\nU\n"


def edited(*edits):
    text = BAR
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def deck(opened, tmp_path):
    """The solver of the bar, with these lines in its worker file, after (old, new) edits."""

    def open_deck(options="", *edits, text=None):
        require("ccx")
        (tmp_path / "bar.inp").write_bytes((text or edited(*edits)).encode())
        return opened(f'kind = "calculix"\ndeck = "bar.inp"\n{options}')

    return open_deck


@pytest.fixture
def by_hand(tmp_path):
    def run(*edits):
        (tmp_path / "hand.inp").write_text(edited(*edits))
        return calculix(tmp_path / "hand.inp")[1]

    return run


def test_a_deck_needs_only_its_name(deck, by_hand):
    solver, truth = deck(), by_hand()
    info = solver.info
    assert (info.dt, info.horizon, info.input_names) == (2, 8, ("POWER", "AIR"))
    assert info.fields[0].ids == tuple(range(10, 116, 7))
    assert_array_equal(info.initial_state, [20] * 8 + [28, 20, 20, 20] + [35] * 4)
    assert_allclose(info.own_inputs[:3], [[3.2, 24], [6.4, 28], [8, 32]])
    assert_array_equal(info.mesh.points[5], [0.01, 0.01, 0])
    assert_allclose(own_run(solver), truth, rtol=1e-6)
    assert_allclose(solver.step(truth[4:5], info.own_inputs[5:6]), truth[5:6], rtol=1e-6)


SPELLINGS = {
    "lower case": str.lower,
    "CRLF, a BOM and blank lines": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    "comments": lambda text: text.replace("\n", "\n** 25 °C, *STEP\n"),
    "blanks": lambda text: text.replace(",", " ,\t").replace("=", " = ").replace("\n", " \n "),
    "no blanks": lambda text: text.replace(" ", ""),
    "commas at the ends": lambda text: re.sub(r"(?m)^(\w.*\d\.?)$", r"\1,", text),
    "an element on two lines": lambda text: text.replace("52, 59, 66,", "52,\n59, 66,"),
    "Fortran's exponents": lambda text: text.replace("NALL, 20.", "NALL, 2.D1"),
    "short lines of nodes": lambda text: text.replace("38, 0.01, 0, 0", "38, 0.01"),
    "a loose node": lambda text: text.replace(
        "*ELEMENT, TYPE=C3D8, ELSET=N", "3, 1\n*ELEMENT, TYPE=C3D8, ELSET=N"
    ),
    "a range over gaps": lambda text: text.replace("94, 115, 7", "90, 115"),
    "other requests": lambda text: text.replace("*NODE PRINT", "*EL FILE\nHFL\n*NODE FILE"),
    "a shifted amplitude": lambda text: text.replace(
        "AIR\n0., 20., 20., 60.", "AIR, SHIFTX=-2., SHIFTY=20.\n2., 0., 22., 40."
    ),
}


def test_a_deck_as_people_write_it(deck, by_hand):
    truth = by_hand()
    for name, spelt in SPELLINGS.items():
        assert_allclose(own_run(deck(text=spelt(BAR))), truth, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("name", "encoding"), [("Wärme", "utf-8"), ("Wärme", "cp1252"), ("功率", "utf-8")]
)
def test_names_may_be_in_any_language(opened, by_hand, tmp_path, name, encoding):
    (tmp_path / "bar.inp").write_bytes(BAR.replace("POWER", name).encode(encoding))
    solver = opened('kind = "calculix"\ndeck = "bar.inp"\n' + INPUTS.replace("POWER", name))
    assert_allclose(own_run(solver), by_hand(), rtol=1e-6)


def test_the_steps_cover_the_period(deck, by_hand):
    assert deck("", ("2., 16.", "0.333333, 1.")).info.horizon == 3
    solver = deck("", ("2., 16.", "3., 25."))
    assert_allclose(own_run(solver), by_hand(("2., 16.", "3., 27.")), rtol=1e-6)


def test_includes_nest_and_lie_within_cards(deck, by_hand, tmp_path):
    (tmp_path / "Mesh parts").mkdir()
    (tmp_path / "Mesh parts/All.inp").write_text("*include,input=Nodes.txt")
    (tmp_path / "Nodes.txt").write_text(NODES)
    solver = deck("", (NODES, '*INCLUDE, INPUT="Mesh parts/All.inp"'))
    assert_allclose(own_run(solver), by_hand(), rtol=1e-6)
    (tmp_path / "Nodes.txt").write_text(NODES.replace("0.03", "0.04"))
    assert deck(text=(tmp_path / "bar.inp").read_text()).info.fingerprint != solver.info.fingerprint


def test_parameters_reach_their_numbers(deck, by_hand):
    solver = deck("""
        [parameters]
        h = { card = "FILM", range = [5, 500], unit = "W/(m2 K)" }
        k = { card = "*conductivity", material = "brass", range = [50, 200] }
        mass = { card = "DENSITY", factor = true, range = [0.5, 2] }
        q = { card = "DFLUX", set = "near", range = [0, 1e6] }
        air = { amplitude = "air", range = [0, 80] }
    """)
    edits = [("1., 300.", "1., 40."), ("110.", "60."), ("7850.", "3925."), ("8500.", "4250.")]
    truth = by_hand(*edits, ("1.e5", "7.e5"), ("0., 20., 20., 60.", "0., 5."))
    assert (solver.info.input_names, solver.info.units) == (("POWER",), {"h": "W/(m2 K)"})
    assert_allclose(own_run(solver, h=40, k=60, mass=0.5, q=7e5, air=5), truth, rtol=1e-6)


INPUTS = '[inputs]\npower = { amplitude = "POWER" }\nair = { amplitude = "AIR" }\n'


def test_a_constant_load_becomes_an_input(deck, by_hand):
    solver = deck(INPUTS + 'heat = { card = "DFLUX", set = "FAR" }')
    inputs = solver.info.own_inputs.copy()
    assert_array_equal(inputs[:, 2], 2e6)
    inputs[:, 2] = 1e6 * np.arange(1, 9)
    ramp = ("*STEP\n", "*AMPLITUDE, NAME=RAMP\n0., 0., 16., 4.\n*STEP\n")
    truth = by_hand(
        ramp, ("*DFLUX\nFAR, BF, 2.e6", "*DFLUX, AMPLITUDE=RAMP\nFAR, BF, 2.e6\n*DFLUX")
    )
    assert_allclose(solver.rollout(solver.info.initial_state, inputs), truth, rtol=1e-6)


def test_the_later_of_two_lines_still_wins(deck, by_hand):
    edit = "*DFLUX\n", "*BOUNDARY\nTIP, 11, 11, 90.\n115, 11, 11, 10.\n*DFLUX\n"
    solver = deck(INPUTS + 'tip = { card = "BOUNDARY", set = "TIP" }', edit)
    assert_allclose(own_run(solver), by_hand(edit), rtol=1e-6)


@pytest.mark.parametrize("time", [60, 120, 180, 240, 300])
def test_a_jump_at_the_end_of_an_increment_falls_as_in_calculix(deck, by_hand, time):
    edits = ("2., 16.", "20., 600."), ("20., 60.", f"{time}., 20., {time}., 90., 600., 90.")
    assert_allclose(own_run(deck("", *edits)), by_hand(*edits), rtol=1e-6)


def test_a_sudden_load_is_sudden_at_any_level(deck, by_hand):
    dynamic = LOADS, f"*DYNAMIC, DIRECT\n1.e-5, 1.e-4\n{BENDING}"
    solver = deck("", dynamic, ("0., 20., 20., 60.", "0., 20."))
    truth = by_hand(dynamic, ("0., 20., 20., 60.", "0., 3."))
    assert_allclose(solver.run(np.full((10, 1), 3.0))[1:], truth, atol=1e-6 * np.abs(truth).max())


@pytest.mark.parametrize("own", ["0., 0., 1., 20.", "0., 20."], ids=["rising", "sudden"])
def test_a_table_gives_what_its_amplitude_gives_or_is_refused(deck, by_hand, own):
    dynamic, air = (LOADS, f"*DYNAMIC, DIRECT\n1.e-5, 1.e-4\n{BENDING}"), "0., 20., 20., 60."
    solver, taken = deck("", dynamic, (air, own)), []
    for start in "0, 0\n1e-5, 5", "0, 5\n1e-5, 5", "0, 0\n0, 5\n1e-5, 5", "0, 2\n1e-5, 5":
        rows = f"{start}\n1e-4, 3"
        truth, table = by_hand(dynamic, (air, rows)), f"time, air\n{rows}".encode()
        near = 1e-6 * np.abs(truth).max()
        same = np.allclose(solver.run(np.linspace([5], [3], 10))[1:], truth, 0, near)
        if same:
            signal = parse_signal("u.csv", table, solver.info.system).values
            assert_allclose(solver.run(signal)[1:], truth, atol=near)
        else:
            with pytest.raises(romcert.InvalidInput, match=r"AIR starts at \d, but this solver"):
                parse_signal("u.csv", table, solver.info.system)
        taken.append(same)
    assert taken == ([False, True, True, False] if own == "0., 20." else [True] + [False] * 3)


def test_heat_transfer_takes_any_load_at_time_0(deck, by_hand):
    solver = deck("", ("0., 0., 5., 8., 9., 8.\n13., 1.", "0., 0., 16., 8."))
    signal = parse_signal("u.csv", b"t,power,air\n0,3,50\n16,3,50", solver.info.system).values
    truth = by_hand(("0., 20., 20., 60.", "0., 50."), ("0., 0., 5., 8., 9., 8.\n13., 1.", "0., 3."))
    assert_allclose(solver.rollout(solver.info.initial_state, signal), truth, rtol=1e-6)


def test_a_stated_step_replaces_automatic_ones_and_may_hold_several(deck, by_hand):
    steady_loads = ("0., 20., 20., 60.", "0., 50."), ("0., 0., 5., 8., 9., 8.\n13., 1.", "0., 4.")
    solver = deck("dt = 4\nsubsteps = 4", (", DIRECT", ", DELTMX=5."), *steady_loads)
    assert (solver.info.dt, solver.info.horizon) == (4, 4)
    assert_allclose(own_run(solver), by_hand(("2., 16.", "1., 16."), *steady_loads)[3::4], 1e-6)
    assert deck("substeps = 2").info.own_inputs is None


def test_outputs_are_nodes_or_their_mean(deck):
    info = deck("""
        unit = "degC"
        [outputs]
        root = { set = "root" }
        brass = { set = "FAR", mean = true }
        one = { id = 45 }
        corner = { point = [0.03, 0, 0.01] }
    """).info
    names = ["root_31", "root_10", "root_17", "root_24", "brass", "one", "corner"]
    assert info.output_names == tuple(f"{each} [degC]" for each in names)
    assert_allclose(info.outputs @ info.fields[0].ids, [31, 10, 17, 24, 90.5, 45, 115])


def test_a_dynamic_step_runs_from_its_own_start(deck, by_hand):
    edit = LOADS, f"*DYNAMIC, DIRECT\n1.e-5, 1.e-4\n{BENDING}"
    solver = deck('outputs.tip = { id = 115, component = "z" }', edit)
    truth = by_hand(edit)
    assert (solver.info.restarts, solver.info.fields[0].components) == (False, 3)
    assert_allclose(own_run(solver), truth, atol=1e-6 * np.abs(truth).max())
    assert_array_equal(truth @ solver.info.outputs[0], truth[:, -1])


def test_a_point_mass_is_no_cause_for_alarm(deck, by_hand):
    mass = "*ELEMENT, TYPE=MASS, ELSET=LUMP\n30, 115\n*MASS, ELSET=LUMP\n0.02\n*STEP\n"
    edits = (LOADS, f"*DYNAMIC, DIRECT\n1.e-5, 1.e-4\n{BENDING}"), ("*STEP\n", mass)
    truth = by_hand(*edits)
    assert_allclose(own_run(deck("", *edits)), truth, atol=1e-6 * np.abs(truth).max())


def test_steady_steps_are_steady_solvers(deck, by_hand):
    heat = deck('parameters.h = { card = "FILM", range = [5, 500] }', STEADY)
    assert heat.info.steady
    assert_allclose(heat.solve([{"h": 90}]), by_hand(STEADY, ("1., 300.", "1., 90.")), rtol=1e-6)
    static = LOADS, f"*STATIC\n{BENDING}"
    beam = deck(
        'parameters.E = { card = "ELASTIC", material = "STEEL", range = [1e9, 3e11] }', static
    )
    assert_allclose(beam.solve([{"E": 7e10}]), by_hand(static, ("210.e9", "7.e10")), atol=1e-13)


def test_a_shell_is_not_restarted(deck, by_hand):
    bricks = BAR[BAR.index("*ELEMENT") : BAR.index("*ELSET")]
    shells = "*ELEMENT, TYPE=S4, ELSET=NEAR\n5, 10, 38, 45, 17\n9, 38, 66, 73, 45\n"
    edits = [
        (bricks, shells + "*ELEMENT, TYPE=S3, ELSET=FAR\n20, 66, 94, 73\n"),
        ("*SOLID", "*SHELL"),
        ("MATERIAL=STEEL", "MATERIAL=STEEL\n0.002"),
        ("MATERIAL=BRASS", "MATERIAL=BRASS\n0.002"),
        ("31, 10, 17, 24\n", "10, 17\n"),
        ("NEAR, F3", "NEAR, FPOS"),
        ("FAR, F2", "FAR, FNEG"),
        ("*NODE PRINT, NSET=NALL", "*NODE PRINT, NSET=USED"),
        ("*MATERIAL, NAME=STEEL", "*NSET, NSET=USED\n10,17,38,45,66,73,94\n*MATERIAL, NAME=STEEL"),
    ]
    solver = deck("", *edits)
    assert not solver.info.restarts
    assert_allclose(own_run(solver), by_hand(*edits), rtol=1e-6)


def parameter(keys):
    return f"parameters.p = {{ {keys}, range = [1, 2] }}"


REFUSED = [
    ("", ("*END STEP", "*END STEP\n*STEP"), r"line \d+\) is a second step"),
    ("", ("*HEAT TRANSFER, DIRECT", "*FREQUENCY"), r"\*FREQUENCY .* not supported"),
    ("", ("*HEADING", "*Part, name=bar"), r"\*PART .* not supported"),
    ("", ("*END STEP", ""), "then .END STEP"),
    ("", (", DIRECT", ""), "chooses its own increments"),
    ("", (", DIRECT", ", DIRECT, TOTAL TIME AT START=5."), "TOTALTIMEATSTART"),
    ("", ("*STEP", "*STEP, AMPLITUDE=RAMP"), "AMPLITUDE=RAMP"),
    ("", ("AMPLITUDE=AIR", "AMPLITUDE=AIR, TIME DELAY=3."), "TIME DELAY"),
    ("", ("AMPLITUDE=AIR", "AMPLITUDE=WIND"), "WIND, which the deck lacks"),
    ("", ("NAME=AIR", "NAME=AIR, USER"), "option USER"),
    ("", ("13., 1.", "3., 1."), "times that go back"),
    ("", ("13., 1.", "13,0, 1,5, 2"), "pairs of time and value"),
    ("", ("NALL, 20.", "NALL, 2.000000000000000e+01"), "reads only 2.000000000000000E\\+0"),
    ("", ("NALL, 20.", "ROOT, 20."), "node 38 no initial temperature"),
    ("", ("TYPE=C3D8, ELSET=FAR", "TYPE=D, ELSET=FAR"), "TYPE 'D'"),
    ("", ("108, 115", "108"), "element 20 its 8 nodes"),
    ("", ("108, 115", "108, 116"), "node 116, which no"),
    ("", ("*HEADING", "*INCLUDE, INPUT=gone.inp\n*HEADING"), "Cannot read .*gone.inp"),
    ("", ("*HEADING", "*INCLUDE, INPUT=bar.inp"), "includes itself"),
    ('inputs.air = { amplitude = "AIR" }', (), "varies in time, so name POWER"),
    ('inputs.air = { amplitude = "WIND" }', (), "They follow: POWER, AIR"),
    (INPUTS + 'again = { amplitude = "AIR" }', (), "'again': Another input"),
    (INPUTS + 'sink = { card = "FILM" }', (), "follows the amplitude AIR already"),
    (
        INPUTS + 'root = { card = "BOUNDARY" }',
        ("*STEP\n", "*BOUNDARY\nROOT, 11, 11, 9.\n*STEP\n"),
        r"Within the \*STEP",
    ),
    (INPUTS + 'k = { card = "CONDUCTIVITY" }', (), "An input is the load"),
    (INPUTS + 'q = { card = "DFLUX", range = [0, 1] }', (), "'power' needs one too"),
    (INPUTS, STEADY, "steady, so it takes no `inputs`"),
    (parameter('card = "CONDUCTIVITY"'), (), "numbers that differ: 45, 110"),
    (parameter('card = "CONDUCTIVITY"'), ("VITY\n45.", "VITY, TYPE=ORTHO\n1,2,3"), "`column`"),
    (parameter('card = "DENSITY", material = "GOLD"'), (), "It has: STEEL, BRASS"),
    (parameter('card = "FILM", set = ["FAR", "TOP"]'), (), "begins with TOP"),
    (parameter('card = "NODE", column = 2'), (), "cannot vary"),
    (parameter('card = "RADIATE"'), (), r"no \*RADIATE"),
    ('parameters.h = { card = "FILM" }', (), "needs a `range`"),
    ('outputs.a = { set = "TOP" }', (), "no set 'TOP'. It has: NALL, TIP, ROOT"),
    ("outputs.a = { id = 11 }", (), "has no id 11"),
    ("outputs.a = { point = [0.004, 0, 0] }", (), "nearest has id = 10"),
    ('outputs.a = { id = 10, set = "TIP" }', (), "not both"),
    ('unit = "K"\noutputs."a [degC]" = { id = 10 }', (), "unit of its field"),
]


@pytest.mark.parametrize(("options", "edit", "cause"), REFUSED, ids=[each[2] for each in REFUSED])
def test_what_cannot_be_supported_is_refused_by_name(deck, options, edit, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        deck(options, *filter(None, [edit]))


def test_failures_that_exit_with_0_are_errors(deck):
    with pytest.raises(romcert.SolverError, match=r"\*WARNING"):
        own_run(deck("", ("*DFLUX", "*DFLUKS")))
    with pytest.raises(romcert.SolverError, match="wraps past"):
        deck().step(np.full((1, 16), 2200.0), np.zeros((1, 2)))


def test_a_conductivity_that_depends_on_temperature_is_not_affine(deck):
    report = romcert.check(deck("", ("VITY\n45.", "VITY\n45., -500.\n15., 1000.")))
    assert (report.fit, report["degree"].passed) == (True, False)


def test_a_damaged_deck_is_read_or_refused(deck):
    rng, words = np.random.default_rng(0), re.split("([,\n=])", BAR)
    for _ in range(300):
        damaged = list(words)
        for place in rng.integers(len(words), size=2):
            damaged[place] = rng.choice(["", "\n", "*", "-1", "1e999", "nan", "ö", ",", "9" * 30])
        with suppress(romcert.InvalidInput):
            assert deck('outputs.a.set = "TIP"', text="".join(damaged)).info.state_size <= 16


@pytest.mark.parametrize("name", ["Bracket v2", "bar.rev.3", "Träger (1)"])
@pytest.mark.parametrize("own_command", [False, True])
def test_a_deck_may_have_any_name(opened, by_hand, tmp_path, name, own_command):
    require("ccx")
    (tmp_path / f"{name}.inp").write_text(BAR)
    run = f'run.command = ["ccx", "-i", "{name}"]' * own_command
    solver = opened(f'kind = "calculix"\ndeck = "{name}.inp"\n{run}')
    assert_allclose(own_run(solver), by_hand(), rtol=1e-6)


SCALED = """
inputs.power = { amplitude = "POWER", scale = 1000, unit = "mW", range = [0, 1e4] }
inputs.sink = { card = "DFLUX", set = "FAR", scale = -1e-6, range = [-3, 0] }
parameters.air = { amplitude = "AIR", scale = 2, range = [0, 100] }
parameters.h = { card = "FILM", scale = 1e-3, unit = "kW/(m2 K)", range = [0.1, 1] }
"""


def test_a_scale_gives_the_decks_numbers_in_the_users_unit(deck, by_hand):
    solver = deck(SCALED)
    own = solver.info.own_inputs
    assert_allclose(own[:2], [[3200, -2], [6400, -2]])
    found = solver.rollout(solver.info.initial_state, own, {"air": 90, "h": 0.5})
    truth = by_hand(("0., 20., 20., 60.", "0., 45."), ("1., 300.", "1., 500."))
    assert_allclose(found, truth, rtol=1e-6)
    with pytest.raises(romcert.InvalidInput, match="cannot be zero"):
        deck(SCALED.replace("scale = 2", "scale = 0"))


def test_a_dry_run_shows_the_loads_and_not_the_mesh(deck):
    spare = "".join(f"{1000 + n}, 1., {n}., 0.\n" for n in range(300))
    solver = deck(SCALED, ("*INITIAL", f"*NODE, NSET=NALL\n{spare}*INITIAL"))
    dry_run(solver, (shown := []).append)
    text = "\n".join(shown)
    assert "... 294 more lines ..." in text
    assert "*AMPLITUDE, NAME=POWER\n0.000000000000e+00, 0.000000000000e+00\n2.0" in text
    assert re.search(r"input power \[mW\] in .*: the deck's own load is in \[1000, 8000\]", text)
    assert "parameter h in [0.1, 1] kW/(m2 K)" in text


def test_the_starting_job_takes_what_the_deck_says(deck, tmp_path):
    ranged = 'inputs.p = { amplitude = "POWER", range = [0, 10] }\n'
    info = deck(ranged + 'inputs.air = { amplitude = "AIR", range = [20, 60] }').info
    job = JobFile.read(starters.write("job", tmp_path / "job.toml"))
    problem, *_ = validate_job(info, job.spec(tmp_path, info))
    assert (problem.horizon, problem.box.T.tolist()) == (8, [[0, 10], [20, 60]])


def test_a_missing_program_is_named_with_the_remedy(deck):
    with pytest.raises(romcert.SolverError, match=r"'ccx_0\.1'.*on the PATH"):
        own_run(deck('run.command = ["ccx_0.1", "-i", "bar"]'))
