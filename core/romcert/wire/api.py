"""The records of the coordinator's API. docs/http-api.md lists the routes."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from romcert import limits
from romcert.errors import RomcertError
from romcert.schema import Array, Record, Tolerant
from romcert.spec import JobSpec
from romcert.wire.info import SolverInfo
from romcert.wire.predictions import Prediction as Prediction
from romcert.wire.predictions import PredictRequest as PredictRequest
from romcert.wire.problem import Problem

IDEMPOTENCY_KEY = "Idempotency-Key"
NOTE = "Romcert-Note"
"""The header that says what a file lacks."""
LONGEST_WAIT = 60.0
"""Seconds for which one status request may wait for news."""
REPLICAS = 256
"""Of one solver. Each is called when the solver is added, so the list must have an end."""
BYTES = "application/octet-stream"
SAMPLE = 32
"""Steps that an audit takes by default: about what the checks of any job cost."""

JobKind = Literal["learn", "check", "plan", "verify"]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Unauthorized(RomcertError):
    """401: the token is missing or wrong."""


class Forbidden(RomcertError):
    """403: the token may only fetch and predict."""


class NotFound(RomcertError):
    """404: there is no such solver, job or model."""


class Conflict(RomcertError):
    """409: the request does not fit the present state of what it names."""


class QueueFull(RomcertError):
    """429: too many jobs are waiting."""


class StorageFull(RomcertError):
    """507: the coordinator cannot write to its disk."""


class JobCancelled(RomcertError):
    """Someone cancelled the job."""


class Access(Tolerant):
    """`GET /v1/access`: what the caller's token may do."""

    role: Literal["full", "read"]
    version: str


class NewSolver(Record):
    """`POST /v1/solvers`: one worker, or replicas of one solver."""

    urls: list[Annotated[str, Field(max_length=2000)]] = Field(min_length=1, max_length=REPLICAS)
    token: str | None = Field(
        None, repr=False, pattern=r"^[!-~]{1,4096}$", description="The workers' bearer token."
    )
    name: str | None = Field(None, max_length=200, description="Default: the worker's own.")


class SolverName(Record):
    """`PATCH /v1/solvers/{id}`."""

    name: str = Field(max_length=200, pattern=r"\S")


class SolverRecord(Tolerant):
    id: str
    name: str
    urls: list[str]
    info: SolverInfo = Field(description="Without its arrays and its mesh.")
    created: datetime
    checks: dict[str, Any] | None = Field(None, description="The latest check report.")
    checked: datetime | None = None


class SolverOutline(Tolerant):
    """`GET /v1/solvers/{id}/outline`: what a form for a job must know beside its `info`."""

    inputs: list[str]
    outputs: list[str] = Field(description="Labels, with units.")
    own_inputs: Array | None = Field(description="(K, p): the signal in its deck.")


class AuditSpec(Record):
    """What a `verify` job audits: a stored model, and the arguments of `romcert.verify`."""

    model: str = Field(max_length=100)
    inputs: Array | None = Field(None, description="Default: a fresh random signal.")
    sample: int | None = Field(
        SAMPLE, ge=1, le=limits.HORIZON, description="Steps to audit. Null runs the whole signal."
    )
    steps: int | None = Field(None, ge=1, le=limits.HORIZON)
    initial_state: Array | None = None
    parameters: dict[str, float] | None = None
    seed: int | None = Field(None, ge=0)

    def to_tree(self) -> dict[str, Any]:
        return dict(self)


class NewJob(Record):
    """`POST /v1/jobs`. A job that learns from stored snapshots needs no solver."""

    solver: str | None = Field(None, max_length=100)
    kind: JobKind = "learn"
    spec: JobSpec = Field(default_factory=JobSpec)
    audit: AuditSpec | None = Field(None, description="For `verify`, in place of `spec`.")

    @property
    def options(self) -> JobSpec | AuditSpec:
        return self.audit or self.spec

    @model_validator(mode="after")
    def _options_suit_the_kind(self) -> Self:
        if self.kind != "verify" and self.audit is not None:
            raise ValueError("only a `verify` job takes an `audit`")
        if self.kind == "verify" and (not (self.solver and self.audit) or self.spec.to_tree()):
            raise ValueError("a `verify` job takes a `solver` and an `audit`, and no `spec`")
        return self


class NewCertification(Record):
    """`POST /v1/jobs/certify`: the arguments of `romcert.certify`, for a stored model."""

    model: str = Field(max_length=100)
    solver: str = Field(max_length=100)
    parameters: dict[str, float]


class Status(Tolerant):
    """How far a job is."""

    stage: str = ""
    steps: int = Field(0, description="Solver steps so far, reused ones included.")
    reused: int = Field(0, description="Steps whose answers came from the store.")
    planned: int | None = None
    seconds_left: float | None = None
    notice: str | None = Field(
        None,
        description="Why a job waits, and what to do. `seconds_left` is then null.",
    )


class JobRecord(Status):
    id: str
    kind: JobKind
    name: str
    solver: str | None
    state: JobState
    revision: int = Field(description="Grows with every change to this record.")
    attempts: int = 0
    created: datetime
    started: datetime | None = None
    finished: datetime | None = None
    model: str | None = Field(None, description="The id of the model that a `learn` job made.")
    result: dict[str, Any] | None = Field(None, description="The check report, plan or audit.")
    text: str | None = Field(None, description="`result` for people, or the model's shortfall.")
    error: Problem | None = Field(None, description="Why it failed, or that it was cancelled.")

    @property
    def done(self) -> bool:
        return self.state not in ("queued", "running")


class ModelRecord(Tolerant):
    id: str
    name: str
    job: str | None = Field(description="Null for an uploaded model.")
    solver: str | None
    created: datetime
    size: int = Field(description="Bytes of the .npz file.")
    summary: dict[str, Any] = Field(description="`Model.summary()`.")


class Export(Tolerant):
    """One form of a model, as `GET /v1/models/{id}/exports` lists it."""

    suffix: str
    title: str
    refusal: str | None = Field(description="Why this model has no such export.")
    lacks: list[str] = Field(description="What the file will not hold, such as a bound.")
    needs_parameters: bool = Field(description="It takes `?parameter=NAME=VALUE` for each.")


class TableOptions(Record):
    """The query of a route that reads a table."""

    name: str = Field("table.csv", max_length=500, description="Its suffix tells a workbook.")
    column: list[str] = Field([], description="One for each input. Default: by their names.")
    sheet: str | None = None
    hold: bool = Field(False, description="Each value holds until the next, in place of a ramp.")


class InitialState(Tolerant):
    """An uploaded file, as a state."""

    initial_state: Array = Field(description="(N,), in the units of the fields.")
    note: str = Field(description="How it was converted. Empty if it was not.")


class Table(Tolerant):
    """An uploaded table, as a signal."""

    inputs: Array = Field(description="(K, p), in the order and the units of the inputs.")
    note: str = Field(description="How it was converted or resampled. Empty if it was not.")
