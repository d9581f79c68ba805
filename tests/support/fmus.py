"""Exported FMUs, as FMPy runs them."""

from contextlib import contextmanager
from dataclasses import replace

import fmpy
import numpy as np

from romcert.system import Quantity, named

INPUTS = np.random.default_rng(2).uniform(-1, 1, (40, 2))
HOSTILE = '*/ #error <script>alert(1)</script> ]]> "&\x01\\\n=SUM(A1)'
KEPT = []
"""FMPy sends the log of any FMI 2.0 FMU to the last logger it was given, even a freed one."""


def labelled(model, inputs, outputs, time="s"):
    inputs, outputs = named(inputs, model.input_size, "input"), named(outputs, 2, "output")
    system = replace(model.system, inputs=inputs, outputs=outputs, time=Quantity("time", time))
    return replace(model, system=system)


def simulate(path, model, inputs, every=1, **options):
    """FMPy's result for inputs that are held over each step of the model."""
    names = [f"input_{i + 1}" for i in range(model.input_size)]
    times = model.dt * np.repeat(np.arange(len(inputs) + 1), 2)[1:-1]
    table = np.rec.fromarrays([times, *np.repeat(inputs, 2, axis=0).T], names=["time", *names])
    return fmpy.simulate_fmu(
        path,
        stop_time=len(inputs) * model.dt,
        output_interval=every * model.dt,
        input=table,
        **options,
    )


class Instance:
    """An FMU of either version, with variables by name. `log` holds (category, message)."""

    def __init__(self, folder, logging):
        description, self.log = fmpy.read_model_description(folder), []
        self.references = {each.name: each.valueReference for each in description.modelVariables}
        self.older = description.fmiVersion == "2.0"
        self.fmu = fmpy.instantiate_fmu(
            folder,
            description,
            debug_logging=logging,
            logger=lambda *told: self.log.append((told[-2].decode(), told[-1].decode())),
        )

    def start(self, time=0.0):
        if self.older:
            self.fmu.setupExperiment(startTime=time)
        self.fmu.enterInitializationMode(**({} if self.older else {"startTime": time}))
        self.fmu.exitInitializationMode()

    def set(self, **values):
        setter = self.fmu.setReal if self.older else self.fmu.setFloat64
        setter([self.references[name] for name in values], list(values.values()))

    def get(self, *names):
        getter = self.fmu.getReal if self.older else self.fmu.getFloat64
        return getter([self.references[name] for name in names])

    def state(self, verb, *given):
        """Call `get`, `set`, `free`, `serialize` or `deserialize` for the FMU's state."""
        older = f"{verb}FMUstate".replace("deserialize", "deSerialize")
        return getattr(self.fmu, older if self.older else f"{verb}FMUState")(*given)


@contextmanager
def instance(path, logging=True):
    running = Instance(fmpy.extract(path, f"{path}.unpacked"), logging)
    KEPT.append(running)
    try:
        yield running
    finally:
        running.fmu.freeInstance()
