"""The solver steps that a job spends, stage by stage, and the ceiling on them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from romcert.errors import OutOfReach
from romcert.journal import OnProgress, Progress


class OutOfSteps(OutOfReach):
    """A query would pass the job's ceiling, or take what a later stage needs."""


class Ledger:
    """The ceiling is the job's `max_steps` or, without that, the `default` of its routes."""

    def __init__(
        self, max_steps: int | None, default: int | None, progress: OnProgress | None
    ) -> None:
        self.most = max_steps or default
        """The ceiling on all steps."""
        self.spent = Counter[str]()
        """By stage."""
        self.planned: int | None = None
        self._stage, self._progress = "", progress
        self._limit, self._is_stated = self.most or np.inf, bool(max_steps)

    @property
    def steps(self) -> int:
        return self.spent.total()

    @property
    def steps_left(self) -> float:
        return self._limit - self.steps

    def begin(self, stage: str) -> None:
        self._stage = stage
        self._report()

    @contextmanager
    def keeping_to(self, steps: float) -> Iterator[None]:
        """Meanwhile, no more than these steps are left."""
        before, self._limit = self._limit, min(self._limit, self.steps + steps)
        try:
            yield
        finally:
            self._limit = before

    def _charge(self, steps: int) -> None:
        if steps > self.steps_left:
            ceiling = "max_steps = " if self._is_stated else "The default `max_steps` of "
            aside = " The rest is set aside for later stages." * (self._limit != self.most)
            raise OutOfSteps(
                f"{ceiling}{self.most} is too few: after {self.steps} steps, the stage "
                f"{self._stage!r} needs {steps} more.{aside} No model is reachable within it."
            )
        self.spent[self._stage] += steps

    def _report(self) -> None:
        if self._progress is not None:
            planned = None if self.planned is None else max(self.planned, self.steps)
            self._progress(Progress(self._stage, self.steps, planned))
