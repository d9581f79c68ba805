"""A Functional Mock-up Unit. Each run has a process of its own, so a crash ends only that."""

import json
import math
import sys
from contextlib import ExitStack
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from romcert.arrays import Matrix
from romcert.errors import InvalidInput, SolverError
from romcert.function_solvers import RunSolver
from romcert.solver import Solver
from romcert.system import Quantity
from romcert.wire.info import StateField
from romcert_solvers.adapters.base import Adapter
from romcert_solvers.adapters.workspace import Launch, Workspace, scratch_folder

REAL_TYPES = ("Real", "Float64", "Float32")
HOST = Path(__file__).with_name("fmu_host.py")


class Fmu(Adapter):
    """Its state is its outputs. Variables go by their names in the model description."""

    file: str
    dt: PositiveFloat
    inputs: list[str] | None = None
    outputs: list[str] | None = None  # type: ignore[assignment]  # names, in place of a matrix
    values: dict[str, bool | int | float | str | list[float]] = {}
    """Start values, in place of the FMU's own."""
    substeps: PositiveInt = 1
    tolerance: PositiveFloat | None = None
    env: dict[str, str] = {}
    timeout: PositiveFloat = 3600

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        if self.initial_state is not None:
            raise InvalidInput(
                "An FMU has its own start. Change it by `values`, not initial_state."
            )
        root = scratch_folder(resources)
        model = Variables(_unpacked(folder / self.file, root / "fmu"))
        inputs = model.real(self.inputs, "input")
        outputs = model.real(self.outputs, "output", only=False)
        if not outputs:
            raise InvalidInput(f"{self.file} has no real output. Name variables in `outputs`.")
        model.require_settable([*self.values, *self.parameters])
        if twice := self.values.keys() & self.parameters.keys():
            raise InvalidInput(f"{min(twice)!r} is in both `values` and `parameters`.")
        settings = self.model_dump(include={"dt", "substeps", "tolerance"}) | {
            "fmu": str(root / "fmu"),
            "inputs": [each.name for each in inputs],
            "outputs": [each.name for each in outputs],
        }
        command = [sys.executable, "-P", str(HOST)]
        # An FMU reports failure by its status, so no line of its log is forbidden.
        launch = Launch(command=command, env=self.env, timeout=self.timeout, allow=[""])
        workspace = Workspace.open(launch, folder, resources)

        def run(signal: Matrix, /, **parameters: float) -> Any:
            with workspace.folder() as place:
                query = settings | {"values": self.values | parameters}
                (place / "run.json").write_text(json.dumps(query), encoding="utf-8")
                np.save(place / "inputs.npy", signal)
                workspace.run(command, place)
                if not (place / "outputs.npy").is_file():
                    raise SolverError("The FMU ended its process before the end of the run.")
                return np.load(place / "outputs.npy")

        return RunSolver(run, **self._announced(folder, model, inputs, outputs))

    def _announced(
        self, folder: Path, model: "Variables", inputs: list[Any], outputs: list[Any]
    ) -> dict[str, Any]:
        """What the model description says, unless the worker file says otherwise."""
        input_names, output_names = _labels(inputs), _labels(outputs)
        fields = [StateField(**asdict(_quantity(v)), size=math.prod(v.shape)) for v in outputs]
        varied = model.real([*self.parameters], "parameter", only=False)
        units = {each.name: unit for each in varied if (unit := _quantity(each).unit)}
        described = self.described(folder, len(output_names), [folder / self.file])
        return described | {
            "input_size": len(input_names),
            "outputs": np.eye(len(output_names)),
            "input_names": self.input_names or input_names,
            "output_names": self.output_names or output_names,
            "fields": described["fields"] or fields,
            "units": {"time": "s"} | units | self.units,
        }


class Variables:
    """Those of a model description, as FMPy reads them."""

    def __init__(self, description: Any) -> None:
        self._all = {each.name: each for each in description.modelVariables}

    def real(self, names: list[str] | None, causality: str, only: bool = True) -> list[Any]:
        """The named variables or, by default, all real ones of this causality.

        With `only`, a named one must have that causality too.
        """
        usual = [v for v in self._all.values() if v.causality == causality and v.type in REAL_TYPES]
        chosen = usual if names is None else list(map(self._named, names))
        for each in chosen:
            if each.type not in REAL_TYPES or (only and each.causality != causality):
                raise InvalidInput(
                    f"The FMU's {each.name!r} is no real {causality}: its type is {each.type}, "
                    f"and its causality {each.causality}."
                )
        return chosen

    def require_settable(self, names: list[str]) -> None:
        for each in map(self._named, names):
            if each.start is None or each.variability == "constant":
                raise InvalidInput(f"The FMU's {each.name!r} has no start value that can be set.")

    def _named(self, name: str) -> Any:
        if name not in self._all:
            near = ", ".join(get_close_matches(name, self._all, n=5, cutoff=0))
            raise InvalidInput(f"The FMU has no variable {name!r}. The nearest are: {near}.")
        return self._all[name]


def _unpacked(file: Path, target: Path) -> Any:
    """Unpack an FMU that can run here, and return its model description."""
    try:
        import fmpy
    except ImportError:
        raise InvalidInput("An FMU needs FMPy. Run `pip install 'romcert[fmu]'`.") from None
    try:
        fmpy.extract(file, target)
        # Tools write descriptions that bend the schema, and such FMUs still run.
        description = fmpy.read_model_description(target, validate=False)
    except Exception as error:  # FMPy raises plain exceptions
        raise InvalidInput(f"Cannot read {file} as an FMU: {error}") from None
    if description.fmiVersion == "1.0" or not (
        description.coSimulation or description.modelExchange
    ):
        raise InvalidInput(f"{file} is no FMI 2 or 3 FMU for co-simulation or model exchange.")
    if not any(
        (target / "binaries" / name).is_dir() for name in (fmpy.platform, fmpy.platform_tuple)
    ):
        raise InvalidInput(
            f"{file} has no binary for {fmpy.platform}. Export it for this system or, if it holds "
            "its sources, run `fmpy compile` on it."
        )
    return description


def _quantity(variable: Any) -> Quantity:
    """Brackets in a name, as in `u[1]`, would read as a unit."""
    unit = variable.unit or getattr(variable.declaredType, "unit", None) or ""
    return Quantity(variable.name.replace("[", "(").replace("]", ")"), unit)


def _labels(variables: list[Any]) -> list[str]:
    """One for each scalar, and for each entry of an array."""
    labels = []
    for variable in variables:
        whole, size = _quantity(variable), math.prod(variable.shape)
        entries = [f"{whole.name}({index + 1})" for index in range(size)]
        labels += [
            Quantity(name, whole.unit).label
            for name in (entries if variable.shape else [whole.name])
        ]
    return labels
