"""What passes between the coordinator and a calculator. Anything large passes as a file."""

import io
import pickle
import shutil
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from romcert.errors import InvalidInput
from romcert.files import documents
from romcert.files.documents import NPZ, Tree
from romcert.wire.api import BYTES, StorageFull
from romcert_server.store.disk import FULL, disk_space

IN_MEMORY = 2**20
"""The most bytes of a body or a reply that the coordinator holds. Hundreds may be waiting."""
LENGTH = struct.Struct("<Q")

Content = bytes | Path


def opened(content: Content) -> IO[bytes]:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def spill(path: Path, content: bytes | bytearray) -> None:
    """Add to a file in the folder of transfers. It leaves as much free, for the jobs that run."""
    size = len(content) + (path.stat().st_size if path.exists() else 0)
    if shutil.disk_usage(path.parent).free < len(content) + size:
        raise StorageFull(FULL)
    with disk_space(), path.open("ab") as stream:
        stream.write(content)


class Parcel(NamedTuple):
    """A body, which only a calculator looks into."""

    content: Content
    zipped: bool = True

    @property
    def size(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)

    def read(self) -> bytes:
        with opened(self.content) as stream:
            return stream.read()

    def tree(self) -> Tree:
        with opened(self.content) as stream:
            tree = documents.read_npz(stream) if self.zipped else documents.from_json(stream.read())
        try:
            to_json(tree, fallback=lambda _: None)
        except PydanticSerializationError:  # no record or reply could hold it either
            raise InvalidInput(
                "The body holds text that is not Unicode, or is nested too deeply."
            ) from None
        return tree


@dataclass(frozen=True)
class Result:
    """The content of a reply or a file, and a few `facts` for the coordinator itself."""

    content: Content = b""
    media_type: str = BYTES
    headers: Mapping[str, str] = field(default_factory=dict)
    facts: Tree = field(default_factory=dict)

    @classmethod
    def of_tree(cls, tree: object, npz: bool = False) -> "Result":
        if npz:
            assert isinstance(tree, Mapping)
            return cls(documents.to_npz(tree), NPZ)
        text = to_json(tree, fallback=lambda array: array.tolist(), inf_nan_mode="strings")
        return cls(text, "application/json")


class Order(NamedTuple):
    work: Callable[[], Result]
    overflow: Path
    """Where a large result goes."""


def framed(message: object) -> bytes:
    """Only our own processes write these pickles. What a caller sent is plain bytes in them."""
    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(pickled)) + pickled
