"""The SDK takes and gives what the functions of `romcert` do."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romcert
import romcert_client
from romcert.export import FORMATS
from romcert.jobfile import JobFile
from romcert_client import Client
from tests.support.models import random_model
from tests.support.rod import INPUT, rod


def test_names_travel_from_a_worker_into_reports_plans_and_models(client, lab):
    remote = client.add_solver(lab.rod(input_names=["cpu [W]"]).url)
    options = {"inputs": [INPUT], "rank": 3, "affine": True}
    report, local = client.check(remote), romcert.check(rod())
    assert (type(report), report.fit) == (romcert.Report, True)
    assert report["repeatability"] == local["repeatability"]
    plan, local = client.plan(remote, **options), romcert.plan(rod(), **options)
    assert (type(plan), type(plan.report)) == (romcert.Plan, romcert.Report)
    assert repr(replace(plan, seconds=local.seconds)) == repr(local)
    assert client.learn(remote, **options).wait().system.labels()["inputs"] == ["cpu [W]"]


def test_a_remote_prediction_takes_the_integrator(client):
    model = random_model(degree=1, continuous=True)
    stored, inputs, times = client.add_model(model), np.ones((4, 2)), [0.1, 0.9]
    found = client.predict(stored, inputs, times=times, method="RK23")
    assert_allclose(found.reduced, model.predict(inputs, times=times, method="RK23").reduced)
    with pytest.raises(romcert.InvalidInput, match="no integrator 'Euler'"):
        client.predict(stored, inputs, times=times, method="Euler")
    with pytest.raises(romcert_client.NotFound):
        client.predict("0", inputs)


def test_the_api_offers_each_format_and_describes_each_option(client):
    assert list(client.transport.send("GET", "/v1/formats").json()) == list(FORMATS)
    route = f"/v1/models/{client.add_model(random_model()).id}/export"
    assert romcert.load(client.transport.send("GET", f"{route}/json").content).name == "random"
    with pytest.raises(romcert.InvalidInput, match=r"one of \.npz"):
        client.transport.send("GET", f"{route}/exe")
    schemas = client.transport.send("GET", "/openapi.json").json()["components"]["schemas"]
    shown = {name: each["description"] for name, each in schemas["JobSpec"]["properties"].items()}
    assert shown == {name: each.description for name, each in romcert.JobSpec.model_fields.items()}


@pytest.mark.parametrize("name", ["learn", "check", "plan"])
def test_the_sdk_spells_out_the_options(name):
    keywords = inspect.signature(getattr(Client, name)).parameters.keys()
    assert keywords >= romcert.JobSpec.model_fields.keys()


def test_remote_and_local_predictions_take_the_same_keywords():
    remote, local = (inspect.signature(each.predict).parameters for each in (Client, romcert.Model))
    assert {name: remote[name].default for name in local} == {
        name: each.default for name, each in local.items()
    }


def test_a_job_file_finds_its_columns_by_name(tmp_path):
    (tmp_path / "u.csv").write_text("fan,cpu [W]\n1.5,2.5\n3.5,4.5\n")
    (tmp_path / "job.toml").write_text('inputs = "u.csv"\ninput_names = ["cpu [W]", "fan"]')
    spec = JobFile.read(tmp_path / "job.toml").spec(tmp_path, None)
    assert_array_equal(spec.inputs[0], [[2.5, 1.5], [4.5, 3.5]])


def test_options_with_names_and_units_are_stored_in_numbers(client, lab):
    remote = client.add_solver(lab.rod(input_names=["cpu [W]"]).url)
    worded = {"horizon": f"{20_000 * remote.info.dt:g} ms", "input_range": {"CPU": "0..500 mW"}}
    body = {"solver": remote.id, "kind": "plan", "spec": worded}
    by_http = client.transport.send("POST", "/v1/jobs", tree=body).json()["id"]
    for id in by_http, client.submit("plan", remote.id, romcert.JobSpec(**worded)).id:
        stored = client.transport.send("GET", f"/v1/jobs/{id}/settings").json()
        assert stored == {"horizon": 20, "input_range": [[0, 0.5]]}
    assert client.plan(remote, **worded).horizon == 20
    with pytest.raises(romcert.InvalidInput, match="no input 'fan'"):
        client.learn(remote, horizon=5, input_range={"fan": (0, 1)})
