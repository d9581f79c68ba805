"""What the API answers about a stored model, and how its lists are searched."""

import io
import zipfile
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
from romcert.wire.api import Forbidden
from romcert.wire.predictions import Outline, Prediction
from romcert_client import Client
from tests.support.checks import trajectory
from tests.support.models import FORMS, random_model
from tests.support.plate import IDS, plate
from tests.support.processes import TOKEN, run_cli

INPUTS = np.sin(np.arange(20) / 3)[:, None]
SOLVER = plate(
    input_names=["power [W]"], units={"time": "s"}, outputs=np.eye(31)[:1], output_names=["tip [K]"]
)
TRUTH = trajectory(SOLVER, INPUTS)


@pytest.fixture(scope="module")
def model():
    return romcert.learn(SOLVER, horizon=20, input_range=(-1, 1), rank=3)


@pytest.fixture(scope="module")
def stored(coordinator, model):
    with Client(coordinator.url, token=TOKEN) as client:
        return client.add_model(model)


@pytest.fixture
def reader(coordinator):
    with Client(coordinator.url, token="reader") as client:
        yield client


@pytest.fixture
def ask(reader, stored):
    def send(route, **options):
        verb = "POST" if options.keys() & {"json", "content"} else "GET"
        return reader.transport.send(verb, f"/v1/models/{stored.id}/{route}", **options)

    return send


@pytest.mark.parametrize(
    "chosen", [{}, {"steps": [-1, 4]}, {"entries": np.array([30, 2])}, {"steps": 7, "entries": 5}]
)
def test_chosen_entries_come_with_bounds_that_hold(reader, stored, model, chosen):
    found = reader.predict(stored, INPUTS, states=True, entry_bound=True, **chosen)
    rows, columns = chosen.get("steps", range(21)), chosen.get("entries", range(31))
    part = np.ix_(np.atleast_1d(rows), np.atleast_1d(columns))
    assert_allclose(found.entry_bound, model.predict(INPUTS).entry_bound()[part])
    assert found.states.shape == TRUTH[part].shape
    assert (np.abs(found.states - TRUTH[part]) <= found.entry_bound).all()


def test_an_entry_is_found_by_its_node_and_a_wrong_one_is_refused(reader, stored, ask):
    label = f"T at node {IDS[3]} [K]"
    assert ask("entries", params={"search": f"t {IDS[3]}"}).json() == [{"index": 3, "label": label}]
    assert reader.predict(stored, INPUTS, states=True, entries=[3]).entry_labels == [label]
    for wrong, cause in ({"steps": 21}, "no step 21"), ({"entries": 31}, "entries must lie"):
        with pytest.raises(romcert.InvalidInput, match=cause):
            reader.predict(stored, INPUTS, states=True, **wrong)


def test_peaks_and_limits_agree_with_the_solver(ask):
    top = TRUTH[:, :12].max()
    limits = [f"T < {top + 5 - 273.15} degC", f"T < {top - 5} K"]
    body = {"inputs": INPUTS.tolist(), "peaks": True, "limits": limits}
    found = Prediction.model_validate(ask("predict", json=body).json())
    assert [each.name for each in found.highest] == ["T", "q", "clock", "tip"]
    assert found.highest[0].low <= top <= found.highest[0].high
    assert found.lowest[3].low <= TRUTH[:, 0].min() <= found.lowest[3].high
    assert [each.answer for each in found.limits] == ["holds", "fails"]


def test_the_worst_input_takes_the_solver_to_the_worst_case(reader, stored):
    found = reader.worst_case(stored, limits="T < 1000 K")
    assert (found.names, bool(found.limits[0])) == (["tip", "T"], True)
    reached = trajectory(SOLVER, found.high_inputs[0])[:, 0].max()
    assert 0.99 * found.high[0] <= reached <= found.high[0]


def test_the_steady_state_and_the_frequency_response_are_the_solvers(reader, stored):
    rates, loads = np.linspace(0.2, 0.9, 31), np.cos(np.arange(31))
    found = reader.steady_state(stored, [0.5], states=True, entry_bound=True, peaks="T")
    assert (np.abs(found.states - 0.5 * loads / (1 - rates)) <= found.entry_bound).all()
    assert (found.highest[0].time, found.entry_bound.max() < np.inf) == (None, True)
    response = reader.frequency_response(stored, [0.1, 0.7], entries=[30])
    exact = loads[30] / (np.exp(2j * np.pi * response.frequencies * 0.5) - rates[30])
    assert_allclose(response.gain.ravel(), np.abs(exact), rtol=1e-6)


def test_a_prediction_comes_as_a_table_a_series_and_a_picture(ask, model, tmp_path):
    body, run = {"inputs": INPUTS.tolist()}, model.predict(INPUTS)
    header, *rows = ask("predict/csv", json=body).text.splitlines()
    assert header == "time [s],tip [K],tip_bound [K],error_bound"
    assert_array_equal(np.loadtxt(rows, delimiter=",")[:, 1:2], run.outputs)
    header, *rows = ask("predict/csv", json=body | {"entries": [1]}).text.splitlines()
    assert header == "time [s],T at node 107 [K],T at node 107_bound [K]"
    assert_allclose(np.loadtxt(rows, delimiter=",")[:, 2], run.entry_bound()[:, 1])

    zipfile.ZipFile(io.BytesIO(ask("predict/vtk", json=body).content)).extractall(tmp_path)
    last = ElementTree.parse(tmp_path / "run.pvd").findall(".//DataSet")[20].get("file")
    assert_allclose(meshio.read(tmp_path / last).point_data["T"], run.states(20)[:12])
    picture = ask("predict/png", json=body, params={"of": "field:q", "step": 3})
    assert picture.content.startswith(b"\x89PNG")


def test_a_steady_models_table_has_a_row_for_each_set(client):
    solver = romcert.SteadySolver(lambda k: [k, 1 / k], state_size=2, parameters={"k": (1, 2)})
    route = f"/v1/models/{client.add_model(romcert.learn(solver)).id}"
    assert all(client.transport.send("GET", f"{route}/outline").json()["refusals"].values())
    sent = client.transport.send("POST", f"{route}/predict/csv", json={"parameters": {"k": 1.25}})
    row = np.loadtxt(sent.text.splitlines()[1:], delimiter=",")
    assert_allclose(row[:3], [1.25, 1.25, 0.8], atol=row[3])


def test_the_outline_and_the_exports_say_what_a_model_has(client, stored, ask):
    outline = Outline.model_validate(ask("outline").json())
    assert [(each.key, each.first, each.on) for each in outline.fields] == [
        ("field:T", 0, "nodes"),
        ("field:q", 12, "cells"),
        ("field:clock", 30, None),
    ]
    assert not any(outline.refusals.values())
    (mat,) = [each for each in client.exports(stored) if each.suffix == "mat"]
    assert "bound" in ask("export/mat").headers["Romcert-Note"] == " ".join(mat.lacks)

    other = client.add_model(random_model(**FORMS["parametric"]))
    refusals = client.transport.send("GET", f"/v1/models/{other.id}/outline").json()["refusals"]
    assert [route for route, reason in refusals.items() if not reason] == ["state"]
    exports = {each.suffix: each for each in client.exports(other)}
    assert (exports["c"].refusal, exports["mat"].needs_parameters) == (None, True)
    assert "only linear models" in exports["mat"].refusal


def test_a_table_is_converted_and_resampled_for_a_model_or_a_solver(client, lab, ask):
    table = b"time [s];Power [kW]\n0;0\n1;0,002\n2;0,002\n"
    found = ask("table", content=table, params={"name": "duty.csv", "hold": True}).json()
    assert_allclose(found["inputs"][:4], [[0], [0], [2], [2]])
    assert found["note"].startswith("duty.csv")
    with pytest.raises(romcert.InvalidInput, match=r"table.csv.*power"):
        ask("table", content=b"time,fan\n0,1\n1,2\n")

    solver = client.add_solver(lab.rod(input_names=["cpu [W]"]).url)
    sent = client.transport.send(
        "POST", f"/v1/solvers/{solver.id}/table", content=b"CPU [mW]\n5\n7"
    )
    assert_allclose(sent.json()["inputs"], [[0.005], [0.007]])
    outline = client.transport.send("GET", f"/v1/solvers/{solver.id}/outline").json()
    assert outline == {"inputs": ["cpu [W]"], "outputs": [], "own_inputs": None}


def test_a_state_is_read_from_one_column_or_a_vector(ask):
    def read(name, content):
        return ask("state", content=content, params={"name": name}).json()["initial_state"]

    def saved(array):
        np.save(stream := io.BytesIO(), array)
        return stream.getvalue()

    state = np.arange(31) / 4
    column = "\r\n".join(["start", *map(str, state)]).replace(".", ",").encode("utf-8-sig")
    assert read("x.csv", column) == read("x.NPY", saved(state[:, None])) == state.tolist()
    for name, content, cause in [
        ("x.csv", b"node,T\n7,300\n3,301\n", "x.csv: it has several columns"),
        ("x.npy", saved(np.ones((31, 2))), "as a vector"),
        ("x.npy", saved(state * np.nan), "x.npy.*NaN"),
        ("x.npy", saved(state[1:]), "30 values, and the state has 31"),
        ("x.npy", b"1\n2\n", "x.npy"),
    ]:
        with pytest.raises(romcert.InvalidInput, match=cause):
            read(name, content)


def test_only_a_writer_certifies_and_only_a_parametric_model(client, reader, stored):
    body = {"model": stored.id, "solver": "none", "parameters": {"h": 1}}
    with pytest.raises(Forbidden):
        reader.transport.send("POST", "/v1/jobs/certify", json=body)
    with pytest.raises(romcert.InvalidInput, match="over a range of parameters"):
        client.transport.send("POST", "/v1/jobs/certify", json=body)


def test_solvers_keep_their_names_and_lists_are_searched(client, heat_worker):
    solver = client.add_solver(heat_worker.url)
    before, found = solver.name, {"ROMCERT_URL": client.transport.url, "ROMCERT_TOKEN": TOKEN}
    try:
        assert "100%" in run_cli("solvers", solver.id, "--name", "Kühler 100%", **found).stdout
        assert client.add_solver(heat_worker.url).name == "Kühler 100%"
        assert [each.id for each in client.solvers(search="% KÜH")] == [solver.id]
        assert client.solvers(search="kühler other") == []
        inputs = np.linspace(0, 1, 300)
        job = client.learn(solver, inputs=[inputs], input_range=(0, 2), rank=2).cancel()
        assert [each.id for each in client.jobs(search="kühler")] == [job.id]
    finally:
        client.rename_solver(solver, before)
    with pytest.raises(romcert.InvalidInput, match="name"):
        client.rename_solver(solver, " ")
    shown = client.transport.send("GET", f"/v1/jobs/{job.id}/settings").json()
    assert shown == {"input_range": [0, 2], "inputs": [{"omitted": [300]}], "rank": 2}
    assert_array_equal(job.settings()["inputs"][0], inputs)

    ids = [client.add_model(random_model(f"Großer Flügel {i}")).id for i in range(3)]
    assert [each.id for each in client.models(search="grosser")] == ids[::-1]
    page = {"search": "flügel", "limit": 1, "offset": 1}
    assert client.transport.send("GET", "/v1/models", params=page).json()[0]["id"] == ids[1]
