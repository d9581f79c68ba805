"""Errors on the wire: RFC 9457 problem details."""

import json
from contextlib import suppress

from pydantic import ConfigDict, ValidationError

from romcert.errors import RomcertError
from romcert.schema import Record

PROBLEM_JSON = "application/problem+json"
RESTARTING = (502, 503, 504)
"""The statuses of a server that is stopping, or of a proxy that has lost it."""
PUBLIC = ("romcert.errors", "romcert.wire.api")
"""The modules whose errors every client knows."""


class Problem(Record):
    """For our own errors, `title` is the name of the exception class."""

    model_config = ConfigDict(extra="ignore")

    type: str = "about:blank"
    title: str = ""
    status: int = 500
    detail: str = ""

    @classmethod
    def of(cls, error: RomcertError, status: int) -> "Problem":
        public = (kind for kind in type(error).__mro__ if kind.__module__ in PUBLIC)
        name, detail = next(public).__name__, str(error).encode(errors="replace").decode()
        return cls(type=f"urn:romcert:{name}", title=name, status=status, detail=detail)

    @classmethod
    def of_status(cls, status: int, phrase: str) -> "Problem":
        return cls(title=phrase.replace(" ", ""), status=status, detail=f"{phrase}.")

    @classmethod
    def read(cls, status: int, body: bytes) -> "Problem":
        """The problem in a reply or, from a server that sends none, the start of its body."""
        with suppress(ValidationError):
            if (problem := cls.model_validate_json(body)).detail or problem.title:
                return problem
        return cls(status=status, detail=f"HTTP {status}: {body[:500].decode(errors='replace')}")

    def encoded(self) -> bytes:
        return json.dumps(dict(self)).encode()

    def error(self) -> RomcertError:
        """The exception that this problem reports."""
        kinds = [RomcertError]
        for kind in kinds:
            if kind.__name__ == self.title:
                return kind(self.detail)
            kinds.extend(kind.__subclasses__())
        return RomcertError(self.detail or self.title)
