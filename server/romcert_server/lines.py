"""HTTP connections that notice a cut link, and that another thread can hang up."""

import socket
import ssl
from contextlib import suppress
from functools import cache
from typing import Any

import httpx

from romcert.wire import network

# A step may take hours, so replies have no timeout. The kernel's probes find a dead host.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 5, "TCP_NODELAY": 1}


def connection(url: str, timeout: httpx.Timeout, **options: Any) -> httpx.Client:
    """A client for this server that follows no redirect, and uses no proxy of the environment."""
    known = [
        (socket.IPPROTO_TCP, getattr(socket, n), v)
        for n, v in _KEEP_ALIVE.items()
        if hasattr(socket, n)
    ]
    transport = httpx.HTTPTransport(
        verify=url.lower().startswith("https") and _certificates(),
        limits=httpx.Limits(keepalive_expiry=4),
        socket_options=[(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), *known],
    )
    return httpx.Client(transport=transport, timeout=timeout, trust_env=False, **options)


@cache
def _certificates() -> ssl.SSLContext:
    return network.trusting(httpx.create_ssl_context())


class Line:
    """For one request at a time, so that its socket is known. Give `trace` to each."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.http = connection(url, httpx.Timeout(None, connect=5), headers=headers)
        self.cut = False
        self._socket: socket.socket | None = None

    def trace(self, event: str, facts: dict[str, Any]) -> None:
        if event in ("connection.connect_tcp.complete", "connection.start_tls.complete"):
            self._socket = facts["return_value"].get_extra_info("socket")
            if self.cut:
                self.hang_up()

    def hang_up(self) -> None:
        """Closing would not wake the thread that reads, nor tell the other end."""
        self.cut = True
        if self._socket is not None:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # below any TLS
