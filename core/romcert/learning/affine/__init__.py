"""Learning an affine solver, with a bound that holds for every input in a tested range."""

from romcert.learning.affine.route import ReprojectionRoute

__all__ = ["ReprojectionRoute"]
