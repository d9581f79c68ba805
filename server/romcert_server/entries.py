"""How stored answers travel between a runner and the coordinator, which never looks inside one."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from romcert.errors import InvalidInput
from romcert.files.npy import Buffer
from romcert.journal import KEY_BYTES as KEY_BYTES

LISTING = struct.Struct(f"{KEY_BYTES}s12s")
"""A key, and the job that paid for its answer."""
_HEAD = struct.Struct(f"<{KEY_BYTES}s?7xQ")


class Entry(NamedTuple):
    key: bytes
    private: bool
    """Only the job that made it may use it."""
    value: Buffer


def pack(entries: Iterable[Entry]) -> list[Buffer]:
    heads = ((_HEAD.pack(key, private, len(value)), value) for key, private, value in entries)
    return [piece for pair in heads for piece in pair]


def unpack(body: Buffer) -> Iterator[Entry]:
    rest = memoryview(body)
    while len(rest) >= _HEAD.size:
        key, private, size = _HEAD.unpack_from(rest)
        if _HEAD.size + size > len(rest):
            break
        yield Entry(key, private, rest[_HEAD.size : _HEAD.size + size])
        rest = rest[_HEAD.size + size :]
    if len(rest):
        raise InvalidInput("The list of answers is cut short.")
