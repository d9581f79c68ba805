"""Which worker addresses the service may call."""

import ipaddress
import socket
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

import httpx

from romcert.errors import InvalidInput, SolverUnreachable

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
METADATA = {ipaddress.ip_address(each) for each in ("fd00:ec2::254", "100.100.100.200")}
"""Clouds' metadata services that are not link-local."""


def look_up(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise SolverUnreachable(f"The worker's host name {host!r} is unknown.") from None
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def parse(text: str) -> httpx.URL:
    """The URL itself is left out of the errors: it may hold a password."""
    try:
        url = httpx.URL(text.strip().rstrip("/"))
        host = url.host
    except (httpx.InvalidURL, ValueError):
        raise InvalidInput("A worker's URL is malformed.") from None
    if url.scheme not in ("http", "https") or not host or not 0 < (url.port or 1) < 65536:
        raise InvalidInput(
            "A worker's URL must look like http://HOST:PORT or https://HOST. "
            "`romcert worker` prints it when it starts."
        )
    if url.userinfo or url.query or url.fragment:
        raise InvalidInput("A worker's URL may hold no password or query. Give a `token` instead.")
    return url


def permitted_addresses(
    url: httpx.URL, allowed: Sequence[str], resolve: Callable[[str], list[str]] = look_up
) -> list[str]:
    """The addresses to connect to. Connecting by name would let the name change after the check.

    `allowed` holds names, with wildcards, and networks. If it is empty, it allows all.
    """
    networks = [network for each in allowed if (network := _network(each))]
    names = [each.lower() for each in allowed if not _network(each)]
    by_name = not allowed or any(fnmatchcase(url.host, name) for name in names)
    refusal = InvalidInput(f"The worker's host {url.host!r} is not in ROMCERT_ALLOWED_WORKERS.")
    if not by_name and not networks:
        raise refusal
    found = resolve(url.raw_host.decode())
    for address in map(_plain, found):
        special = address.is_link_local or address.is_multicast or address.is_unspecified
        if special or address in METADATA:
            raise InvalidInput(
                f"A worker may not have the link-local or special address {address}."
            )
        if not by_name and not any(address in network for network in networks):
            raise refusal
    return found


def _plain(text: str) -> Address:
    address = ipaddress.ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
