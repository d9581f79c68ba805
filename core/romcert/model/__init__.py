"""The learned model: what it holds, how it predicts, and its file."""

from romcert.model.model import Model, load
from romcert.model.run import Run

__all__ = ["Model", "Run", "load"]
