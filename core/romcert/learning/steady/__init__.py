"""Learn the solution of a steady solver over its parameters."""

from romcert.learning.steady.checks import diagnose_steady
from romcert.learning.steady.route import SteadyRoute

__all__ = ["SteadyRoute", "diagnose_steady"]
