"""How a dry run sees what an adapter does."""

from contextvars import ContextVar
from typing import Protocol

from romcert.arrays import Indices


class Watcher(Protocol):
    def file(self, name: str, text: str) -> None:
        """Is shown each file that is written for the program."""

    def ids(self, field: str, where: str, ids: Indices) -> None:
        """Is shown each numbering of a field's entries."""


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def shown(name: str, text: str) -> str:
    if current := watcher.get():
        current.file(name, text)
    return text
