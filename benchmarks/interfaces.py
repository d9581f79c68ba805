"""The same questions through the SDK and by plain HTTP, in the processor time of the client,
the coordinator and its calculators. The floor is the call in process, and one empty request."""

import json
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import romcert
from benchmarks import specimens
from benchmarks.files import write_table
from benchmarks.specimens import LARGE, LONG, SMALL, WIDE
from benchmarks.survey import cost, row
from romcert.export import exported, results
from romcert.files import documents
from romcert_client import Client
from tests.support.processes import TOKEN, Lab, descendants, until

FLOOR = "in process, and an empty request"
WIDER = replace(WIDE, steps=1000)


@dataclass(frozen=True)
class Question:
    name: str
    model: romcert.Model
    body: dict
    own: object
    """The same in process."""


def predictions():
    for size in SMALL, LONG, WIDER, LARGE:
        yield asked(size.name, size.model, "predict", inputs=size.signal)
    yield asked("nonlinear", specimens.nonlinear(), "predict", inputs=SMALL.signal)
    design = {"inputs": SMALL.signal, "parameters": {"h": 0.05}}
    yield asked("parametric", specimens.parametric(), "predict", **design)
    sets = specimens.parameter_sets(100_000)
    yield asked("100,000 sets", specimens.steady(), "predict", parameters=sets)


def asked(name, model, method, **body):
    return Question(name, model, body, partial(getattr(model, method), **body))


def peaks():
    def own(model, signal):
        run, names = model.predict(signal), ["T", *(each.name for each in model.system.outputs)]
        return [run.peak(name, lowest=lowest) for name in names for lowest in (False, True)]

    for size in SMALL, WIDER, LARGE:
        body = {"inputs": size.signal, "peaks": True}
        yield Question(size.name, size.model, body, partial(own, size.model, size.signal))


def fields():
    def own(model, signal):
        run = model.predict(signal)
        return run.states([-1]), run.entry_bound([-1])

    for size in SMALL, LARGE:
        body = {"inputs": size.signal, "states": True, "entry_bound": True, "steps": [-1]}
        yield Question(size.name, size.model, body, partial(own, size.model, size.signal))


def answers(method, **body):
    for size in SMALL, WIDE:
        held = {"inputs": size.signal[0]} if method == "steady_state" else {}
        yield asked(size.name, size.model, method, **held | body)


class Service:
    def __init__(self, client, pid, folder):
        self.client, self.pid, self.folder = client, pid, folder
        self.id = cache(lambda model: client.add_model(model).id)
        self.send("GET", SMALL.model, "outline")
        # The coordinator's spare processes are still starting.
        until(lambda: self.cost(partial(time.sleep, 0.1)) < 0.005)
        self.empty = self.cost(partial(client.transport.send, "GET", "/healthz"))

    def cost(self, work):
        work()  # it loads the model, and may start a calculator
        pids = [self.pid, *descendants(self.pid)]
        # Linux names the clock of any process so.
        clocks = [time.CLOCK_PROCESS_CPUTIME_ID, *(~pid << 3 | 2 for pid in pids)]
        return cost(work, lambda: sum(map(time.clock_gettime, clocks)))

    def cell(self, name, work, own):
        return name, self.cost(work), cost(own, least=2) + self.empty

    def send(self, verb, model, route, **options):
        return self.client.transport.send(verb, f"/v1/models/{self.id(model)}/{route}", **options)

    def by_sdk(self, method, questions):
        for each in questions:
            work = partial(getattr(self.client, method), self.id(each.model), **each.body)
            yield self.cell(each.name, work, each.own)

    def by_http(self, method, questions, kind):
        """Without the client's work on the bodies."""
        encode = documents.to_npz if kind == "npz" else documents.to_json
        route, media = f"{method.replace('_', '-')}?format={kind}", documents.NPZ * (kind == "npz")
        for each in questions:
            body = {"content": encode(each.body), "headers": {"Content-Type": media}}
            work = partial(self.send, "POST", each.model, route, **body)
            yield self.cell(each.name, work, each.own)

    def files(self, route, suffix, sizes):
        for size in sizes:

            def own(size=size):
                results.write_run(size.model.predict(size.signal), self.folder / suffix, False)

            body = json.dumps({"inputs": size.signal.tolist()})
            work = partial(self.send, "POST", size.model, f"predict/{route}", content=body)
            yield self.cell(size.name, work, own)

    def tables(self):
        for size in SMALL, LONG:
            path = write_table(self.folder / "signal.csv", size)
            upload = {"content": path.read_bytes(), "params": {"name": path.name}}
            work = partial(self.send, "POST", size.model, "table", **upload)
            yield self.cell(size.name, work, partial(romcert.read_signal, path, size.model))

    def transfers(self):
        for size in SMALL, LARGE:

            def work(model=size.model):
                self.client.model(stored := self.client.add_model(model))
                self.client.delete_model(stored)

            def own(model=size.model):
                romcert.load(exported(model, "npz"))

            yield self.cell(size.name, work, own)

    def entries(self):
        for size in SMALL, LARGE:
            numbers = np.arange(size.model.state_size)
            work = partial(self.send, "GET", size.model, "entries?search=node 209")
            yield self.cell(size.name, work, partial(np.flatnonzero, numbers == 209))


def measure():
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        coordinator = lab.coordinator()
        with Client(coordinator.url, token=TOKEN) as client:
            yield from survey(Service(client, coordinator.popen.pid, Path(folder)))


def survey(service):
    for work, method, questions in (
        ("Predict", "predict", predictions),
        ("Peaks", "predict", peaks),
        ("A field with its bound", "predict", fields),
        ("Worst case", "worst_case", partial(answers, "worst_case")),
        ("Steady state", "steady_state", partial(answers, "steady_state")),
        ("Frequency response", "frequency_response", partial(answers, "frequency_response")),
    ):
        yield row(f"{work}, by the SDK", FLOOR, service.by_sdk(method, questions()))
        for kind in ("npz", "json") if work == "Predict" else ("json",):  # the SDK sends NPZ
            cells = service.by_http(method, questions(), kind)
            yield row(f"{work}, by HTTP as {kind.upper()}", FLOOR, cells)
    for work, cells in (
        ("Results as CSV", service.files("csv", "a.csv", (SMALL, LONG, WIDER))),
        ("A VTK series", service.files("vtk", "a.pvd", (SMALL, replace(LARGE, steps=4)))),
        ("A signal from CSV", service.tables()),
        ("Upload and download a model", service.transfers()),
        ("Find a node by its number", service.entries()),
    ):
        yield row(f"{work}, by HTTP", FLOOR, cells)
