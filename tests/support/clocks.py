"""Clocks on which other processes, the disk and the garbage collector take no time.

Each stands in for the module `time`, in one module that decides something by how long a call took.
"""

import gc
import threading
import time
from contextlib import contextmanager

import pytest

from tests.support.processes import until


class WorkClock:
    """Counts what this process computes, and what it asks to sleep."""

    def __init__(self):
        self._offset, self._collecting_since = 0.0, 0.0

    def perf_counter(self):
        return time.process_time() + self._offset

    @contextmanager
    def replacing(self, target):
        real_sleep = time.sleep

        def sleep(seconds):
            real_sleep(seconds)
            self._offset += seconds

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "sleep", sleep)
            patch.setattr(target, self)
            gc.callbacks.append(self._leave_out)
            try:
                yield
            finally:
                gc.callbacks.remove(self._leave_out)

    def _leave_out(self, phase, _):
        if phase == "start":
            self._collecting_since = time.process_time()
        else:
            self._offset -= time.process_time() - self._collecting_since


class SteadyClock:
    """Real time, but no more than `tick` between two readings, however long the process stalls."""

    def __init__(self, tick):
        self._tick, self._lock = tick, threading.Lock()
        self._now, self._read = 0.0, time.monotonic()

    def monotonic(self):
        with self._lock:
            before, self._read = self._read, time.monotonic()
            self._now += min(self._read - before, self._tick)
            return self._now

    def sleep(self, seconds):
        end = self.monotonic() + seconds
        until(lambda: self.monotonic() >= end)
