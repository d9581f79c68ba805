"""Errors on the wire: RFC 9457 problem details."""

from pydantic import ConfigDict

from romcert.errors import RomcertError
from romcert.schema import Record

PROBLEM_JSON = "application/problem+json"


class Problem(Record):
    """For our own errors, `title` is the name of the exception class."""

    model_config = ConfigDict(extra="ignore")

    type: str = "about:blank"
    title: str = ""
    status: int = 500
    detail: str = ""

    @classmethod
    def of(cls, error: RomcertError, status: int) -> "Problem":
        name = type(error).__name__
        return cls(type=f"urn:romcert:{name}", title=name, status=status, detail=str(error))

    def error(self) -> RomcertError:
        """The exception that this problem reports."""
        kinds = [RomcertError]
        for kind in kinds:
            if kind.__name__ == self.title:
                return kind(self.detail)
            kinds.extend(kind.__subclasses__())
        return RomcertError(self.detail or self.title)
