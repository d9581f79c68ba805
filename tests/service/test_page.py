"""The web page, in one browser and with one coordinator."""

import csv
import os
import re
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import scipy.io
from playwright.sync_api import expect, sync_playwright

import romcert
from romcert_client import Client
from tests.support import heater
from tests.support.browsing import interval_in, visiting
from tests.support.processes import ROOT, TOKEN, Lab, until
from tests.support.programs import require
from tests.support.rod import flip
from tests.support.steady import fin_temperatures

MARKUP = "<img src=x onerror=alert(1)></title>=SUM(A1)"
SERVED = f"{ROOT}/tests/support/heater.py:served"
RUNS = {
    "cpu: from": "0",
    "cpu: to": "20",
    "ambient: from": "290",
    "ambient: to": "300",
    "Steps": "40",
}
OPTIONS = {"horizon": 40, "input_range": heater.RANGES}
FULL_LOAD = np.tile([20, 300], (40, 1))
DUTY = b"time [s];Ambient [degC];cpu [W]\n0;20;5,5\n10;20;5,5\n10;25;18\n20;25;18\n"
DUTY_INPUTS = np.repeat([[5.5, 293.15], [18, 298.15]], 20, axis=0)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("site")) as lab:
        yield lab


@pytest.fixture(scope="module")
def server(site):
    """It has no cross-compiler, as after a plain install."""
    (site.folder / "sitecustomize.py").write_text("import sys\nsys.modules['ziglang'] = None")
    path = os.pathsep.join(filter(None, [str(site.folder), os.environ.get("PYTHONPATH")]))
    return site.coordinator(ROMCERT_READ_TOKEN="reader", PYTHONPATH=path)


@pytest.fixture(scope="module")
def api(server):
    with Client(server.url, token=TOKEN) as client:
        yield client


@pytest.fixture(scope="module")
def solver(site, api):
    flip(site.folder / "switch", "")
    return api.add_solver(site.made_by(SERVED, switch=site.folder / "switch").url)


@pytest.fixture
def steps(site, api, solver):
    """Sets what the steps of `solver` do."""
    yield lambda mode: flip(site.folder / "switch", mode)
    for job in api.jobs():
        job.done or job.cancel()
    flip(site.folder / "switch", "")


@pytest.fixture(scope="module")
def model(api):
    """The address of a model of some kind."""
    return cache(lambda kind: f"models/{api.add_model(heater.MODELS[kind]()).id}")


@pytest.fixture(scope="module")
def browser(server):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))


@pytest.fixture
def user(browser, server, request):
    with visiting(browser, server.url, locale=getattr(request, "param", "en-US")) as visitor:
        yield visitor


def peak(user, name, side="Highest"):
    row = user.page.get_by_role("row").filter(
        has=user.page.get_by_role("rowheader", name=name, exact=True)
    )
    return interval_in(row.locator(f"[data-side={side}]"))


def within(value, ends):
    return ends[0] <= value <= ends[1] < ends[0] + 2


def assert_bounds(table, truth):
    rows = [*csv.DictReader(table.read_text("utf-8-sig").splitlines())]
    values, bounds = (
        np.array([row[f"{name} [K]"] for row in rows], float) for name in ("case", "case_bound")
    )
    assert (np.abs(values - truth[:, 1]) <= bounds).all()
    assert np.isfinite(bounds).all()


def test_from_a_worker_to_an_audited_answer_and_its_report(user, site, api):
    flip(switch := site.folder / "own switch", "")
    worker = site.made_by(SERVED, switch=switch)
    user.enter("solvers")
    user.click("Add solver")
    user.fill({"Worker address": worker.url, "Name": "Board, rev. B"})
    user.button("Add solver").click()
    user.sees("cpu [W], ambient [K]", "version 7.1", "not checked")
    solver = user.shown_id

    user.click("New job")
    expect(user.field("cpu: to")).to_have_value("")
    user.fill(RUNS)
    user.click("Only check the solver")
    user.sees("solver is fit")
    user.go(f"jobs/new?solver={solver}")
    user.click("Undo my changes")
    user.sees("Its checks found it linear", "Filled in from the check")
    expect(user.field("ambient: from")).to_have_value("290")

    user.fill({"Name": MARKUP})
    user.choose({"Aim for": "An error in each output"})
    user.fill({"Error in junction": "0.05 K", "Error in case": "0.1"})
    user.click("Show the cost")
    expect(user.button("Start learning")).to_be_visible()
    plan, _ = [job for job in api.jobs() if job.solver == solver]
    assert plan.kind == "plan"
    user.sees(f"about {plan.result['steps']:,}", f"Never more than{plan.result['most']:,}")
    user.fits_a_phone()
    user.click("Start learning")
    user.sees("junction: 0.05 K", "ambient: 290 to 300 K", "40, or 20 s")
    job = user.shown_id

    user.click("Open model")
    expect(user.page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert within(heater.truth(FULL_LOAD)[:, 0].max(), peak(user, "junction"))
    user.fits_a_phone()
    user.click("Audit with the solver")
    user.sees("audit passed")
    user.click(MARKUP)
    user.click("Certificate")
    user.sees("The absolute difference from the solver's, at each step, in K.", "For which runs")
    user.fits_a_phone()

    user.click("Downloads")
    assert romcert.load(user.download("Download NPZ")).name == MARKUP
    (report := site.folder / "report.html").write_bytes(
        user.download("Download Report").read_bytes()
    )
    user.page.goto(report.as_uri())
    user.sees(MARKUP, job, "bar, version 7.1", "output_tolerance = [0.05, 0.1]", "Largest bound")
    assert (
        user.page.evaluate("[...document.images].map(each => each.naturalWidth > 0)") == [True] * 3
    )


@pytest.mark.parametrize(
    ("user", "mark", "other"), [("en-US", ".", ","), ("de-DE", ",", ".")], indirect=["user"]
)
def test_numbers_mean_what_was_typed(user, api, solver, steps, mark, other):
    steps("allow 0")
    user.enter(f"jobs/new?solver={solver.id}")
    user.choose({"Aim for": "A share of the largest change"})
    typed = {
        "cpu: from": "0,5",
        "cpu: to": f"1{other}500",
        "ambient: from": "2.9e2 K",
        "ambient: to": "1 300,25",
    }
    user.fill(typed | {"Steps": f"1{other}000", "Tolerance": f"0{mark}1%"})
    expect(user.field("Tolerance")).to_have_accessible_description("0.1% of the largest change")
    user.click("Start at once")
    user.is_told("cpu: to", f"1{other}500 could mean 1{mark}500 or 1500")
    expect(user.field("cpu: to")).to_be_focused()
    user.fill({"cpu: to": f"1{mark}500"})
    user.click("Start at once")
    user.sees("cpu: 0.5 to 1.5 W", "0.1% of the largest change", "1,000, or 500 s")
    sent = api.job(user.shown_id).settings()
    assert (sent["tolerance"], sent["horizon"]) == (0.001, 1000)
    assert np.array_equal(sent["input_range"], [[0.5, 1.5], [290, 1300.25]])

    read = """async (texts) => {
      const { readAmount } = await import("/page/base/entry.js");
      return texts.map((text) => { try { return readAmount(text); } catch { return null; } });
    }"""
    plain = {"−3,25": -3.25, ",5": 0.5, "0,125": 0.125, "1,234.5": 1234.5, "1.234,5": 1234.5}
    plain |= {"1.000.000": 1e6, "101\u202f324": 101324, "1'000.5": 1000.5, "1,5E-3": 0.0015}
    assert user.page.evaluate(read, [*plain]) == [{"value": v, "unit": ""} for v in plain.values()]
    unreadable = ["", "-", ".", "1,2,3", "1 2", "1..2", "1.23,4", "1e999", "abc", "1e3.5"]
    assert user.page.evaluate(read, unreadable) == [None] * len(unreadable)


@pytest.mark.parametrize("user", ["en-US", "de-DE"], indirect=True)
def test_no_bound_is_rounded_down_and_no_range_outwards(user):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(500) * 10.0 ** rng.integers(-9, 9, 500)
    values = np.append(values, [0, 1.234, 101324, 0.1 + 0.2])
    widths = (np.abs(values) + 1e-9) * 10 ** rng.uniform(-11, 2, len(values))
    shown = """async (pairs) => {
      const { plusMinus, inwards } = await import("/page/base/digits.js");
      const { readAmount, typed } = await import("/page/base/entry.js");
      const typedBack = (end) => readAmount(typed(end)).value;
      return pairs.map(([x, w]) => [plusMinus(x, w), inwards([x, x + w]).map(typedBack)]);
    }"""
    user.page.goto(user.url)
    found = user.page.evaluate(shown, np.column_stack([values, widths]).tolist())
    for value, width, (text, (low, high)) in zip(values, widths, found, strict=True):
        middle, bound = map(float, text.split("±"))
        assert width + abs(middle - value) <= bound
        assert value <= low < high <= value + width


def test_progress_takes_no_focus_or_click_and_a_double_click_only_cancels(user, api, solver, steps):
    steps("allow 3")
    job = api.learn(solver, **OPTIONS, name="watched", seed=1)
    user.enter("jobs")
    cancel, row = (
        user.button("Cancel watched"),
        user.page.get_by_role("listitem").filter(has_text="watched"),
    )
    cancel.focus()
    cancel.hover()
    user.page.mouse.down()
    before = job.refresh().steps
    steps("allow 30")
    until(lambda: job.refresh().steps > before + 3 and job.planned)
    expect(row).to_contain_text("of about")
    expect(cancel).to_be_focused()
    user.page.mouse.up()
    expect(row).to_contain_text("cancelled")

    steps("allow 0")
    user.click("watched")
    user.click("Retry")
    place = cancel.bounding_box()
    user.page.mouse.move(place["x"] + place["width"] - 9, place["y"] + 9)
    for count in (1, 2):
        user.page.mouse.down(click_count=count)
        user.page.mouse.up(click_count=count)
        expect(user.button("Retry")).to_be_visible()
    user.fits_a_phone()
    expect(user.page.get_by_role("dialog")).to_have_count(0)
    assert job.refresh().state == "cancelled"

    user.click("Jobs")
    user.fill({"Search jobs": "watched failed"})
    user.sees("No job matches")
    user.fill({"Search jobs": "watched cancelled"})
    expect(user.page.get_by_role("listitem")).to_have_text([re.compile("^watched")])


def test_a_stopped_worker_shows_and_another_at_its_address_is_another_solver(user, site, api):
    flip(switch := site.folder / "third switch", "allow 30")
    worker = site.made_by(SERVED, switch=switch, name="first")
    first = api.add_solver(url := worker.url)
    job = api.learn(first, **OPTIONS)
    user.enter(f"jobs/{job.id}")
    user.sees("of about")
    worker.kill()
    user.sees("waiting", url)
    expect(user.card("Progress")).not_to_contain_text(re.compile(r"\d\s(s|min)\sleft"))

    user.click("Cancel first")
    flip(switch, "")
    description = site.folder / worker.command[worker.command.index("worker") + 1]
    description.write_text(description.read_text().replace('"first"', '"second"'))
    worker.start().wait()
    user.click("Retry")
    user.sees("failed", "it has the name 'second', not 'first'")
    user.click("add the solver that is there now")
    user.button("Add solver").click()
    assert user.shown_id != first.id

    user.click("Rename")
    user.fill({"Name": "first"})
    user.press("Enter")
    expect(user.page.get_by_role("heading", level=1)).to_have_text("first")
    user.click("Solvers")
    user.fill({"Search solvers": url})
    rows = user.page.get_by_role("listitem")
    expect(rows).to_have_count(2)
    expect(rows).to_contain_text([f"{url} · second", f"{url} · version"])

    rows.last.get_by_role("button", name="Delete").click()
    user.click("Delete solver")
    expect(rows).to_have_count(1)
    user.go(f"jobs/{job.id}")
    expect(user.card("Settings")).to_contain_text("Solverdeleted")
    expect(user.button("Retry")).to_have_count(0)


def test_a_check_that_finds_the_solver_unfit_is_red(user, api, solver, steps):
    steps("random")
    job = api.submit("check", solver, romcert.JobSpec(**OPTIONS, seed=2))
    user.enter(f"jobs/{job.id}")
    expect(user.page.get_by_text("solver is unfit")).to_have_css("color", "rgb(179, 38, 62)")
    user.sees("not repeatable")
    expect(user.link("Go on to learn a model")).to_have_count(0)
    user.go(f"jobs/new?solver={solver.id}")
    user.sees("Its last check found it unfit")


def test_a_failed_job_is_edited_and_submitted_again(user, api, solver, steps):
    steps(f"raise {MARKUP}")
    user.enter(f"jobs/new?solver={solver.id}")
    user.upload("duty.csv", b"time,power,air\n0,1,290\n20,1,290\n")
    user.sees("duty.csv", "under “How to read the file”")
    user.page.get_by_text("How to read the file", exact=True).click()
    for columns, told in ((("power", "air"), "became 40 steps"), (("", ""), "under “How to")):
        user.fill(dict(zip(("Column of cpu", "Column of ambient"), columns, strict=True)))
        user.press("Tab")
        user.sees(told)
    user.upload("duty.csv", DUTY)
    user.sees("became 40 steps")
    user.page.get_by_text("Budget and further options").click()
    further = "Any other option of a job, as JSON"
    user.fill(dict.fromkeys(RUNS, "") | {further: '{"sead": 3}'})
    user.choose({"Aim for": "A rank"})
    user.fill({"Rank": "11"})
    user.click("Start at once")
    user.is_told(further, "“sead”: there is no such option")
    user.fill({further: '{"seed": 3}'})
    user.click("Start at once")
    user.is_told("Rank", "the state has only 10 entries")
    user.fill({"Rank": "4"})
    user.click("Start at once")
    user.sees(MARKUP, "Correct the solver and retry", "A table of 40 steps")

    steps("")
    user.click("Edit and submit again")
    expect(user.field("Rank")).to_have_value("4")
    user.fill({"Rank": "5"})
    user.page.reload()
    expect(user.field("Rank")).to_have_value("5")
    user.click("Start at once")
    user.sees("10 states reduced to 5")
    job = api.job(user.shown_id)
    assert job.settings()["seed"] == 3
    assert np.allclose(job.settings()["inputs"], [DUTY_INPUTS])

    user.click("Open model")
    user.page.get_by_role("button", name="Delete").click()
    user.click("Delete model")
    user.page.wait_for_url("**/models")
    user.go(f"jobs/{job.id}")
    user.sees("Its model has been deleted")
    expect(user.link("Open model")).to_have_count(0)
    user.page.get_by_role("button", name="Delete").click()
    user.click("Delete job")
    user.page.wait_for_url("**/jobs")
    user.page.go_back()
    user.sees("No such job")


def test_a_steady_job_needs_no_inputs_and_its_model_answers_in_numbers(user, site, api):
    solver = api.add_solver(site.worker(f"{ROOT}/tests/support/steady.py:fin").url)
    user.enter(f"jobs/new?solver={solver.id}")
    user.fill({"h: from": "30", "h: to": "", "q: to": "11"})
    expect(user.field("Steps")).to_have_count(0)
    user.click("Start at once")
    user.is_told("q: to", "Enter a value from 0 to 10\u00a0W")
    user.fill({"q: to": "10"})
    user.click("Start at once")
    user.click("Open model")
    user.fill({"k": "210", "q": "4", "Limit": "310"})
    user.click("Predict")
    user.sees("The limit holds in this state, by a statistical bound")
    assert within(
        fin_temperatures(210, 30, 4)[0], interval_in(user.page.get_by_role("row", name="root"))
    )
    user.click("Sweep")
    assert within(fin_temperatures(400, 30, 4)[-1], interval_in(user.chart("tip [K]")))
    user.fits_a_phone()


def test_shapes_and_tables_give_the_solvers_values_peaks_and_verdicts(user, model):
    user.enter(model("linear"))
    user.field("A shape for each input").check()
    user.choose({"cpu": "Pulses", "ambient": "Step", "Of": "T [K], every entry"})
    user.fill(
        {"cpu: On": "12,5", "cpu: Period": "4", "cpu: On for": "1.5", "ambient: At time": "6"}
    )
    user.fill({"Limit": "100 °C"})
    user.click("Predict")
    user.sees("The limit holds for this run", "at most 373.15 K")
    step = np.arange(40)
    truth = heater.truth(np.column_stack([12.5 * (step % 8 < 3), np.where(step < 12, 290, 300)]))
    assert within(truth.max(), peak(user, "T"))
    assert within(truth[:, 1].min(), peak(user, "case", "Lowest"))
    for name, value in (("cpu [W]", "12.5\u00a0W"), ("ambient [K]", "290\u00a0K")):
        user.chart(name).get_by_role("slider").press("Home")
        expect(user.chart(name)).to_contain_text(f"{value} at 0")
    user.chart("case [K], in its error band").get_by_role("slider").press("ArrowLeft")
    expect(user.chart("case [K]")).to_contain_text("at 19.5")
    assert within(truth[-2, 1], interval_in(user.chart("case [K]")))

    user.field("A table").check()
    user.sees("This answer is for the earlier values")
    user.upload("duty.csv", DUTY)
    user.sees("became 40 steps")
    user.fill({"Limit": "3 kg"})
    user.click("Predict")
    user.is_told("Limit", "kg does not suit T [K]")
    user.fill({"Limit": "320"})
    user.click("Predict")
    user.sees("The limit fails")
    truth = heater.truth(DUTY_INPUTS)
    user.fill({"Add an entry of the state": "7"})
    user.click("T_7 [K]")
    assert within(truth[-1, 6], interval_in(user.chart("T_7 [K]")))
    user.click("Field")
    assert within(truth[-1, -1], interval_in(user.chart("T [K]")))
    user.click("Table")
    assert within(truth[30, 0], interval_in(user.card("Values").get_by_role("row").nth(31)))
    user.fits_a_phone()
    assert_bounds(user.download("Outputs as CSV"), truth)


def test_the_worst_case_the_steady_state_and_the_frequency_response(user, model):
    user.enter(f"{model('probes')}/worst-case")
    expect(user.field("cpu: from")).to_have_value("0.0123456789")
    user.fill({"cpu: to": "10", "Limit": "330"})
    user.click("Find the worst case")
    user.sees("The limit holds for every input in these ranges")
    hottest = heater.truth(np.tile([10, 300], (40, 1)))[:, 0].max()
    assert within(hottest, peak(user, "probe 0"))
    user.click("Predict this input")
    user.sees("The limit holds for this run")
    assert within(hottest, peak(user, "probe 0"))
    expect(user.chart("probe")).to_have_count(10)

    user.click("Steady state")
    # All of 20 W flows through ten links, and each takes 0.2 / 0.25 K per W.
    expect(user.page.get_by_role("row", name="probe 0")).to_contain_text("460")
    user.click("Frequency response")
    user.fill({"frequency: from": "1e-7"})
    user.click("Find the response")
    expect(user.page.get_by_text("This answer is for the earlier values")).to_have_count(0)
    (gain := user.chart("Gain of probe 0 [K per W]")).get_by_role("slider").press("Home")
    expect(gain).to_contain_text("at 1e-7")
    assert interval_in(gain) == pytest.approx((8, 8), abs=1e-6)


def test_a_run_starts_from_a_typed_or_an_uploaded_state(user, model):
    user.enter(f"{model('linear')}/worst-case")
    user.field("The same value everywhere").check()
    user.click("Find the worst case")
    user.is_told("Initial state: T", "Enter a number")
    user.fill({"Initial state: T": "296,5"})
    user.click("Find the worst case")
    hottest = heater.truth(FULL_LOAD, 296.5)[:, 0].max()
    assert within(hottest, peak(user, "junction"))
    user.click("Predict this input")
    expect(user.card("Peaks")).to_be_visible()
    assert within(hottest, peak(user, "junction"))

    user.field("The same value everywhere").press("ArrowDown")
    user.field("A shape for each input").check()
    user.click("Predict")
    user.sees("Choose a file first")
    user.upload("start.csv", b"T [K]\n300\n301\n")
    user.sees("start.csv: it holds 2 values, and the state has 10 entries")
    celsius = np.linspace(26, 21.5, 10)
    user.upload("start.csv", "\n".join(["T [degC]", *map(str, celsius)]).encode())
    user.sees("converted from degC to K")
    user.click("Predict")
    expect(user.card("Peaks")).to_be_visible()
    user.fits_a_phone()
    assert_bounds(user.download("Outputs as CSV"), heater.truth(FULL_LOAD, celsius + 273.15))


def test_an_initial_state_and_a_step_keep_their_own_values(user, model):
    user.enter(model("linear"))
    user.field("The same value everywhere").check()
    expect(user.field("Initial state: T")).to_have_value("")
    user.field("A shape for each input").check()
    user.choose({"cpu": "Step"})
    user.fill({"cpu: At time": "5", "Initial state: T": "296"})
    expect(user.field("cpu: At time")).to_have_value("5")
    user.click("Predict")
    inputs = np.column_stack([20 * (np.arange(40) >= 10), FULL_LOAD[:, 1]])
    assert within(heater.truth(inputs, 296)[:, 0].max(), peak(user, "junction"))


def test_each_field_starts_at_its_own_value(user, model):
    user.enter(model("mesh"))
    expect(user.card("Peaks")).to_be_visible()
    user.field("The same value everywhere").check()
    user.fill({"Initial state: T": "1 K", "Initial state: q": "2", "Initial state: clock": "3"})
    with user.page.expect_request(lambda sent: "initial_state" in (sent.post_data or "")) as asked:
        user.click("Predict")
    assert asked.value.post_data_json["initial_state"] == [1] * 12 + [2] * 18 + [3]


def test_a_design_is_certified_from_its_prediction(user, api, solver, steps):
    ranges = {"parameters": {"k": (0.2, 0.3)}, "tolerance": 0.01, "coverage": 0.8}
    job = api.learn(solver, **OPTIONS, **ranges)
    user.enter(f"models/{job.finish().model}")
    expect(user.button("Certify this design")).to_be_visible()
    expect(user.field("A file")).to_have_count(0)
    user.fill({"k": "0.2345"})
    user.click("Predict")
    user.sees("at k = 0.2345")
    user.click("Certify this design")
    user.click("Open model")
    user.sees("bound for all inputs in range")
    assert within(heater.truth(FULL_LOAD, k=0.2345)[:, 0].max(), peak(user, "junction"))
    expect(user.button("Certify this design")).to_have_count(0)


def test_a_field_shows_on_its_mesh_and_goes_to_paraview(user, model):
    user.enter(model("mesh"))
    user.click("Field")
    expect(user.page.get_by_role("img", name="T on its mesh")).not_to_have_js_property(
        "naturalWidth", 0
    )
    assert any(
        name.endswith(".pvd") for name in zipfile.ZipFile(user.download("For ParaView")).namelist()
    )


def test_what_has_no_bound_says_so_and_a_failed_prediction_leaves_no_charts(user, model):
    user.enter(model("unbounded"))
    user.sees("This model has no error bound", "% of the largest change, at worst, on data that")
    expect(user.chart("with no bound")).to_have_count(1)
    expect(user.card("Answer")).not_to_contain_text(re.compile("error band|±"))
    expect(user.link("Worst case")).to_have_count(0)
    user.field("A shape for each input").check()
    for value, told in (("1e3", "diverge"), ("0", "with no bound"), ("much", "Enter a number")):
        user.fill({"input_1: Value": value})
        user.click("Predict")
        user.sees(told)
        expect(user.page.get_by_role("figure")).to_have_count(2 * (value == "0"))


def test_the_first_signal_is_in_scope_and_one_that_leaves_it_has_no_band(user, model):
    user.enter(model("statistical"))
    expect(user.chart("junction [K], in its error band")).to_be_visible()
    expect(user.card("Answer")).not_to_contain_text("infinite")
    user.field("A shape for each input").check()
    user.fill({"Limit": "400"})
    user.click("Predict")
    user.sees("Undecided: there is no bound", "The bound is infinite from step")
    expect(user.chart("junction [K], with no bound")).to_be_visible()
    user.click("Certificate")
    user.sees("Measured error", "on data that the fit had not seen")


def test_axis_labels_keep_every_digit(user, model):
    user.enter(model("barometer"))
    expect(user.chart("pressure")).to_be_visible()
    user.fits_a_phone()
    user.page.wait_for_function("() => painted.some(({ text }) => text === '101325')")
    assert user.page.evaluate("painted.filter(({ whole }) => !whole)") == []


def test_a_stated_limit_can_be_typed_and_downloads_say_what_they_lack(user, model):
    user.enter(model("parametric"))
    user.fill({"k": "0.35"})
    user.click("Predict")
    user.is_told("k", "Enter a value from 0.1235 to 0.3456")
    user.fill({"k": "0.3456"})
    user.click("Predict")
    assert within(heater.truth(FULL_LOAD, k=0.3456).max(), peak(user, "T"))
    user.sees("Its solver is not here")

    user.click("Downloads")
    expect(user.page.get_by_role("listitem", name="FMU", exact=True)).to_contain_text(
        re.compile("binar")
    )
    expect(user.page.get_by_role("listitem", name="MAT")).to_contain_text(
        "leaves out the model's error bound"
    )
    user.fill({"k": "0.1235"})
    with user.download("Download MAT").open("rb") as stream:
        matrices = scipy.io.loadmat(stream)
    a, b, c = (matrices[name] for name in "ABC")
    per_watt = heater.truth(FULL_LOAD, k=0.1235) - heater.truth(FULL_LOAD - [1, 0], k=0.1235)
    found = sum(c @ np.linalg.matrix_power(a, k) @ b for k in range(40))
    assert found[0, 0] == pytest.approx(per_watt[-1, 0], rel=0.01)
    user.fits_a_phone()
    user.go(f"{model('statistical')}/downloads")
    expect(user.button("Download NPZ")).to_be_visible()
    expect(user.button("Download MAT")).to_have_count(0)


def test_fifty_models_are_searched_paged_and_deleted_by_keyboard(user, api, tmp_path):
    base = heater.MODELS["barometer"]()
    for index in range(49):
        api.add_model(replace(base, name=f"pump no{index:02}"))
    replace(base, name="pump no49").save(tmp_path / "pump.npz")
    user.enter("models")
    user.upload("pump.npz", b"no model")
    user.sees("Choose a .npz or .json file")
    user.upload("pump.npz", (tmp_path / "pump.npz").read_bytes())
    assert user.shown_id
    user.click("Models")
    user.fill({"Search models": "PUMP"})
    user.click("Older")
    user.fits_a_phone()
    user.click("pump no10")
    expect(user.page.get_by_role("heading", level=1)).to_have_text("pump no10")
    assert user.page.evaluate("scrollY") == 0

    user.click("Models")
    user.fill({"Search models": "no07"})
    expect(user.page.get_by_role("listitem")).to_have_count(1)
    user.press("Tab", "Tab", "Enter", "Escape")
    expect(user.button("Delete pump no07")).to_be_focused()
    assert api.models(search="no07")
    user.press("Enter", "Tab", "Enter")
    user.sees("No model matches “no07”")
    assert not api.models(search="no07")


def test_a_dialog_stays_open_however_soon_it_is_opened_again(user, model):
    user.enter(f"{model('barometer')}/downloads")
    within_a_frame = """async (opener) => {
      const dialog = () => document.querySelector("dialog[open]");
      const frame = () => new Promise(requestAnimationFrame);
      const escape = () => dialog().requestClose();
      const keep = () => dialog().querySelector("button").click();
      const open = [];
      for (const leave of [escape, keep]) {
        for (const act of [() => opener.click(), leave, () => opener.click()]) await act();
        await frame().then(frame);
        open.push(Boolean(dialog()));
      }
      return open;
    }"""
    assert user.button("Delete barometer").evaluate(within_a_frame) == [True, True]


def test_a_wrong_or_expired_token_leads_to_the_sign_in_and_back(user, solver):
    user.page.goto(f"{user.url}/#token=old")
    for token in ("wrong", "Schlüssel…"):
        user.fill({"Token": token})
        user.click("Sign in")
        user.is_told("Token", "That token is not right")
    user.fill({"Token": TOKEN})
    user.click("Sign in")
    expect(user.button("Sign out")).to_be_visible()
    user.go(f"jobs/new?solver={solver.id}")
    user.fill(RUNS | {"Name": "half done"})
    user.page.evaluate("sessionStorage.token = 'expired'")
    user.click("Show the cost")
    user.sees("no longer takes your token")
    user.fill({"Token": TOKEN})
    user.press("Enter")
    expect(user.field("Name")).to_have_value("half done")


def test_a_reader_can_ask_but_gets_no_button_that_changes_anything(user, solver, model):
    user.enter(model("linear"), token="reader")
    expect(user.chart("junction")).to_be_visible()
    assert "reader" not in user.page.url
    for path, text in ((model("linear"), "Peaks"), ("", "bar"), (f"solvers/{solver.id}", "cpu")):
        user.go(path)
        user.sees(text)
        expect(user.page.get_by_text(re.compile("^(Delete|Rename|Cancel|New job)$"))).to_have_count(
            0
        )


def test_no_string_can_become_markup(user):
    user.page.goto(user.url)
    with pytest.raises(Exception, match="TrustedHTML"):
        user.page.evaluate("document.body.innerHTML = '<b>'")
