"""Every error that romcert raises on purpose."""


class RomcertError(Exception):
    """The root of all our errors. The message names the cause and, if there is one, the remedy."""


class InvalidInput(RomcertError, ValueError):
    """An argument, a request or a file is wrong."""


class LimitExceeded(InvalidInput):
    """The input is past a limit in `romcert.limits`."""


class SolverError(RomcertError):
    """The solver failed on a query: it raised, crashed, or gave a wrong shape or a NaN."""


class SolverUnreachable(RomcertError):
    """The solver is down, or fails every query, so nothing is known about the answer."""


class UnfitSolver(RomcertError):
    """The solver answers, but not as a function of the state and input that it is given."""

    checks: dict[str, object] | None = None
    """The report of all its checks, as a tree."""


class SolverChanged(UnfitSolver):
    """Replicas disagree, or the solver is no longer the one that gave the earlier answers."""


class OutOfReach(RomcertError):
    """The job cannot be done as asked. The message says what can."""


class Diverged(RomcertError):
    """A prediction left the finite numbers, or its implicit step has no solution."""
