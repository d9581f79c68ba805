"""Learning an affine solver, with a bound that holds for every input in a tested range."""

from romcert.learning.affine.defects import NotAffine
from romcert.learning.affine.pipeline import learn, stages

__all__ = ["NotAffine", "learn", "stages"]
