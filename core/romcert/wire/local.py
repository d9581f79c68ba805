"""How a client finds the `romcert serve` that the same user runs on the same machine.

A coordinator leaves a file that only its user can read, and holds a lock while it listens. Once
it is gone, another program may own its port, so a file without its lock is ignored.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout
from platformdirs import user_data_path

DEFAULT_PORT = 8600


@dataclass(frozen=True)
class Connection:
    url: str
    token: str | None = field(default=None, repr=False)


def home() -> Path:
    """The folder of this user's romcert files."""
    return Path(os.environ.get("ROMCERT_HOME") or user_data_path("romcert", appauthor=False))


def find(url: str | None = None, token: str | None = None) -> Connection:
    """The coordinator to call: as given, else from the environment, else the newest local one.

    A local coordinator's token is only ever paired with that coordinator's own address.
    """
    url = (url or os.environ.get("ROMCERT_URL", "")).rstrip("/")
    token = token or os.environ.get("ROMCERT_TOKEN") or None
    for local in _running():
        if url in ("", local.url, local.url.replace("//127.0.0.1:", "//localhost:")):
            return Connection(local.url, token or local.token)
    return Connection(url or f"http://127.0.0.1:{DEFAULT_PORT}", token)


@contextmanager
def announced(connection: Connection) -> Iterator[None]:
    """Let `find` see a coordinator that already owns its port."""
    folder = home() / "servers"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{quote(connection.url, safe='')}.{os.getpid()}.json"
    with _lock(path):
        try:
            write_private(path, json.dumps(asdict(connection)))
            yield
        finally:
            path.unlink(missing_ok=True)


def write_private(path: Path, text: str) -> None:
    """Write a file that no other user can read at any moment."""
    path.touch(mode=0o600)
    path.chmod(0o600)
    path.write_text(text, encoding="utf-8")


def _running() -> list[Connection]:
    found = []
    for path in (home() / "servers").glob("*.json"):
        with suppress(OSError, ValueError):  # it is starting or stopping at this moment
            try:
                with _lock(path).acquire(timeout=0):
                    path.unlink()
            except Timeout:
                found.append((path.stat().st_mtime, Connection(**json.loads(path.read_bytes()))))
    return [connection for _, connection in sorted(found, key=lambda pair: -pair[0])]


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)
