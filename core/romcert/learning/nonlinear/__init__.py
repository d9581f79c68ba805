"""The route for any solver: a bounded closure competes with the polynomial fits."""

from romcert.learning.nonlinear.route import NonlinearRoute

__all__ = ["NonlinearRoute"]
