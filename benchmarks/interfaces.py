"""Start-up, and the same prediction through each interface."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import romcert
from benchmarks.table import Row, seconds
from romcert_client import Client
from romcert_solvers import examples
from tests.support.processes import TOKEN, Lab

COMMAND = Path(sys.executable).with_name("romcert")


def launched(*command):
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), 7)


def measure():
    problem = examples.implicit_pipe()
    model = romcert.learn(
        problem.solver,
        inputs=problem.training_inputs,
        rank=12,
        outputs=np.ones(10_000),
        affine=True,
    )
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        model.save(path := Path(folder, "model.npz"))
        np.savetxt(table := Path(folder, "inputs.csv"), problem.test_input, delimiter=",")
        numpy = launched(sys.executable, "-c", "import numpy")
        code = f"import romcert; romcert.load({str(path)!r}).predict([[1] * 5] * 1000)"
        for work, command, limit in (
            ("romcert --help", [COMMAND, "--help"], 2),
            ("load and predict", [sys.executable, "-c", code], 8),
            (
                "romcert predict",
                [COMMAND, "predict", path, table, "-o", Path(folder, "out.csv")],
                8,
            ),
        ):
            yield Row(
                f"Start-up: {work}", launched(*command) / numpy, "× importing NumPy", at_most=limit
            )

        with Client(lab.coordinator().url, token=TOKEN) as client:
            id = client.add_model(model).id
            for steps in (1000, 100_000):
                inputs = np.resize(problem.test_input, (steps, 5))
                own = seconds(lambda inputs=inputs: model.predict(inputs))
                sdk = seconds(lambda inputs=inputs: client.predict(id, inputs))
                body = {"inputs": inputs.tolist()}
                json = seconds(
                    lambda body=body: client.transport.send(
                        "POST", f"/v1/models/{id}/predict", json=body
                    ).json(),
                    2,
                )
                detail = f"{1e3 * sdk:.0f} ms; as JSON, {json / own:.0f} times"
                yield Row(
                    f"Predicting {steps:,} steps through the SDK",
                    sdk / own,
                    "× in process",
                    detail=detail,
                )
