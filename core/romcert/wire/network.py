"""What every caller of a coordinator or a worker knows about TLS and proxies."""

import os
import ssl
from collections.abc import Mapping

from romcert.errors import InvalidInput, LimitExceeded, SolverUnreachable
from romcert.wire.problem import Problem

CA_FILE = "ROMCERT_CA_FILE"


class BodyRefused(LimitExceeded):
    """A proxy refused a request for its size."""


class ProxyGaveUp(SolverUnreachable):
    """A proxy would not wait for a worker's answer."""


def trusting(context: ssl.SSLContext) -> ssl.SSLContext:
    """Add this machine's certificate authorities, and the user's own."""
    context.load_default_certs()
    if path := os.environ.get(CA_FILE):
        try:
            context.load_verify_locations(path)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error
            raise InvalidInput(f"Cannot read {CA_FILE}, {path}: {cause}.") from None
    return context


def cause_of(error: Exception) -> str:
    """Why a connection failed, with no full stop."""
    cause = (str(error) or type(error).__name__).rstrip(".")
    if "CERTIFICATE_VERIFY_FAILED" in cause and ("issuer" in cause or "signed" in cause):
        return f"its certificate is not trusted. Set {CA_FILE} to that of the authority behind it"
    return cause


def check_size(status: int, problem: Problem, url: str, sent: Mapping[str, str]) -> None:
    """Raise if the request with these headers is too large, but not by a limit of romcert's."""
    if status == 413 and problem.title != LimitExceeded.__name__:
        size = int(sent.get("Content-Length", 0))
        raise BodyRefused(
            f"The proxy or server at {url} refuses a request of {size:,} bytes. "
            "Raise its limit: in nginx, set `client_max_body_size 0`."
        )


def gave_up(url: str, seconds: float) -> str:
    return (
        f"The proxy at {url} gave up after {seconds:.0f} s. If the server behind it is up, "
        "raise the proxy's idle limit: in nginx, `proxy_read_timeout`."
    )
