"""Learning an affine solver, with a bound that holds for every input in a tested range."""

from romcert.learning.affine.pipeline import estimate_steps, learn
from romcert.learning.affine.validation import NotAffine

__all__ = ["NotAffine", "estimate_steps", "learn"]
