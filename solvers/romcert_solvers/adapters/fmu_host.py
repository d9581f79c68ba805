"""The process that makes one run of an FMU: from run.json and inputs.npy to outputs.npy."""

import json
import math
import sys
from pathlib import Path
from typing import Any

import fmpy
import numpy as np
from fmpy import simulation

TOLERANCE = 1e-10
"""Of CVODE. Adaptive steps are not linear in the input, so this is the noise that a bound pays."""
MOST_STEPS = 10**6
"""Of CVODE within one step. Its default of 500 is too few for a stiff model at that tolerance."""
STOPPED = "The FMU asked to end the simulation at the time {:g}."


class Instance:
    """An FMU of either version, initialised with the start values of its inputs."""

    interface = ""

    def __init__(self, description: Any, query: dict[str, Any]) -> None:
        self._variables = {each.name: each for each in description.modelVariables}
        self._version_2 = description.fmiVersion == "2.0"
        self._fmu = fmu = simulation.instantiate_fmu(query["fmu"], description, self.interface)
        simulation.apply_start_values(fmu, description, query["values"])
        if self._version_2:
            fmu.setupExperiment(tolerance=query["tolerance"])
            fmu.enterInitializationMode()
        else:
            fmu.enterInitializationMode(tolerance=query["tolerance"])
        fmu.exitInitializationMode()

    def read(self, names: list[str]) -> list[float]:
        values = []
        for each in map(self._variables.__getitem__, names):
            count = [math.prod(each.shape)] if each.shape else []
            values += getattr(self._fmu, f"get{each.type}")([each.valueReference], *count)
        return values

    def hold(self, names: list[str], values: list[float], time: float) -> None:
        for each in map(self._variables.__getitem__, names):
            count = math.prod(each.shape)
            getattr(self._fmu, f"set{each.type}")([each.valueReference], values[:count])
            values = values[count:]

    def advance(self, time: float, step: float) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """Only then does it give back a licence, or stop a tool that it has started."""
        self._fmu.terminate()
        self._fmu.freeInstance()


class CoSimulation(Instance):
    interface = "CoSimulation"

    def advance(self, time: float, step: float) -> None:
        status = self._fmu.doStep(time, step)
        if not self._version_2 and status[1]:
            sys.exit(STOPPED.format(time))


class ModelExchange(Instance):
    """Integrated by FMPy's CVODE. Each new input is an event."""

    interface = "ModelExchange"

    def __init__(self, description: Any, query: dict[str, Any]) -> None:
        from fmpy.sundials import CVodeSolver  # its libraries do not exist for every system

        super().__init__(description, query)
        self._settle(0.0)
        fmu = self._fmu
        self._integrator = CVodeSolver(
            nx=description.numberOfContinuousStates,
            nz=description.numberOfEventIndicators,
            get_x=fmu.getContinuousStates,
            set_x=fmu.setContinuousStates,
            get_dx=fmu.getDerivatives if self._version_2 else fmu.getContinuousStateDerivatives,
            get_z=fmu.getEventIndicators,
            get_nominals=fmu.getNominalsOfContinuousStates,
            set_time=fmu.setTime,
            input=simulation.Input(fmu, description, None),
            startTime=0.0,
            maxStep=query["dt"],
            relativeTolerance=query["tolerance"] or TOLERANCE,
            maxNumSteps=MOST_STEPS,
        )

    def hold(self, names: list[str], values: list[float], time: float) -> None:
        self._fmu.enterEventMode()
        super().hold(names, values, time)
        self._settle(time)
        self._integrator.reset(time)

    def advance(self, time: float, step: float) -> None:
        end = time + step
        while not _same_time(time, end):
            crossed, _, time = self._integrator.step(time, min(end, self._next_event))
            self._fmu.setTime(time)
            wants_event, stops = self._fmu.completedIntegratorStep()
            if stops:
                sys.exit(STOPPED.format(time))
            if crossed or wants_event or _same_time(time, self._next_event):
                self.hold([], [], time)

    def _settle(self, time: float) -> None:
        """Finish an event, and note when the FMU has planned its next."""
        fmu, unsettled = self._fmu, True
        while unsettled:
            update = fmu.newDiscreteStates if self._version_2 else fmu.updateDiscreteStates
            unsettled, stops, _, _, planned, when = update()
            if stops:
                sys.exit(STOPPED.format(time))
        self._next_event = when if planned else math.inf
        fmu.enterContinuousTimeMode()


def _same_time(one: float, other: float) -> bool:
    """Sums of steps differ in their last bits, and CVODE refuses a step of that size."""
    return math.isclose(one, other, rel_tol=1e-13)


def run(query: dict[str, Any]) -> None:
    description = fmpy.read_model_description(query["fmu"], validate=False)
    instance = (CoSimulation if description.coSimulation else ModelExchange)(description, query)
    rows, substeps = [instance.read(query["outputs"])], query["substeps"]
    step = query["dt"] / substeps
    for k, given in enumerate(np.load("inputs.npy").tolist()):
        instance.hold(query["inputs"], given, k * substeps * step)
        for index in range(k * substeps, (k + 1) * substeps):
            instance.advance(index * step, step)
        rows.append(instance.read(query["outputs"]))
    np.save("outputs.npy", rows)
    instance.end()


if __name__ == "__main__":
    try:
        run(json.loads(Path("run.json").read_text(encoding="utf-8")))
    except Exception as error:  # a traceback would push the FMU's own messages out of sight
        sys.exit(f"{type(error).__name__}: {error}")
