"""Logs as one JSON object a line, on standard error."""

import json
import logging
import sys
import warnings
from datetime import UTC, datetime
from functools import lru_cache

from romcert.processes import printable

_logger = logging.getLogger("romcert")


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    # FastAPI hides this warning about its own code, but in a way that another thread can undo.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    _logger.setLevel(logging.INFO)
    logging.getLogger("stamina").setLevel(logging.ERROR)  # or a line a second, in an outage


def event(name: str, level: int = logging.INFO, **fields: object) -> None:
    _logger.log(level, name, extra={"fields": fields})


@lru_cache(maxsize=1)
def tell_once(notice: str | None) -> None:
    """For a person at a terminal: plain text, and only when it is news."""
    if notice:
        print(printable(notice), file=sys.stderr)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
