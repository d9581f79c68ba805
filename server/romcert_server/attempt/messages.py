"""What a runner and the coordinator tell each other about an attempt."""

from typing import Any

from pydantic import Field

from romcert.schema import Record
from romcert.wire.api import JobKind
from romcert.wire.problem import Problem

PREFIX = "/v1/attempts"


class Assignment(Record):
    job: str
    kind: JobKind
    name: str
    urls: list[str]
    worker_token: str | None = Field(repr=False)
    allowed_workers: list[str]
    worker_patience: float


class Outcome(Record):
    """The end of an attempt that made no model."""

    error: Problem | None = None
    result: dict[str, Any] | None = None
    text: str | None = None
    checks: dict[str, Any] | None = None
