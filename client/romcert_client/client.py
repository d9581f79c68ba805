"""The SDK: solvers, jobs and models of a coordinator."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, Self, TypedDict, TypeVar, Unpack
from urllib.parse import quote

from numpy.typing import ArrayLike
from pydantic import TypeAdapter

import romcert
from romcert.errors import InvalidInput
from romcert.files import documents
from romcert.model import Model, load
from romcert.model.history import History
from romcert.schema import Record
from romcert.spec import JobSpec, Options, takes_options
from romcert.wire import api, predictions
from romcert.wire.api import AuditSpec, JobRecord, ModelRecord, SolverRecord
from romcert.wire.predictions import FrequencyResponse, Prediction, WorstCase
from romcert_client.jobs import Job
from romcert_client.transport import PATIENCE, Transport, route_to

R = TypeVar("R", bound=Record)
Remote = SolverRecord | str
"""A solver of the coordinator, or its id."""
PAGE = 1000
"""The most records that a coordinator lists at once."""


class Wanted(TypedDict, total=False):
    """What else `Client.predict` and `Client.steady_state` can send, as their keywords."""

    states: bool
    """True sends the full states."""
    entry_bound: bool
    """True sends a bound for each value of the states."""
    steps: ArrayLike | None
    """Send the states and their bounds for these indices of steps only."""
    entries: ArrayLike | None
    """Send them for these indices of the state only."""
    peaks: bool | str | Sequence[str]
    """The names of fields and outputs whose `highest` and `lowest` to send. True means all."""
    limits: float | str | Sequence[float | str]
    """Limits to check, as in "125 °C" or "junction > 0 °C"."""


class Client:
    """A connection to a coordinator. Use it in a `with` block, or `close` it.

    Without arguments, it finds ROMCERT_URL and ROMCERT_TOKEN, or a local `romcert serve`. Its
    methods take a solver or a stored model as its record, or as its id.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None) -> None:
        self.transport = Transport(url, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the connection. Jobs go on."""
        self.transport.close()

    def add_solver(
        self, urls: str | Sequence[str], *, token: str | None = None, name: str | None = None
    ) -> SolverRecord:
        """Register a worker, or replicas of one solver. `token` is the workers' own."""
        listed = [urls] if isinstance(urls, str) else list(urls)
        new = api.NewSolver.parsed({"urls": listed, "token": token, "name": name}, "solver")
        return self.transport.record(SolverRecord, "POST", "/v1/solvers", json=new.model_dump())

    def solver(self, solver: Remote) -> SolverRecord:
        """The present record of a solver."""
        return self.transport.record(SolverRecord, "GET", route_to("solvers", solver))

    def solvers(self, *, search: str | None = None) -> list[SolverRecord]:
        """The solvers whose name, id, URLs or version hold every word of `search`."""
        return list(self._all(SolverRecord, "solvers", search=search))

    def rename_solver(self, solver: Remote, name: str) -> SolverRecord:
        """Give a solver another name. Its jobs and models keep theirs."""
        new = api.SolverName.parsed({"name": name}, "solver")
        return self.transport.record(
            SolverRecord, "PATCH", route_to("solvers", solver), json=dict(new)
        )

    def delete_solver(self, solver: Remote) -> None:
        """Delete a solver with its stored answers. Its jobs and models stay."""
        self.transport.send("DELETE", route_to("solvers", solver), patience=0)

    @takes_options
    def learn(
        self, solver: Remote | None = None, *, key: str | None = None, **options: Unpack[Options]
    ) -> Job:
        """Queue a job with the options of `romcert.learn`. The same `key` gives the same job."""
        return self.submit("learn", solver, JobSpec.of_keywords(options), key)

    @takes_options
    def check(self, solver: Remote, **options: Unpack[Options]) -> "romcert.Report":
        """Test whether a solver can be learned, as `romcert.check` does."""
        found = self.submit("check", solver, JobSpec.of_keywords(options)).finish().result
        return TypeAdapter(romcert.Report).validate_python(found)

    @takes_options
    def plan(self, solver: Remote | None = None, **options: Unpack[Options]) -> "romcert.Plan":
        """Run the checks and estimate a job's cost, as `romcert.plan` does."""
        found = self.submit("plan", solver, JobSpec.of_keywords(options)).finish().result or {}
        return TypeAdapter(romcert.Plan).validate_python(found | {"report": found["checks"]})

    def certify(self, model: Model, solver: Remote, parameters: Mapping[str, float]) -> Job:
        """Queue the job of `romcert.certify`. It reuses the solver's stored answers."""
        from romcert.learning import job_at  # it loads SciPy

        return self.learn(solver, **job_at(model, parameters))

    def verify(
        self,
        model: ModelRecord | str,
        solver: Remote,
        inputs: ArrayLike | None = None,
        *,
        sample: int | None = api.SAMPLE,
        **options: Any,
    ) -> JobRecord:
        """Audit one prediction of a stored model, with the options of `romcert.verify`.

        The audit is in `result` and `text`. Its verdict is `result["passed"]`.
        """
        if not isinstance(model, ModelRecord | str):
            raise InvalidInput("An audit takes the id of a stored model, or `add_model(model)`.")
        id = model if isinstance(model, str) else model.id
        audit = AuditSpec.parsed(
            {"model": id, "inputs": inputs, "sample": sample, **options}, "audit"
        )
        return self.submit("verify", solver, audit).finish()

    def submit(
        self,
        kind: api.JobKind,
        solver: Remote | None,
        spec: JobSpec | AuditSpec,
        key: str | None = None,
    ) -> Job:
        """Queue a "learn", "check", "plan" or "verify" job, and do not wait for it."""
        if not isinstance(solver, SolverRecord | str | None) or str(solver).startswith("http"):
            raise InvalidInput(
                "A job takes the result of `add_solver(url)`, or its id. Serve a local solver with "
                "`romcert worker`, or learn it in process with `romcert.learn`."
            )
        part = "audit" if isinstance(spec, AuditSpec) else "spec"
        tree = {"solver": getattr(solver, "id", solver), "kind": kind, part: spec.to_tree()}
        headers = {api.IDEMPOTENCY_KEY: quote(key or secrets.token_hex(16))}
        # A record shows that the coordinator was there, so it is worth waiting for its restart.
        patience = 30 if isinstance(solver, SolverRecord) else PATIENCE
        sending = {"tree": tree, "headers": headers, "patience": patience}
        return Job(self.transport, self.transport.record(JobRecord, "POST", "/v1/jobs", **sending))

    def job(self, id: str) -> Job:
        """The job with this id, also one that another program submitted."""
        return Job(self.transport, self.transport.record(JobRecord, "GET", route_to("jobs", id)))

    def jobs(self, *, state: api.JobState | None = None, search: str | None = None) -> list[Job]:
        """The jobs, newest first: all, or those in this `state` and with the words of `search`."""
        return [
            Job(self.transport, each)
            for each in self._all(JobRecord, "jobs", state=state, search=search)
        ]

    def models(self, *, search: str | None = None) -> list[ModelRecord]:
        """The records of the stored models, newest first: all, or those with these words."""
        return list(self._all(ModelRecord, "models", search=search))

    def model(self, model: ModelRecord | str, *, patience: float = PATIENCE) -> Model:
        """Download a model, waiting so many seconds for a coordinator that does not answer."""
        return load(self.transport.model_file(model, patience))

    def add_model(self, model: Model) -> ModelRecord:
        """Upload a model, so that the web page and other clients can use it."""
        return self.transport.record(
            ModelRecord, "POST", "/v1/models", tree=model.to_tree(), patience=0
        )

    def delete_model(self, model: ModelRecord | str) -> None:
        """Delete a stored model."""
        self.transport.send("DELETE", route_to("models", model), patience=0)

    def exports(self, model: ModelRecord | str) -> list[api.Export]:
        """Which exports a stored model has, and what each lacks."""
        found = self.transport.send("GET", route_to("models", model, "exports")).json()
        return [*map(api.Export.model_validate, found)]

    def predict(
        self,
        model: ModelRecord | str,
        inputs: ArrayLike | None = None,
        *,
        initial_state: ArrayLike | None = None,
        history: History | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        bound: bool = True,
        times: ArrayLike | None = None,
        method: str = "auto",
        **wanted: Unpack[Wanted],
    ) -> Prediction:
        """`Model.predict`, on the coordinator. `Wanted` lists what else it can send."""
        run: dict[str, object] = {
            "inputs": inputs,
            "initial_state": initial_state,
            "parameters": parameters,
        }
        if history is not None:
            run["history"] = history if isinstance(history, Mapping) else {"states": history}
        run |= {"bound": bound, "times": times, "method": method, **wanted}
        asked = predictions.PredictRequest.parsed(run, "prediction")
        return self._ask(Prediction, model, "predict", asked)

    def worst_case(
        self, model: ModelRecord | str, of: str | Sequence[str] | None = None, **options: Any
    ) -> WorstCase:
        """`Model.worst_case`, on the coordinator. It also takes `limits` to check."""
        asked = predictions.WorstCaseRequest.parsed({"of": of, **options}, "worst case")
        return self._ask(WorstCase, model, "worst-case", asked)

    def steady_state(
        self,
        model: ModelRecord | str,
        inputs: ArrayLike = (),
        *,
        parameters: Mapping[str, float] | None = None,
        **wanted: Unpack[Wanted],
    ) -> Prediction:
        """`Model.steady_state`, on the coordinator: a prediction of one state."""
        given = {"inputs": inputs, "parameters": parameters, **wanted}
        asked = predictions.SteadyStateRequest.parsed(given, "steady state")
        return self._ask(Prediction, model, "steady-state", asked)

    def frequency_response(
        self, model: ModelRecord | str, frequencies: ArrayLike | None = None, **options: Any
    ) -> FrequencyResponse:
        """`Model.frequency_response`, on the coordinator."""
        given = {"frequencies": frequencies, **options}
        asked = predictions.FrequencyRequest.parsed(given, "frequency response")
        return self._ask(FrequencyResponse, model, "frequency-response", asked)

    def _ask(self, kind: type[R], model: ModelRecord | str, route: str, asked: Record) -> R:
        given = {name: getattr(asked, name) for name in asked.model_fields_set}
        reply = self.transport.send("POST", route_to("models", model, f"{route}?format=npz"), given)
        return kind.model_validate(documents.from_npz(reply.content))

    def _all(self, kind: type[R], noun: str, **filters: str | None) -> Iterator[R]:
        for offset in count(0, PAGE):
            page = self.transport.send(
                "GET", f"/v1/{noun}", params={"limit": PAGE, "offset": offset, **filters}
            ).json()
            yield from map(kind.model_validate, page)
            if len(page) < PAGE:
                return
