"""The SDK of the romcert service, and the `romcert` command."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from romcert_client.client import Client, Job
    from romcert_client.transport import CoordinatorUnreachable

__all__ = ["Client", "CoordinatorUnreachable", "Job"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imported on first use, so that the command starts quickly."""

        if name in __all__:
            home = "transport" if name == "CoordinatorUnreachable" else "client"
            return getattr(import_module(f"romcert_client.{home}"), name)
        raise AttributeError(f"module 'romcert_client' has no attribute {name!r}")
