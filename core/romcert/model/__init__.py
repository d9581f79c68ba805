"""The learned model: what it holds, how it predicts, and its file."""

from romcert.model.model import Model, load
from romcert.model.run import Run
from romcert.model.session import Moment, Session

__all__ = ["Model", "Moment", "Run", "Session", "load"]
