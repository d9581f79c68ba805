import json
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import romcert
from romcert_client import Client
from tests.support.processes import ROOT, TOKEN, run_cli
from tests.support.programs import require
from tests.support.rod import INPUT
from tests.support.steady import fin_temperatures

MARKUP = "<img src=x onerror=alert(1)></title>=SUM(A1)"
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    """Fails if the page raises, opens a dialog, or asks for anything but our own server or file."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"))
        page = browser.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        own = ("http://127.0.0.1", "file:", "data:", "blob:")
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        yield page
        browser.close()
    assert not faults


def test_sign_in_submit_watch_predict_and_download(page, lab):
    worker, server = lab.rod(seconds=0.03), lab.coordinator()
    page.goto(server.url)
    for token in ("wrong", TOKEN):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("No jobs yet" if token == TOKEN else "not right")).to_be_visible()
    page.get_by_label("Worker URL").fill(worker.url)
    page.get_by_role("button", name="Add solver").click()
    expect(page.get_by_text("40 states")).to_be_visible()

    page.get_by_role("link", name="New job").click()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_label("Steps").fill("60")
    further = {
        "outputs": np.eye(40)[:2].tolist(),
        "output_names": ["inlet [K]", MARKUP],
        "affine": True,
    }
    page.get_by_label("Further options").fill(json.dumps(further))
    page.get_by_role("button", name="Submit job").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    expect(page.get_by_text("of about")).to_be_visible()
    page.get_by_role("link", name="Open model").first.click(timeout=60_000)

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.get_by_text("For every input in scope")).to_be_visible()
    page.get_by_role("button", name="Predict").click()
    for label in further["output_names"]:
        expect(page.get_by_role("img", name=f"{label}, in its error band")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="NPZ").click()
    assert romcert.load(download.value.path()).name == MARKUP

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_steady_job_needs_no_inputs_and_its_model_answers_in_numbers(page, lab):
    worker, server = lab.worker(f"{ROOT}/tests/support/steady.py:fin"), lab.coordinator()
    with Client(server.url, token=TOKEN) as client:
        client.add_solver(worker.url)
    page.goto(f"{server.url}/#token={TOKEN}")
    expect(page.get_by_text("400 states · steady")).to_be_visible()
    page.get_by_role("link", name="New job").click()
    page.get_by_label("h, to").fill("5")
    expect(page.get_by_label("Steps")).to_be_hidden()
    page.get_by_role("button", name="Submit job").click()
    page.get_by_role("link", name="Open model").first.click(timeout=60_000)
    page.get_by_role("button", name="Predict").click()
    root, bound = map(float, page.get_by_text("±").first.inner_text().split("±"))
    assert abs(root - fin_temperatures(k=210, h=5, q=5)[0]) <= bound < 0.5


def test_a_solvers_message_stays_text_and_a_reader_gets_no_buttons(page, lab, tmp_path):
    (tmp_path / "bad.py").write_text(f"def step(x, u):\n    raise ValueError({MARKUP!r})")
    worker = lab.worker(f"{tmp_path}/bad.py:step", "--state-size", 1, "--input-size", 1, "--dt", 1)
    server = lab.coordinator(ROMCERT_READ_TOKEN="reader")
    with Client(server.url, token=TOKEN) as client:
        client.learn(client.add_solver(worker.url), inputs=[INPUT])
    page.goto(f"{server.url}/#token=reader")
    expect(page.get_by_text(MARKUP)).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)
    assert "reader" not in page.url


def test_the_report_is_one_file_in_which_names_stay_text(page, heat_model, tmp_path):
    provenance = heat_model.provenance | {"method": MARKUP}
    replace(heat_model, name=MARKUP, provenance=provenance).save(tmp_path / "model.npz")
    assert run_cli("report", tmp_path / "model.npz").returncode == 0
    page.goto((tmp_path / "model.html").as_uri())
    expect(page.get_by_text(MARKUP)).to_have_count(2)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
