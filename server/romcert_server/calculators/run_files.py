"""A prediction as a file. Each takes the body of a prediction, and uses what applies to it."""

import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from romcert.errors import InvalidInput
from romcert.export import paraview, results
from romcert.export.csv_text import write_table
from romcert.model import Run
from romcert.wire.predictions import Wanted
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Parcel, Result
from romcert_server.calculators.runs import request, run_of


def table(path: Path, body: Parcel) -> Result:
    model, asked, sets = loaded(path), request(body), None
    states = bool(asked.states or asked.entries or model.outputs is None)
    wanted = Wanted(states=states, entry_bound=bool(asked.entries), entries=asked.entries or None)
    if model.system.steady:  # a row for each set, even for a single one
        sets = results.sets_of(model, asked.parameters or {})
        asked = asked.model_copy(update={"parameters": sets})
    run = run_of(model, asked, wanted, binary=False)
    with _reply_file(".csv") as file:
        if asked.entries:
            _write_entries(run, asked.entries, file)
        else:
            results.write_run(run, file, states, sets)
    return Result(file, "text/csv")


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
    with _reply_file(".zip") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("run.pvd", listing)
        for name, pieces in steps:
            archive.writestr(name, b"".join(pieces))
    return Result(file, "application/zip")


def picture(path: Path, body: Parcel, step: int | None, of: str | None) -> Result:
    from romcert.report.fields import field_picture  # matplotlib is slow to import

    run = run_of(loaded(path), request(body), Wanted(), binary=True)
    return Result(field_picture(run, step, of and of.removeprefix("field:")), "image/png")


@contextmanager
def _reply_file(suffix: str) -> Iterator[Path]:
    """In the calculator's own folder. Once it is complete, the reply takes it away."""
    path = Path(gettempdir(), secrets.token_hex(8) + suffix)
    try:
        yield path
    except BaseException:
        path.unlink(missing_ok=True)
        raise
