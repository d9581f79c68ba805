"""The coordinator's Prometheus metrics."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from romcert.wire.api import JobState
from romcert_server.store import Store


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store, self._registry = store, CollectorRegistry()
        own = self._registry
        self.requests = Histogram(
            "romcert_request_seconds", "Time to answer.", ["route", "status"], registry=own
        )
        self.steps = Counter("romcert_solver_steps", "Solver steps paid for.", registry=own)
        self.attempts = Counter("romcert_attempts", "Attempts that runners began.", registry=own)
        self._jobs = Gauge("romcert_jobs", "Jobs in each state.", ["state"], registry=own)
        self._cache = Gauge("romcert_cache_bytes", "The size of the stored answers.", registry=own)

    def text(self) -> bytes:
        counts = self._store.jobs.counts()
        for state in get_args(JobState):
            self._jobs.labels(state).set(counts.get(state, 0))
        self._cache.set(self._store.answers.size)
        return generate_latest(self._registry)
