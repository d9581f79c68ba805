"""How a client finds the `romcert serve` that the same user runs on the same machine.

A coordinator leaves its address and token in the user's home. On another machine, or once it is
gone, another program may own that port, so the token goes only to a live one on this machine.
"""

import json
import os
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from platformdirs import user_data_path

from romcert.errors import InvalidInput
from romcert.wire.presence import Machine, present, running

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
    here, servers = Machine.this(), running(home() / "servers")
    for path in (path for path, machine in servers.items() if here.shares_ports(machine)):
        with suppress(OSError, ValueError):  # it is starting or stopping at this moment
            local = Connection(**json.loads(path.read_bytes()))
            if url in ("", local.url, local.url.replace("//127.0.0.1:", "//localhost:")):
                return Connection(local.url, token or local.token)
    elsewhere = [machine.host for machine in servers.values() if not here.shares_ports(machine)]
    if elsewhere and not url:  # the default port here is not where the user's token belongs
        raise InvalidInput(
            f"Your coordinator was started on {elsewhere[0]}, not here. Work there, "
            "set ROMCERT_URL and ROMCERT_TOKEN, or start one here with `romcert serve`."
        )
    return Connection(url or f"http://127.0.0.1:{DEFAULT_PORT}", token)


def announced(connection: Connection) -> AbstractContextManager[None]:
    """Let `find` see a coordinator that already owns its port."""
    return present(home() / "servers", json.dumps(asdict(connection)))


def write_private(path: Path, text: str) -> None:
    """Write a file that no other user can read at any moment."""
    path.touch(mode=0o600)
    path.chmod(0o600)
    path.write_text(text, encoding="utf-8")
