"""How long an export takes, and how fast the exported code steps."""

import ctypes
import io
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import savemat

from benchmarks import specimens
from benchmarks.specimens import LARGE, SMALL, WIDE
from benchmarks.survey import compared, cost, row
from romcert.export import c_source, export, exported
from tests.support.fmus import instance

DRIVER = """
void run(const double *inputs, long steps) {
    static romcert_model m;
    romcert_init(&m, NULL);
    for (long k = 0; k < steps; k++) romcert_step(&m, inputs + k * ROMCERT_INPUTS);
}
"""


def compiled(source, library):
    command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", library, "-lm"]
    subprocess.run(command, input=source, text=True, check=True)
    return library


def fmu(folder, suffix, size):
    plain = partial(compiled, c_source(size.model), folder / "plain.so")
    return partial(exported, size.model, suffix), plain


def c_file(size):
    numbers = np.random.default_rng(0).standard_normal(c_source(size.model).count(","))
    return partial(exported, size.model, "c"), partial(np.savetxt, io.BytesIO(), numbers[None])


def mat_file(size):
    model = size.model
    arrays = {"A": model.operators.linear, "C": model.outputs.matrix, "V": model.basis}
    for side in model.system.inputs, model.system.outputs:
        arrays[side[0].name] = np.array([[each.name, each.unit] for each in side], object)
    return partial(exported, model, "mat"), lambda: savemat(io.BytesIO(), arrays)


def steppers():
    for size in (
        replace(SMALL, steps=10_000),
        replace(WIDE, steps=1000),
        replace(LARGE, steps=10_000),
    ):
        yield size.name, size.model, size.signal
    yield "nonlinear", specimens.nonlinear(), replace(SMALL, steps=10_000).signal


def in_python(model, signal):
    """The code holds the bound only of a linear model."""
    return cost(
        partial(model.predict, signal, bound=model.certificate.kind != "statistical"), least=2
    )


def c_steps(folder):
    for name, model, signal in steppers():
        library = ctypes.CDLL(compiled(c_source(model, "model") + DRIVER, folder / f"{name}.so"))
        own = cost(partial(library.run, signal.ctypes, ctypes.c_long(len(signal))))
        yield name, own / len(signal), in_python(model, signal) / len(signal)


def fmu_steps(folder):
    """In one call, so that the importer's own time does not count."""
    for name, model, signal in steppers():
        export(model, path := folder / f"{name}.fmu")
        with instance(path) as running:

            def run(model=model, signal=signal, running=running):
                running.fmu.reset()
                running.start()
                running.set(chip0=5.0)
                running.fmu.doStep(0, len(signal) * model.dt)

            yield name, cost(run) / len(signal), in_python(model, signal) / len(signal)


def measure():
    models = SMALL, WIDE, LARGE
    with tempfile.TemporaryDirectory() as name:
        folder, compiling = Path(name), "cc for one platform"
        yield compared(
            "Export an FMU 2 for six platforms", compiling, partial(fmu, folder, "fmu"), models
        )
        yield compared(
            "Export an FMU 3 for six platforms",
            compiling,
            partial(fmu, folder, "fmi3.fmu"),
            [SMALL],
        )
        yield compared("Export C", "numpy.savetxt", c_file, models)
        yield compared("Export MAT", "SciPy", mat_file, models)
        yield row("A step of the exported C", "predict", c_steps(folder))
        yield row("A step of the FMU", "predict", fmu_steps(folder))
