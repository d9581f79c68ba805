"""Learning a linear solver from its step responses alone, with a bound by superposition."""

from romcert.learning.responses.route import ResponseRoute, StoredResponseRoute

__all__ = ["ResponseRoute", "StoredResponseRoute"]
