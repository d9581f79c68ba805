"""Files by which processes show that they run, in a folder that other machines may share.

A process holds a lock beside its file, so a file without its lock is left over from a crash.
Network disks often keep locks to each machine, so another machine's file is taken at its word.
"""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

SUFFIX = ".running"


@dataclass(frozen=True)
class Machine:
    host: str
    boot: str = ""
    """On Linux, it tells machines of one name apart, and is the same in all their containers."""
    network: str = ""
    """On Linux, it tells containers with a loopback of their own apart."""

    @classmethod
    def this(cls) -> Self:
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
            return cls(platform.node(), boot, str(Path("/proc/self/ns/net").stat().st_ino))
        return cls(platform.node())

    def shares_locks(self, other: Self) -> bool:
        return self.host == other.host or (bool(self.boot) and self.boot == other.boot)

    def shares_ports(self, other: Self) -> bool:
        return self.shares_locks(other) and (self.boot, self.network) == (other.boot, other.network)


@contextmanager
def present(folder: Path, text: str = "") -> Iterator[None]:
    """Only its user can read the file. Its name holds the machine: a full disk takes that."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    words = (*astuple(Machine.this()), os.urandom(6).hex())
    path = folder / ("+".join(quote(word, safe="") for word in words) + SUFFIX)
    try:
        with _lock(path):
            path.touch(mode=0o600)
            path.write_text(text, encoding="utf-8")
            yield
    finally:
        _remove(path)


def running(folder: Path) -> dict[Path, Machine]:
    """The files of processes that may still run, the newest first."""
    here, found = Machine.this(), []
    for path in folder.glob(f"*+*+*+*{SUFFIX}"):
        machine = Machine(*map(unquote, path.name.split("+")[:3]))
        with suppress(OSError):  # it is stopping at this moment
            if not here.shares_locks(machine) or _is_locked(path):
                found.append((path.stat().st_mtime, path, machine))
            else:
                _remove(path)
    return {path: machine for _, path, machine in sorted(found, reverse=True)}


def _is_locked(path: Path) -> bool:
    """If not, it is removed under the lock, which another reader could take for its owner's."""
    try:
        with _lock(path).acquire(timeout=0):
            path.unlink()
            return False
    except Timeout:
        return True


def _remove(path: Path) -> None:
    for each in (path, path.with_suffix(".lock")):
        with suppress(OSError):
            each.unlink()


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)
