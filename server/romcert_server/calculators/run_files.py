"""A prediction as a file. Each takes the body of a prediction, and uses what applies to it."""

import zipfile
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import numpy as np

from romcert.errors import InvalidInput
from romcert.export import paraview, results
from romcert.export.csv_text import write_table
from romcert.model import Run
from romcert.model.steady import parameter_sets
from romcert.wire.predictions import Wanted
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Parcel, Result
from romcert_server.calculators.runs import request, run_of


def table(path: Path, body: Parcel) -> Result:
    model, asked, sets = loaded(path), request(body), None
    states = bool(asked.states or asked.entries or model.outputs is None)
    wanted = Wanted(states=states, entry_bound=bool(asked.entries), entries=asked.entries or None)
    run, parameters = run_of(model, asked, wanted, binary=False), model.dynamics.parameters
    if model.system.steady:
        columns = np.atleast_2d(parameter_sets(parameters, asked.parameters or {})).T
        sets = {each.name: column for each, column in zip(parameters, columns, strict=True)}
        run = model.predict(parameters=sets, bound=asked.bound)
    with TemporaryDirectory() as folder:
        file = Path(folder, "run.csv")
        if asked.entries:
            _write_entries(run, asked.entries, file)
        else:
            results.write_run(run, file, states, sets)
        return Result(file.read_bytes(), "text/csv")


def _write_entries(run: Run, entries: list[int], path: Path) -> None:
    if run.reduced.ndim == 3:
        raise InvalidInput("Chosen entries are written for one run through time. Use `predict`.")
    columns, system = [run.times, run.states(entries=entries)], run.model.system
    header = [system.time, *map(system.entry, entries)]
    if (bounds := run.entry_bound(entries=entries)) is not None:
        columns, header = [*columns, bounds], [*header, *(each.bound for each in header[1:])]
    write_table(path, [each.label for each in header], [np.column_stack(columns)])


def series(path: Path, body: Parcel) -> Result:
    model = loaded(path)
    paraview.mesh_of(model.system)
    run = run_of(model, request(body), Wanted(states=True, entry_bound=True), binary=True)
    listing, steps = paraview.series(run, "run")
    # Its files are deflated already.
    with NamedTemporaryFile(delete=False) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("run.pvd", listing)
        for name, pieces in steps:
            archive.writestr(name, b"".join(pieces))
    return Result(Path(file.name), "application/zip")


def picture(path: Path, body: Parcel, step: int | None, of: str | None) -> Result:
    from romcert.report.fields import field_picture  # matplotlib is slow to import

    run = run_of(loaded(path), request(body), Wanted(), binary=True)
    return Result(field_picture(run, step, of and of.removeprefix("field:")), "image/png")
