"""Bodies that runners send in parts, because a proxy refuses them whole."""

from collections import defaultdict
from collections.abc import Collection

from romcert import limits
from romcert.wire.api import NotFound


class Uploads:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._begun = defaultdict[str, dict[str, bytearray]](dict)

    def add(self, ticket: str, name: str, offset: int, part: bytes) -> None:
        """The same part may come twice, if the reply was lost."""
        limits.within(self._limit, offset + len(part), "The body's size in bytes")
        body = self._begun[ticket].setdefault(name, bytearray())
        if offset > len(body):
            raise NotFound("The earlier parts were lost in a restart.")
        body[offset:] = part

    def take(self, ticket: str, name: str) -> bytes:
        return bytes(self._begun[ticket].pop(name))

    def keep_only(self, tickets: Collection[str]) -> None:
        for ticket in self._begun.keys() - tickets:
            del self._begun[ticket]
