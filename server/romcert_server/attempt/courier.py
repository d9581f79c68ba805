"""Send answers and progress to the coordinator in the background, without falling behind."""

import threading
import time

from romcert.errors import RomcertError
from romcert.wire.api import Status
from romcert_server import entries
from romcert_server.attempt.link import Link
from romcert_server.entries import Entry

PAUSE = 0.2
"""Seconds between two deliveries."""
RESEND = 3.0
"""Seconds. The coordinator may have put a notice of its own in place of ours."""
LONGEST_DELAY = 0.6
"""No further solver call starts while an answer has waited this long."""
LARGEST_LOAD = 2**24
"""Bytes that are sent without a pause."""
LARGEST_BACKLOG = 3 * LARGEST_LOAD
"""Room for one chunk of pinned queries, so that the solver need not wait for their upload."""


class Courier:
    def __init__(self, link: Link) -> None:
        self.status = Status()
        self._link, self._sent, self._sent_at = link, self.status, time.monotonic()
        self._changed = threading.Condition()
        self._waiting: list[tuple[float, Entry]] = []
        self._bytes, self._urgent, self._stopped = 0, False, False
        self._error: RomcertError | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def post(self, entry: Entry) -> None:
        """It waits for room, so that a long run is never in memory whole."""
        with self._changed:
            self._changed.wait_for(lambda: self._error or self._bytes <= LARGEST_BACKLOG)
            if self._error is not None:
                return  # `keep_up` raises it
            self._waiting.append((time.monotonic(), entry))
            self._bytes += len(entry.value)
            if self._bytes > LARGEST_LOAD:
                self._changed.notify_all()

    def keep_up(self) -> None:
        """Wait until no answer is overdue. Raises what the coordinator refused with."""

        def behind() -> bool:
            late = self._waiting and time.monotonic() - self._waiting[0][0] >= LONGEST_DELAY
            return self._error is None and bool(late or self._bytes > LARGEST_BACKLOG)

        with self._changed:
            while behind():
                self._urgent = True
                self._changed.notify_all()
                self._changed.wait()
        if self._error is not None:
            raise self._error

    def stop(self) -> None:
        """Deliver all that is left."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self._thread.join()

    def _run(self) -> None:
        last = False
        while not last and self._error is None:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._urgent or self._stopped or self._bytes > LARGEST_LOAD, PAUSE
                )
                load = [entry for _, entry in self._waiting]
                last, self._urgent = self._stopped, False
            try:
                self._deliver(load)
            except RomcertError as error:
                self._error = error
            with self._changed:
                self._changed.notify_all()

    def _deliver(self, load: list[Entry]) -> None:
        status = self.status
        if load:
            self._link.call("POST", "answers", entries.pack(load))
            with self._changed:
                del self._waiting[: len(load)]
                self._bytes -= sum(len(entry.value) for entry in load)
                self._changed.notify_all()
        if status != self._sent or time.monotonic() > self._sent_at + RESEND:
            self._link.call("POST", "status", json=dict(status))
            self._sent, self._sent_at = status, time.monotonic()
