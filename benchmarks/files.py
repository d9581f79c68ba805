"""Reading and writing models, tables, results and pictures, against the plain way to do so."""

import io
import json
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import meshio
import numpy as np
import openpyxl
from matplotlib.figure import Figure

import romcert
from benchmarks.specimens import DT, HUGE, LARGE, LONG, SMALL, WIDE
from benchmarks.survey import compared
from romcert.export import exported, results
from romcert.files import documents

MILLION = replace(LONG, name="a million rows", steps=10**6)
FEW_STEPS = replace(LARGE, steps=10)


def npz_saved(folder, size):
    arrays = documents.read_arrays(io.BytesIO(exported(size.model, "npz")))
    return partial(size.model.save, folder / "a.npz"), partial(np.savez, folder / "b.npz", **arrays)


def npz_loaded(folder, size):
    size.model.save(path := folder / "a.npz")
    return partial(romcert.load, path), lambda: dict(np.load(path))


def json_saved(folder, size):
    def plain():
        (folder / "b.json").write_text(json.dumps(size.model.to_tree(), default=np.ndarray.tolist))

    return partial(size.model.save, folder / "a.json"), plain


def json_loaded(folder, size):
    size.model.save(path := folder / "a.json")
    return partial(romcert.load, path), lambda: json.loads(path.read_bytes())


def table_of(size):
    """Its header and its rows, as a logger has them: with a time, and six digits."""
    header = ["time [s]", *(each.label for each in size.model.system.inputs)]
    return header, np.column_stack([DT * np.arange(size.steps), size.signal.round(5)])


def write_table(path, size):
    header, rows = table_of(size)
    path.write_text("\n".join([",".join(header), *(",".join(map(str, r)) for r in rows.tolist())]))
    return path


def csv_read(folder, size):
    path = write_table(folder / "a.csv", size)
    plain = partial(np.loadtxt, path, delimiter=",", skiprows=1)
    return partial(romcert.read_signal, path, size.model), plain


def xlsx_read(folder, size):
    book, (header, rows) = openpyxl.Workbook(write_only=True), table_of(size)
    sheet = book.create_sheet()
    for cells in header, *rows.tolist():
        sheet.append(cells)
    book.save(path := folder / "a.xlsx")

    def plain():
        return np.array([*openpyxl.load_workbook(path, read_only=True).active.values][1:])

    return partial(romcert.read_signal, path, size.model), plain


def csv_written(folder, states, size):
    run = size.model.predict(size.signal)

    def plain():
        values = [run.states()] if states else [run.outputs, run.output_bound]
        table = np.column_stack([run.times, *values, run.error_bound])
        np.savetxt(folder / "b.csv", table, delimiter=",")

    return partial(results.write_run, run, folder / "a.csv", states), plain


def npz_written(folder, size):
    run = size.model.predict(size.signal)

    def plain():
        np.savez(folder / "b.npz", states=run.states(), entry_bound=run.entry_bound())

    return partial(results.write_run, run, folder / "a.npz", True), plain


def series_written(folder, size):
    run, mesh = size.model.predict(size.signal), size.model.system.mesh

    def plain():
        cells = [(each.shape, each.nodes) for each in mesh.blocks]
        for step, (state, bound) in enumerate(zip(run.states(), run.entry_bound(), strict=True)):
            grid = meshio.Mesh(mesh.points, cells, {"T": state, "T_bound": bound})
            grid.write(folder / f"{step}.vtu")

    return partial(results.write_run, run, folder / "a.pvd", True), plain


def plain_picture(run, grid):
    """The three sides of the board that show, by matplotlib's own three dimensions."""
    figure = Figure(figsize=(10.8, 4))
    points = run.model.system.mesh.points.reshape(*grid, 3)
    for place, values in enumerate([run.states(-1), run.entry_bound(-1)], 1):
        axes = figure.add_subplot(1, 2, place, projection="3d")
        bar = figure.colorbar(axes.scatter([], [], c=[], vmin=values.min(), vmax=values.max()))
        for side in np.s_[-1], np.s_[:, 0], np.s_[:, :, -1]:
            colours = bar.mappable.to_rgba(values.reshape(grid)[side].T)
            axes.plot_surface(*points[side].T, facecolors=colours, rstride=1, cstride=1)
    figure.savefig(io.BytesIO(), format="png", dpi=160)


def picture(folder, size):
    run = size.model.predict(size.signal)
    ours = partial(results.write_run, run, folder / "a.png", True)
    return ours, partial(plain_picture, run, size.grid)


def report(size):
    def plain():
        plain_picture(size.model.predict(size.signal[:100]), size.grid)
        for _ in range(3):
            figure = Figure(figsize=(3.6, 2.9), layout="constrained")
            figure.subplots().semilogy(size.signal[:100, :2])
            figure.savefig(io.BytesIO(), format="svg")

    return partial(exported, size.model, "html"), plain


def measure():
    models, runs = (SMALL, WIDE, LARGE, HUGE), (SMALL, LONG, replace(WIDE, steps=2000))
    books = SMALL, replace(LONG, steps=20_000), replace(WIDE, steps=2000)
    with tempfile.TemporaryDirectory() as name:
        for work, peer, pair, sizes in (
            ("Save a model as NPZ", "NumPy", [npz_saved], models),
            ("Load a model from NPZ", "NumPy", [npz_loaded], models),
            ("Save a model as JSON", "json", [json_saved], models[:2]),
            ("Load a model from JSON", "json", [json_loaded], models[:2]),
            ("Read a signal from CSV", "numpy.loadtxt", [csv_read], (SMALL, WIDE, MILLION)),
            ("Read a signal from Excel", "openpyxl", [xlsx_read], books),
            ("Write outputs as CSV", "numpy.savetxt", [csv_written, False], runs),
            ("Write states as CSV", "numpy.savetxt", [csv_written, True], (SMALL, FEW_STEPS)),
            ("Write states as NPZ", "NumPy", [npz_written], (SMALL, LONG, LARGE)),
            ("Write a VTK series", "meshio", [series_written], (SMALL, replace(LARGE, steps=4))),
            ("Draw a field", "matplotlib", [picture], (SMALL, LARGE)),
        ):
            yield compared(work, peer, partial(pair[0], Path(name), *pair[1:]), sizes)
    yield compared("Write the report", "matplotlib", report, (SMALL, WIDE))
