"""The names of a model's quantities, and those of the package."""

import pytest

import romcert
from romcert.spec import JobSpec, Options
from romcert.system import Quantity
from tests.support.rod import INPUT, SIZE, rod


@pytest.mark.parametrize("file", ["model.npz", "model.json"])
def test_names_and_units_reach_the_model_its_file_and_its_notes(tmp_path, file):
    fields = [{"name": "T", "size": SIZE, "unit": "K"}]
    solver = rod(input_names=["cpu [W]"], fields=fields, units={"time": "s", "job": "m"})
    options = {"outputs": [1] * SIZE, "output_names": ["sum [K]"], "parameters": {"job": 1}}
    model = romcert.learn(solver, inputs=[INPUT], rank=3, input_range=(-1, 1), **options)
    model.save(tmp_path / file)
    for each in model, romcert.load(tmp_path / file):
        labels = {"inputs": ["cpu [W]"], "outputs": ["sum [K]"], "parameters": ["job [m]"]}
        assert each.summary()["labels"] == labels | {"time": "time [s]"}
        assert each.system.entry(2) == Quantity("T_3", "K")
        assert "cpu in [-1, 1] W" in each.predict(5 * INPUT).note
        assert "cpu in [-1, 1] W" in " ".join(each.certificate.scope)


def test_the_job_renames_the_solvers_inputs_but_not_their_number():
    solver, options = rod(input_names=["cpu [W]"]), {"inputs": [INPUT], "rank": 3}
    model = romcert.learn(solver, input_names=["gpu"], **options)
    assert model.system.inputs == (Quantity("gpu"),)
    with pytest.raises(romcert.InvalidInput, match="2 names for 1 input"):
        romcert.learn(solver, input_names=["cpu", "gpu"], **options)


def test_dir_shows_the_public_names():
    assert {"learn", "load", "FunctionSolver", "Session", "Plan"} <= set(dir(romcert))
    assert not {"TYPE_CHECKING", "import_module", "lazy_loader"} & set(dir(romcert))


def test_every_option_is_a_typed_and_described_keyword():
    assert Options.__annotations__.keys() == JobSpec.model_fields.keys()
    for name, field in JobSpec.model_fields.items():
        assert field.description
        assert f"\n{name}: " in romcert.learn.__doc__
