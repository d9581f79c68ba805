"""The learned model: what it holds, how it predicts, and its file."""

from romcert.model.extremes import Extremes
from romcert.model.limit_checks import LimitCheck
from romcert.model.loading import load
from romcert.model.long_run import FrequencyResponse
from romcert.model.model import Model
from romcert.model.peaks import Peak
from romcert.model.run import Run
from romcert.model.session import Moment, Session

__all__ = [
    "Extremes",
    "FrequencyResponse",
    "LimitCheck",
    "Model",
    "Moment",
    "Peak",
    "Run",
    "Session",
    "load",
]
