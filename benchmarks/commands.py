"""The `romcert` command from a cold start. Its floor is Python's start with NumPy, and the same
work in a process that is warm."""

import contextlib
import gc
import io
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import specimens
from benchmarks.files import write_table
from benchmarks.specimens import LARGE, LONG, SMALL, WIDE
from benchmarks.survey import cost, row
from romcert_client.__main__ import main

FLOOR = "importing NumPy, and the work"


def launched(*words):
    """As when it is installed, with the bytecode at hand."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *map(str, words)]
    return cost(partial(subprocess.run, command, env=env, check=True, capture_output=True))


def warm(*words):
    def work():
        with (
            mock.patch.object(sys, "argv", ["romcert", *map(str, words)]),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(SystemExit),
        ):
            main()
        gc.enable()

    return cost(work, least=2)


def cases(folder):
    """For each piece of work, the command line at each size."""

    def saved(name, model):
        model.save(path := folder / f"{name}.npz")
        return path

    def sets(count):
        values, path = specimens.parameter_sets(count), folder / f"{count}.csv"
        np.savetxt(path, np.column_stack([*values.values()]), "%.6g", ",", header=",".join(values))
        return path

    models = {size.name: saved(size.name, size.model) for size in (SMALL, WIDE, LARGE)}
    sizes = SMALL, LONG, replace(WIDE, steps=1000), LARGE
    tables = {size.name: write_table(folder / f"{size.name}.csv", size) for size in sizes}
    runs = {name: [models.get(name, models["small"]), table] for name, table in tables.items()}
    runs["nonlinear"] = [saved("nonlinear", specimens.nonlinear()), tables["small"]]
    runs["parametric"] = [saved("range", specimens.parametric()), tables["small"], "-p", "h=0.05"]
    steady, out = saved("steady", specimens.steady()), ["-o", folder / "out.csv"]
    runs |= {f"{count:,} sets": [steady, sets(count)] for count in (100, 100_000)}
    short = models["large"], write_table(folder / "short.csv", replace(LARGE, steps=20))
    limit = ["--limit", "T < 500 degC"]
    held = {s.name: [f"-ichip{i}=5" for i in range(s.inputs)] for s in (SMALL, WIDE, LARGE)}
    return {
        "--help": {"": ["--help"]},
        "show": {name: ["show", models[name]] for name in ("small", "large")},
        "predict": {name: ["predict", *words, *out] for name, words in runs.items()},
        "predict --limit, in another unit": {
            name: ["predict", *runs[name], *limit] for name in ("small", "large")
        },
        "predict -o run.pvd": {"large": ["predict", *short, "-o", folder / "run.pvd"]},
        "worst-case": {name: ["worst-case", path, *out] for name, path in models.items()},
        "steady-state": {name: ["steady-state", models[name], *held[name]] for name in models},
        "frequency-response": {"small": ["frequency-response", models["small"], *out]},
        "report": {"small": ["report", models["small"]]},
        "export, as C": {"small": ["export", models["small"], folder / "model.c"]},
    }


def measure():
    numpy = min(launched("-c", "import numpy") for _ in range(3))

    def cells(lines):
        for name, words in lines.items():
            floor = numpy + warm(*words)
            yield name, launched("-m", "romcert_client", *words), floor

    with tempfile.TemporaryDirectory() as folder:
        for work, lines in cases(Path(folder)).items():
            yield row(f"romcert {work}", FLOOR, cells(lines), at_most=2 if work == "--help" else 8)
