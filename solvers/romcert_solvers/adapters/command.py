"""A program that reads input files and writes output files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput, SolverError
from romcert.files.atomic import reading
from romcert.function_solvers import FunctionSolver, RunSolver, SteadySolver
from romcert.solver import NO_ROW, OWN_START, Solver
from romcert_solvers.adapters.base import Adapter, ListedField
from romcert_solvers.adapters.blocks import named, only, require_times
from romcert_solvers.adapters.foam.times import TimeFolders
from romcert_solvers.adapters.foam.tokens import stored
from romcert_solvers.adapters.numbering import printed_ids, written_ids
from romcert_solvers.adapters.reading import Reading
from romcert_solvers.adapters.watching import Watcher, shown, watcher
from romcert_solvers.adapters.workspace import Launch, Workspace, inside
from romcert_solvers.adapters.writing import Labelled, Numbers, Templates, Writing, render

VARIABLES = {"state", "inputs", "u", "dt", "steps", "end_time", "times", "step", "time"}


class FileField(ListedField):
    read: Reading
    write: Writing | None = None


class Command(Adapter):
    dt: PositiveFloat = 0.0
    """Without it, the program is steady."""
    input_size: int = Field(0, ge=0)
    run: Launch
    templates: dict[str, str] = {}
    numbers: Numbers = Field(default_factory=Numbers)
    fields: list[FileField] = Field(min_length=1)
    max_steps: PositiveInt | None = None
    """The most steps of one launch."""
    prints_start: bool = False
    """The output begins with a block for time 0."""

    @model_validator(mode="after")
    def _steady_without_dt(self) -> Self:
        if self.dt and "input_size" not in self.model_fields_set:
            raise ValueError("a program with a `dt` needs its `input_size`")
        timed = {name: getattr(self, name) for name in ("input_size", "max_steps", "prints_start")}
        timed["write"] = any(each.write for each in self.fields)
        if not self.dt and (key := next(filter(timed.get, timed), None)):
            raise ValueError(f"`{key}` needs a `dt`. A steady program takes only parameters")
        return self

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        program, size = Program(self, folder, resources), sum(each.size for each in self.fields)
        sources = [folder / name for name in (*self.templates.values(), *self.run.files)]
        info = self.described(folder, size, sources)
        info |= {"max_batch": self.max_steps, "queued": self.run.slurm is not None}
        if not self.dt:
            return SteadySolver(
                lambda **values: only(program.states(OWN_START, NO_ROW, values)), **info
            )
        if program.restarts:
            return FunctionSolver(
                lambda x, u, /, **parameters: only(program.rollout(x, u[None], **parameters)),
                rollout=program.rollout if program.takes_steps else None,
                wrapped=True,
                **info,
            )
        if self.prints_start and self.initial_state is not None:
            raise InvalidInput("With `prints_start`, the program sets `initial_state`: remove it.")
        start = info.get("initial_state", np.zeros(size))

        def run(inputs: Matrix, /, **parameters: float) -> Iterator[Vector]:
            yield from [] if self.prints_start else [start]
            yield from program.states(OWN_START, inputs, parameters)

        return RunSolver(run, **info)


class Program:
    def __init__(self, config: Command, folder: Path, resources: ExitStack) -> None:
        self._config = config
        listed = (each.resolved(folder) for each in config.fields)
        self._ids = {each.name: np.array(each.ids) for each in listed if each.ids}
        own = [*(each.name for each in config.fields), *config.parameters]
        if clash := next((n for n in own if n in VARIABLES - {"state"} or own.count(n) > 1), None):
            raise InvalidInput(
                f"The name {clash!r} is taken. Give that field or parameter another."
            )
        templates = Templates(
            config.numbers, {"ids"} | (VARIABLES | {*own} if config.dt else {*config.parameters})
        )
        self._files = {
            name: templates.compile(_template_text(folder / source), f"The template {source}")
            for name, source in config.templates.items()
        }
        self._command = [templates.compile(word, "The command") for word in config.run.command]
        passed = [f.name for f in config.fields if f.write or templates.used & {f.name, "state"}]
        self.restarts = bool(passed)
        self.takes_steps = bool(templates.used & {"steps", "end_time", "times", "inputs"})
        self._require_all_passed(templates.used | set(passed))
        # In a path a time is written as programs name their folders, not with all its digits.
        paths = Templates(Numbers(), {"step", "time", "steps", "end_time"} if config.dt else set())
        self._paths = [paths.compile(each.read.path, "The path to read") for each in config.fields]
        one_block = any(each.read.block != "each" for each in config.fields)
        self.final_only = one_block and not paths.used & {"step", "time"}
        if self.final_only and config.prints_start:
            raise InvalidInput('`prints_start` needs every step\'s output: set block = "each".')
        self._workspace = Workspace.open(config.run, folder, resources)

    def rollout(self, state: Vector, inputs: Matrix, /, **parameters: float) -> Iterator[Vector]:
        return islice(self.states(state, inputs, parameters), self._config.prints_start, None)

    def states(
        self, state: Vector, inputs: Matrix, parameters: dict[str, float]
    ) -> Iterator[Vector]:
        """Those after each step, and before them the start if the program prints it."""
        for steps in range(1 if self.final_only else len(inputs), len(inputs) + 1):
            yield from self._launch(state, inputs[:steps], parameters)

    def _launch(
        self, state: Vector, inputs: Matrix, parameters: dict[str, float]
    ) -> Iterator[Vector]:
        """The states that the program writes, which may be only the last."""
        config, count = self._config, len(inputs)
        if self.restarts:
            config.numbers.require_in_range(state)
        first = count if self.final_only else 0 if config.prints_start else 1
        steps = list(range(first, count + 1))
        with self._workspace.folder() as folder:
            values = self._values(state, inputs, parameters)
            self._write(folder, values)
            outputs = [self._outputs(folder, index, steps) for index in range(len(config.fields))]
            for path in {path for paths in outputs for path in paths if path.exists()}:
                os.utime(path, (0, 0))
            self._workspace.run([render(word, values) for word in self._command], folder)
            outputs = [self._outputs(folder, index, steps) for index in range(len(config.fields))]
            if current := watcher.get():
                for each, paths in zip(config.fields, outputs, strict=True):
                    self._show_ids(current, each, values, next(iter(paths)))
            fields = [self._read(*pair) for pair in zip(config.fields, outputs, strict=True)]
            yield from map(np.concatenate, zip(*fields, strict=True))

    def _show_ids(
        self, to: Watcher, field: FileField, values: dict[str, Any], output: Path
    ) -> None:
        numberings = {"`ids`": self._ids.get(field.name)}
        if self.restarts:
            moved = values | {field.name: self._labelled(field.name, values[field.name] / 2 + 0.25)}
            moved["state"] = np.concatenate([moved[each.name] for each in self._config.fields])
            for name, template in self._files.items():
                numberings[name] = written_ids(
                    render(template, values), render(template, moved), field.size
                )
        if field.read.id_column is None:
            numberings[output.name] = printed_ids(field.read, output, field.size)
        elif field.name not in self._ids:
            numberings["the default `ids`"] = 1 + np.arange(field.size // len(field.read.columns))
        for where, ids in numberings.items():
            if ids is not None:
                to.ids(field.name, where, ids)

    def _labelled(self, name: str, values: Vector) -> Vector:
        labelled = values.view(Labelled)
        labelled.ids = self._ids.get(name)
        return labelled

    def _values(
        self, state: Vector, inputs: Matrix, parameters: dict[str, float]
    ) -> dict[str, Any]:
        config, steps = self._config, len(inputs)
        parts = np.split(state, np.cumsum([each.size for each in config.fields])[:-1])
        times = config.dt * np.arange(1, steps + 1)
        return {
            "ids": self._ids,
            "state": state,
            "inputs": inputs,
            "u": inputs[0],
            "dt": config.dt,
            "steps": steps,
            "times": times,
            "end_time": float(times[-1]),
            **{name: parameters[name] for name in config.parameters},
            **{
                f.name: self._labelled(f.name, part)
                for f, part in zip(config.fields, parts, strict=True)
            },
        }

    def _write(self, folder: Path, values: dict[str, Any]) -> None:
        def fresh(name: str) -> Path:
            path = inside(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            return path

        for name, template in self._files.items():
            fresh(name).write_text(shown(name, render(template, values)), encoding="latin-1")
        for each in self._config.fields:
            if each.write is not None:
                each.write.write(
                    fresh(each.write.path), each.name, values[each.name], self._config.numbers
                )

    def _outputs(self, folder: Path, field: int, steps: list[int]) -> dict[Path, list[int]]:
        """The files that hold a field, and the steps that each must hold."""
        outputs: dict[Path, list[int]] = {}
        dt, last = self._config.dt, steps[-1]
        whole = {"steps": last, "end_time": f"{last * dt:.12g}"}
        folders, foam = TimeFolders(dt), self._config.fields[field].read.format == "openfoam"
        for step in steps:
            values = whole | {"step": step, "time": f"{step * dt:.12g}"}
            path = inside(folder, render(self._paths[field], values))
            path = folders.as_written(path, f"{step * dt:.12g}")
            outputs.setdefault(stored(path) if foam else path, []).append(step)
        return outputs

    def _read(self, field: FileField, outputs: dict[Path, list[int]]) -> Iterator[Vector]:
        for path, steps in outputs.items():
            what = f"The output {path.parent.name}/{path.name} of the field {field.name!r}"
            if not path.is_file() or path.stat().st_mtime == 0:
                raise SolverError(
                    f"{what} was not written{': it is the old file' * path.exists()}."
                )
            blocks = named(what, field.read.blocks(path, field.size, self._ids.get(field.name)))
            dt = self._config.dt
            timed = blocks if dt else ((values, None) for values, _ in blocks)
            yield from require_times(what, timed, [step * dt for step in steps], dt)

    def _require_all_passed(self, used: set[str]) -> None:
        """A value that never reaches the program would give a model that ignores it."""
        config = self._config
        fields = [each.name for each in config.fields if self.restarts]
        unused = [name for name in (*fields, *config.parameters) if name not in used]
        unused += ["inputs"] * (config.input_size > 0 and not used & {"inputs", "u"})
        if unused:
            raise InvalidInput(f"No template passes {unused[0]!r} to the program.")
        needed = "inputs" if config.input_size else "steps"
        whole_runs = needed in used if config.input_size else self.takes_steps
        if config.dt and not (self.restarts or whole_runs):
            raise InvalidInput(
                f"No template passes {config.fields[0].name!r} to the program, so that it could "
                f"restart, or {needed!r}, so that it could make a whole run from its own start. "
                "If it is steady, leave out `dt` and `input_size`, and make each load a parameter."
            )


def _template_text(path: Path) -> str:
    """As Latin-1, which carries every byte of an old deck's comments through unchanged."""
    with reading(path):
        return path.read_text(encoding="latin-1").removeprefix("\xef\xbb\xbf")
