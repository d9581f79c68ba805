"""The kind `openfoam`: one launch of a case, and what it wrote."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from romcert.arrays import Matrix, Parameters, Vector
from romcert.errors import InvalidInput, SolverError
from romcert.schema import Record
from romcert.wire.info import StateField
from romcert_solvers.adapters.blocks import require_times
from romcert_solvers.adapters.decks import Clock, Deck, Probe, Varied
from romcert_solvers.adapters.foam.dictionary import Dictionary, FoamFile, read_dictionary
from romcert_solvers.adapters.foam.polymesh import PolyMesh
from romcert_solvers.adapters.foam.times import time_folders
from romcert_solvers.adapters.foam.tokens import read_text, stored
from romcert_solvers.adapters.launching import LOG
from romcert_solvers.adapters.openfoam.control import Control, logs_of_steps
from romcert_solvers.adapters.openfoam.fields import Start, cell_values, components, unit
from romcert_solvers.adapters.openfoam.loads import Loads
from romcert_solvers.adapters.openfoam.settings import Setting, condition, rewrite
from romcert_solvers.adapters.outputs import Selection, by_number
from romcert_solvers.adapters.workspace import Launch, Workspace

DEBIAN = "/usr/share/openfoam"
"""Its programs run outside an OpenFOAM shell, once they are told this."""
SCALAR_SOLVERS = ("laplacianFoam", "scalarTransportFoam")
"""T is all that they carry from step to step."""
TIMELESS = {"fixedValue", "fixedGradient", "zeroGradient", "mixed", "inletOutlet", "empty"}
TIMELESS |= {"symmetry", "symmetryPlane", "wedge", "cyclic"}
"""Types of patches that neither know the time nor keep a history."""
LAGGING = {"fixedGradient", "uniformFixedGradient", "mixed", "inletOutlet"}
"""Types whose values follow from the last solve. A restart would not bring those back."""


class CellOutput(Probe):
    patch: str | None = None
    next_to: str | None = None


class Chosen(Record):
    name: str
    unit: str | None = None
    scale: PositiveFloat | None = None


class OpenFoam(Deck):
    case: str = "."
    start: float | None = None
    fields: list[str | Chosen] = []
    inputs: Mapping[str, Setting] = {}
    parameters: Mapping[str, Setting] = {}
    outputs: Mapping[str, CellOutput] = {}
    units: dict[str, str] = {"time": "s"}

    def read(self, folder: Path, resources: ExitStack) -> "Case":
        return Case(self, folder / self.case, resources)


class Case:
    def __init__(self, config: OpenFoam, source: Path, resources: ExitStack) -> None:
        self._control = control = Control.read(source, config.start)
        self.clock = _clock(config, control)
        self.inputs: Mapping[str, Varied] = config.inputs
        self._first = f"{control.start:.12g}"
        self._launch = _launch(config, source, control, self._first)
        self.sources = [source / name for name in self._launch.files]
        self._workspace = Workspace.open(self._launch, source, resources)
        scalar = control.entries.word("application", "") in SCALAR_SOLVERS
        for name, each in config.inputs.items():
            if scalar and each.patch and each.field not in (None, "T"):
                raise InvalidInput(
                    f"This solver keeps {each.field} fixed: {name!r} can only be a parameter."
                )
        with self._workspace.folder() as folder:
            self._cells = PolyMesh.read(folder / "constant/polyMesh")
            start = Start(folder / self._first)
            wanted = config.fields or (["T"] if scalar else start.names)
            chosen = [Chosen(name=each) if isinstance(each, str) else each for each in wanted]
            self._own = {each.name: start.field(each.name) for each in chosen}
            self.fields = [self._described(each) for each in chosen]
            self.start = self._state(start.folder)
            self._loads = Loads(
                config.inputs, config.parameters, start, [*self._own], self._cells.patches
            )
            self._try_parameters(config.parameters, folder)
        self.mesh = self._cells.mesh()
        self.restarts = scalar and control.euler and self._timeless(source) and not self._lags()

    def own_inputs(self, times: Vector) -> Matrix:
        return self._loads.own_inputs(self._control.start + times)

    def first_inputs(self, increment: float) -> Matrix:
        # A step that depends on the cells alone reads no patch at its start.
        return np.empty((2, 0)) if self.restarts else self.own_inputs(np.array([0, increment]))

    def states(self, start: Vector | None, inputs: Matrix, values: Parameters) -> Iterator[Vector]:
        control, clock = self._control, self.clock
        if clock is None:
            increment, period = control.timing
            clock = Clock(increment, max(round(period / increment), 1), 1)
        increments = len(inputs) if self.clock else clock.substeps
        times = control.start + clock.times(increments)
        with self._workspace.folder() as folder:
            first = folder / self._first
            self._loads.write(first, times if self.clock else times[:1], inputs, values)
            if start is not None:
                _restart_from(first / "T", start)
            # This holds the count of steps so far, by which OpenFOAM decides when to write.
            stored(first / "uniform/time").unlink(missing_ok=True)
            timing = control.lasting(clock.increment, increments, clock.substeps)
            rewrite(folder, path := folder / "system/controlDict", read_text(path) + timing)
            self._workspace.run(self._launch.command, folder)
            yield from self._read(folder, self.start if start is None else start, times)

    def select(self, output: CellOutput, field: StateField) -> Selection:
        cells, patch = self._cells, output.patch or output.next_to
        if output.point is not None:
            if (cell := cells.cell_at(output.point)) is None:
                raise InvalidInput("The point lies outside the mesh.")
            return Selection(np.array([cell]))
        if patch is None:
            sites = by_number(output, field).sites
            return Selection(sites, cells.volumes()[sites])
        kind = self._type(self._own[field.name], patch)
        if output.patch and kind != "zeroGradient":
            raise InvalidInput(
                f"The model knows cells, and only a zeroGradient patch has their values. This one "
                f'is {kind}. For the cells along it, write next_to = "{patch}".'
            )
        faces = cells.patches[patch].faces
        sites, places = np.unique(cells.owners[faces], return_inverse=True)
        areas = np.bincount(places, np.linalg.norm(cells.areas[faces], axis=1))
        return Selection(sites, areas.astype(float))

    def _described(self, chosen: Chosen) -> StateField:
        field = self._own[chosen.name]
        return StateField(
            name=chosen.name,
            size=components(field) * self._cells.cell_count,
            unit=unit(field) if chosen.unit is None else chosen.unit,
            scale=chosen.scale,
            on="cells",
            components=components(field),
        )

    def _type(self, field: Dictionary, patch: str) -> str:
        """A constraint, such as `empty`, may be left to an #includeEtc."""
        patches = self._cells.patches
        return condition(field, patch, patches).word("type", patches[patch].type)

    def _timeless(self, source: Path) -> bool:
        """The state is T, and nothing but the inputs can make one step differ from another."""
        options = (stored(source / each / "fvOptions") for each in ("system", "constant"))
        if [*self._own] != ["T"] or any(each.exists() for each in options):
            return False
        others = self._cells.patches.keys() - self._loads.replaced("T")
        return all(self._type(self._own["T"], patch) in TIMELESS for patch in others)

    def _lags(self) -> bool:
        """A step reads values that the last one left on a patch, and that the cells do not give."""
        field, patches, driven = self._own["T"], self._cells.patches, self._loads.replaced("T")
        for patch in patches:
            kind, stated = self._type(field, patch), "value" in condition(field, patch, patches)
            computed = kind == "fixedGradient" and not stated and patch not in driven
            if kind in LAGGING and not computed:
                return self._control.corrects(self._cells.orthogonal)
        return False

    def _try_parameters(self, parameters: Mapping[str, Setting], folder: Path) -> None:
        for end in (0, 1):
            values = {name: each.range[end] for name, each in parameters.items() if each.range}
            self._loads.set_entries(folder, values)
            if self.clock and not np.array_equal(self._state(folder / self._first), self.start):
                raise InvalidInput("A parameter changes the initial fields, which must be fixed.")

    def _state(self, folder: Path) -> Vector:
        fields = (read_dictionary(folder / name) for name in self._own)
        return np.concatenate([cell_values(each, self._cells.cell_count) for each in fields])

    def _read(self, folder: Path, before: Vector, times: Vector) -> Iterator[Vector]:
        """`times` are the start, and the end of each increment."""
        written = [each for each in time_folders(folder).items() if each[1].name != self._first]
        if (clock := self.clock) is None:  # it ends when it has converged
            last = [(self._written(path), None) for _, path in written[-1:]]
            yield from require_times("The case", last, [0.0], 0.0)
            return
        blocks = (
            (self._written(path), time)
            for time, path in written  # function objects may write between the steps
            if not round((time - times[0]) / clock.increment) % clock.substeps
        )
        ends = times[clock.substeps :: clock.substeps].tolist()
        log = (folder / LOG).read_text(encoding="utf-8", errors="replace")
        states = require_times("The case", blocks, ends, clock.increment)
        for after, part in zip(states, logs_of_steps(log, len(ends), clock.substeps), strict=True):
            self._control.require_converged(part, self._launch.allow, self._spreads(before, after))
            yield (before := after)

    def _spreads(self, before: Vector, after: Vector) -> dict[str, float]:
        """How far each field is from one value over a step, as a share of its size."""
        parts = np.hsplit(np.stack([before, after]), np.cumsum([f.size for f in self.fields])[:-1])
        return {
            field.name: float(np.ptp(part) / size)
            for field, part in zip(self.fields, parts, strict=True)
            if (size := np.abs(part).max())
        }

    def _written(self, path: Path) -> Vector:
        try:
            return self._state(path)
        except InvalidInput as error:
            raise SolverError(f"{error} Does the solver write all of `fields`?") from None


def _restart_from(path: Path, values: Vector) -> None:
    """The last entry counts, and a macro of the first keeps the case's own value."""
    (file := FoamFile(path)).header()
    entry = f"internalField nonuniform {file.tokens.encoding.listed(values)};"
    rewrite(path.parent.parent, path, f"{file.tokens.text}\n{entry}\n")


def _clock(config: OpenFoam, control: Control) -> Clock | None:
    if control.steady:
        config.require_steady()
        config.clock(*control.timing)
        return None
    if control.adaptive and config.dt is None:
        raise InvalidInput(
            "The case has adjustTimeStep, but a model needs a fixed step. Give `dt` in the worker "
            "file, and `substeps` if the solver needs shorter ones."
        )
    return config.clock(*control.timing)


def _launch(config: OpenFoam, source: Path, control: Control, first: str) -> Launch:
    run = config.run
    meshed = stored(source / "constant/polyMesh/points").exists()
    setup = run.setup if meshed or run.setup else [["blockMesh"]]
    moved = [["mv", control.first_folder, first]] * (control.first_folder != first)
    unset = "WM_PROJECT_DIR" not in os.environ and Path(DEBIAN).is_dir()
    own = [name for name in ("system", "constant", control.first_folder) if name not in run.links]
    return run.model_copy(
        update={
            "command": run.command or [control.entries.word("application")],
            "files": [name for name in own if (source / name).exists()] + run.files,
            "setup": moved + setup,
            "env": ({"WM_PROJECT_DIR": DEBIAN} if unset else {}) | run.env,
            "require": control.required + run.require,
        }
    )
