"""Tell a call that hangs from one that is only slow, by how long the others took."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from romcert.errors import SolverUnreachable
from romcert_server.lines import Line

LATE_SECONDS, LATE_FACTOR = 3.0, 2
"""A call is late past both: this time, and this multiple of the slowest recent one."""
OVERDUE_SECONDS, OVERDUE_FACTOR = 5.0, 5
"""The same, of the slowest call ever. A slow call that proves honest raises that, so the next
one like it is not taken for a hang."""
SILENT_SECONDS = 10.0
"""A worker that sends pulses has then missed ten."""
RECENT = 50
"""Calls. A slow start-up is forgotten after them."""
REMEDY = "If it hangs, restart it, or cancel the job and retry it. No answer is lost."


class Pace:
    """How long one solver's calls took.

    The size of a whole run is its steps. Any other call has size 1, being cut to a set time.
    """

    def __init__(self, first: float = math.inf) -> None:
        self.first = first
        """Seconds after which a call is overdue while none has been answered."""
        self.silence = 0.0
        """The longest that ended. A proxy that holds pulses back makes it long."""
        self._recent: dict[int, deque[float]] = {}
        self._slowest: dict[int, float] = {}

    @property
    def known(self) -> bool:
        return bool(self._slowest)

    def note(self, size: int, seconds: float) -> None:
        self._recent.setdefault(size, deque(maxlen=RECENT)).append(seconds)
        self._slowest[size] = max(seconds, self._slowest.get(size, 0))

    def expected(self, size: int) -> tuple[float, float] | None:
        """The most seconds for a call of this size: by recent calls, and by all."""
        if not (known := list(self._slowest)):
            return None
        like = max((each for each in known if each <= size), default=min(known))
        scale = max(1, size / like)
        return scale * max(self._recent[like].copy()), scale * self._slowest[like]


@dataclass(eq=False)
class _Request:
    line: Line
    size: int
    """0 if it asks the solver nothing."""
    pulsed: bool
    sent: float
    begun: float
    heard: float
    clock: datetime = field(default_factory=lambda: datetime.now(UTC))
    queued: str | None = None


class Watch:
    """One thread's requests to a worker, as another thread sees and ends them."""

    def __init__(self, pace: Pace | None = None) -> None:
        self._pace, self._lock, self._cut = pace or Pace(), threading.Lock(), False
        self._request: _Request | None = None

    @contextmanager
    def over(self, line: Line, size: int, pulsed: bool) -> Iterator[None]:
        """A request, which counts for the pace unless it raises."""
        with self._lock:
            if self._cut:
                raise SolverUnreachable("The call is no longer wanted.")
            now = time.monotonic()
            self._request = request = _Request(line, size, pulsed, sent=now, begun=now, heard=now)
        try:
            yield
            if size:
                self._pace.note(size, time.monotonic() - request.begun)
        finally:
            with self._lock:
                self._request = None

    def hear(self, queued: str | None = None) -> None:
        request, now = self._request, time.monotonic()
        assert request is not None
        if request.pulsed:
            self._pace.silence = max(self._pace.silence, now - request.heard)
        request.heard, request.queued = now, queued
        if queued:
            request.begun = now

    def hang_up(self) -> None:
        with self._lock:
            self._cut = True
            if self._request is not None:
                self._request.line.hang_up()

    @property
    def queued(self) -> bool:
        request = self._request
        return request is not None and bool(request.queued) and not self._is_silent(request)

    @property
    def silent(self) -> bool:
        return (request := self._request) is not None and self._is_silent(request)

    @property
    def overdue(self) -> bool:
        """It is worth paying for the same call elsewhere."""
        if (request := self._request) is None:
            return False
        if (seconds := time.monotonic() - request.begun) < OVERDUE_SECONDS:
            return False
        if not request.size or self._is_silent(request):
            return True
        expected = self._pace.expected(request.size)
        limit = self._pace.first if expected is None else OVERDUE_FACTOR * expected[1]
        return not request.queued and seconds > limit

    def notice(self, url: str) -> str | None:
        """If it is late. The text holds no running time, so that it stays the same."""
        if (request := self._request) is None:
            return None
        seconds = time.monotonic() - (request.sent if request.queued else request.begun)
        if seconds < LATE_SECONDS:
            return None
        worker = f"The worker at {url}"
        if not request.size or self._is_silent(request):
            return f"{worker} does not respond. It may be stopped or frozen: resume or restart it."
        expected = self._pace.expected(request.size)
        if expected is not None and seconds < LATE_FACTOR * expected[0]:
            return None
        if request.queued:
            return f"{worker} has not begun the call. {request.queued}"
        if expected is None:
            return f"{worker} is still at the first call, as a slow solver may be. {REMEDY}"
        since = f"the call of {request.clock:%H:%M:%S} UTC"
        return f"{worker} takes far longer than usual over {since}. {REMEDY}"

    def _is_silent(self, request: _Request) -> bool:
        limit = max(SILENT_SECONDS, LATE_FACTOR * self._pace.silence)
        return request.pulsed and time.monotonic() - request.heard > limit
