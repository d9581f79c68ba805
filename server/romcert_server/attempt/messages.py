"""What a runner and the coordinator tell each other about an attempt."""

from typing import Any

from pydantic import Field

from romcert.schema import Record
from romcert.wire.api import JobKind
from romcert.wire.problem import Problem

PREFIX = "/v1/attempts"
DONE = b"done"
"""The line by which an attempt's process tells its runner that it is free."""


class Greeting(Record):
    """What a runner says every second."""

    name: str = Field(max_length=100)
    slots: int = Field(ge=0)
    trouble: str | None = Field(max_length=2000)


class Assignment(Record):
    job: str
    kind: JobKind
    name: str
    urls: list[str]
    identity: dict[str, Any]
    worker_token: str | None = Field(repr=False)
    allowed_workers: list[str]
    worker_patience: float


class Outcome(Record):
    """The end of an attempt that made no model."""

    error: Problem | None = None
    result: dict[str, Any] | None = None
    text: str | None = None
    checks: dict[str, Any] | None = None
