"""A CalculiX deck, as it is."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from romcert.arrays import Indices, Matrix, Parameters, Vector
from romcert.errors import InvalidInput, SolverError
from romcert.wire.info import StateField
from romcert_solvers.adapters.blocks import named, require_times
from romcert_solvers.adapters.decks import Clock, Deck, Probe
from romcert_solvers.adapters.inp.cards import Card, having, read_cards
from romcert_solvers.adapters.inp.geometry import Geometry
from romcert_solvers.adapters.inp.loads import NUMBERS, Loads
from romcert_solvers.adapters.inp.settings import Setting
from romcert_solvers.adapters.inp.step import REQUESTS, Step
from romcert_solvers.adapters.outputs import Selection, by_number
from romcert_solvers.adapters.reading import Reading
from romcert_solvers.adapters.watching import shown
from romcert_solvers.adapters.workspace import Workspace

WARMEST = 2147
"""CalculiX holds an initial temperature as a 32-bit count of millionths, which wraps past this."""
NODES = "ROMCERT_NODES"
HARMLESS = r"\*WARNING reading \*(STATIC|DYNAMIC|HEAT TRANSFER)"
"""These only report defaults, since an unknown option of those cards is refused beforehand."""
OF_MASSES = r"\*WARNING in calinput: no elastic constants"
"""CalculiX says this of every *MASS, which it holds as a material."""


class NodeOutput(Probe):
    set: str | None = None


class Calculix(Deck):
    deck: str
    unit: str = ""
    """Of the temperature or the displacement. A deck has no units."""
    inputs: Mapping[str, Setting] = {}
    parameters: Mapping[str, Setting] = {}
    outputs: Mapping[str, NodeOutput] = {}

    def read(self, folder: Path, resources: ExitStack) -> "Job":
        return Job(self, folder, resources)


class Job:
    def __init__(self, config: Calculix, folder: Path, resources: ExitStack) -> None:
        cards, files = read_cards(folder / config.deck)
        self._step, self._geometry = Step.of(cards), Geometry(cards)
        self.clock = _clock(config, self._step)
        inputs = config.inputs if "inputs" in config.model_fields_set else None
        self._loads = Loads(cards, inputs, config.parameters, self.clock)
        self.inputs, self.mesh = self._loads.inputs, self._geometry.mesh
        self.sources = [*files, *(folder / name for name in config.run.files)]

        ids, thermal = self._geometry.ids, self._step.thermal
        self.fields = [_field(ids, thermal, config.unit)]
        self.start = _start(cards, self._geometry, thermal) if self.clock else np.empty(0)
        # A dynamic step also carries velocities and accelerations, which no deck can set.
        self.restarts = thermal and self._geometry.solid

        unwanted = set(having(cards, "HEADING", *REQUESTS))
        self._cards = [each for each in self._loads.cards if each not in unwanted]
        lines = [", ".join(map(str, ids[at : at + 8])) for at in range(0, len(ids), 8)]
        self._printed = Card(f"*NSET, NSET={NODES}", lines)
        stem = Path(config.deck).stem
        self._name = stem.replace(" ", "_")  # CalculiX cuts the names of some results at a blank
        command = config.run.command or ["ccx", "-i", stem]
        self._command = [self._name if word == stem else word for word in command]
        harmless = [HARMLESS, OF_MASSES] if having(cards, "MASS") else [HARMLESS]
        verdict = {
            "require": ["Job finished", *config.run.require],
            "allow": harmless + config.run.allow,
        }
        self._workspace = Workspace.open(config.run.model_copy(update=verdict), folder, resources)

    def own_inputs(self, times: Vector) -> Matrix:
        # Where an amplitude jumps as an increment ends, CalculiX's own round-off picks the side.
        period = self._step.timing[1]
        times = period * np.minimum(np.cumsum(np.full(len(times), times[0] / period)), 1)
        return self._loads.own(times)

    def first_inputs(self, increment: float) -> Matrix:
        # Heat transfer is by backward Euler, which reads no load at time 0.
        return np.empty((2, 0)) if self._step.thermal else self._loads.own(np.array([0, increment]))

    def states(self, start: Vector | None, inputs: Matrix, values: Parameters) -> Iterator[Vector]:
        text = self._text(start, inputs, values)
        with self._workspace.folder() as folder:
            name = f"{self._name}.inp"
            (folder / name).unlink(missing_ok=True)  # it may be a link to the user's own
            (folder / name).write_text(shown(name, text), encoding="utf-8")
            self._workspace.run(self._command, folder)
            yield from self._read(folder / f"{self._name}.dat", len(inputs))

    def select(self, output: NodeOutput, field: StateField) -> Selection:
        if output.set is not None:
            return Selection(self._geometry.nodes_of(output.set))
        if output.point is None:
            return by_number(output, field)
        points = self.mesh.points
        distances = np.linalg.norm(points - output.point, axis=1)
        # Coordinates are typed with a few digits.
        if distances[node := distances.argmin()] > 1e-4 * np.linalg.norm(np.ptp(points, axis=0)):
            where = ", ".join(f"{each:g}" for each in points[node])
            raise InvalidInput(
                f"No node is there. The nearest has id = {self._geometry.ids[node]}, at [{where}]."
            )
        return Selection(np.array([node]))

    def _text(self, start: Vector | None, inputs: Matrix, values: Parameters) -> str:
        changed, before, clock = self._loads.changed(inputs, values), [self._printed], self.clock
        if clock:
            timing = NUMBERS.texts([clock.increment, clock.increment * len(inputs)])
            changed |= self._step.lasting(len(inputs), ", ".join(timing))
        if start is not None:
            if (warmest := np.abs(start).max()) > WARMEST:
                raise SolverError(
                    f"CalculiX cannot start at {warmest:g}: it wraps past ±{WARMEST}."
                )
            lines = map("{}, {}".format, self._geometry.ids, NUMBERS.texts(start.tolist()))
            before.append(Card("*INITIAL CONDITIONS, TYPE=TEMPERATURE", list(lines)))
        request = Card(
            f"*NODE PRINT, NSET={NODES}, GLOBAL=YES, FREQUENCY={clock.substeps if clock else 1}",
            ["NT" if self._step.thermal else "U"],
        )
        added = {"STEP": before, "ENDSTEP": [request]}
        return "".join(
            each.text
            for card in self._cards
            for each in (*added.get(card.keyword, ()), changed.get(card, card))
        )

    def _read(self, path: Path, increments: int) -> Iterator[Vector]:
        (field,), clock = self.fields, self.clock
        reading = Reading(
            path=path.name,
            anchor=rf"for set {NODES} and time\s+(?P<time>\S+)",
            id_column=1,
            columns=list(range(2, 2 + field.components)),
            block="each" if clock else "last",
        )
        if not path.is_file():
            raise SolverError(f"CalculiX wrote no {path.name}.")
        blocks = named(path.name, reading.blocks(path, field.size, self._geometry.ids))
        if clock is None:
            return require_times(path.name, blocks, [self._step.timing[1]], 0.0)
        times = clock.times(increments)[clock.substeps :: clock.substeps]
        return require_times(path.name, blocks, times.tolist(), clock.increment)


def _field(ids: Indices, thermal: bool, unit: str) -> StateField:
    name, parts = ("T", 1) if thermal else ("U", 3)
    size, listed = parts * len(ids), tuple(ids.tolist())
    return StateField(name=name, size=size, unit=unit, on="nodes", components=parts, ids=listed)


def _clock(config: Calculix, step: Step) -> Clock | None:
    if step.steady:
        config.require_steady()
        return None
    if "DIRECT" not in step.procedure.options and config.dt is None:
        raise step.procedure.fault(
            "chooses its own increments, but a model needs fixed ones. Add DIRECT to it, or give "
            "`dt` in the worker file"
        )
    return config.clock(*step.timing)


def _start(cards: list[Card], geometry: Geometry, thermal: bool) -> Vector:
    ids, conditions = geometry.ids, having(cards, "INITIAL CONDITIONS")
    if not thermal:
        for card in (each for each in conditions if each.options.get("TYPE") == "DISPLACEMENT"):
            raise card.fault("sets displacements, which romcert does not support")
        return np.zeros(3 * len(ids))
    start, places = np.full(len(ids), np.nan), {str(id): [at] for at, id in enumerate(ids.tolist())}
    for card in (each for each in conditions if each.options.get("TYPE") == "TEMPERATURE"):
        card.allow("TYPE")
        for where, value, *_ in ([*row, ""] for row in card.rows()):
            nodes = (
                places.get(where.lstrip("0"), []) if where.isdigit() else geometry.nodes_of(where)
            )
            start[nodes] = card.number(value)
    if np.isnan(start).any():
        raise InvalidInput(
            f"The deck gives the node {ids[np.isnan(start).argmax()]} no initial temperature."
        )
    return start
