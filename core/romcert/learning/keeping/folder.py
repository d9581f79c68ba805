"""Run a job in this process, with its answers kept in a folder."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

import romcert
from romcert.arrays import real
from romcert.errors import OutOfReach, SolverError, UnfitSolver
from romcert.journal import Journal
from romcert.learning.keeping import sources
from romcert.learning.keeping.calls import Call
from romcert.learning.keeping.rechecks import StaleAnswers
from romcert.learning.keeping.replay import ReplayJournal
from romcert.learning.keeping.shelf import Shelf
from romcert.learning.keeping.witnesses import Query, Witness, repeats
from romcert.retrying import GuardedSolver
from romcert.scratch import Scratch, Table, bands, spans
from romcert.solver import Solver

T = TypeVar("T")
Folder = str | os.PathLike[str]
SLOW = 30.0
"""Seconds in the solver, after which losing them matters, and starting again still costs little."""
_log = logging.getLogger("romcert")


def kept(
    folder: Folder,
    solver: Solver,
    request: Mapping[str, object],
    work: Callable[[Solver, Journal], T],
) -> T:
    """The result of `work`. An interrupted call with the same `request` has left its answers."""
    guarded = GuardedSolver(solver)
    light, heavy = guarded.info.split()
    described = light.model_dump(exclude={"concurrency"})
    job = _digest([romcert.__version__, request, described, heavy])
    with closing(Shelf(folder, _digest([light.name, sources.digest(solver)]), job)) as shelf:
        if shelf.has_other_solver():
            _log.warning("The solver has been edited: its answers in %s are not used.", folder)
        try:
            return FolderJournal(job, guarded, shelf).run(work)
        except StaleAnswers:
            _log.warning("The solver no longer gives its answers in %s. Starting afresh.", folder)
            shelf.forget_job(shared_too=True)
        journal = FolderJournal(job, guarded, shelf)
        journal.stand_alone()
        return journal.run(work)


class FolderJournal(ReplayJournal):
    def __init__(self, job: str, solver: GuardedSolver, shelf: Shelf) -> None:
        self._solver, self._shelf = solver, shelf
        self._telling: tuple[bytes, Call] | None = None
        self._merit: tuple[float, ...] = ()
        super().__init__(job, solver.info, shelf.payers())

    def run(self, work: Callable[[Solver, Journal], T]) -> T:
        """No result or verdict is given before the reused answers have been asked again."""
        try:
            result = work(self._solver, self)
        except (OutOfReach, UnfitSolver) as verdict:
            self._recheck_all()
            if isinstance(verdict, UnfitSolver):
                self._shelf.forget_job(shared_too=True)
            raise
        self._recheck_all()
        self._shelf.forget_job(shared_too=False)
        return result

    def _note_run(self, key: bytes, query: Query, answers: Table) -> None:
        """Here no worker watches the solver's files, and an edit may show only late in a run."""
        super()._note_run(key, query, answers)
        method, state, inputs, values = query
        low, high = answers[0], answers[0]
        for band in bands(answers):
            low, high = np.minimum(low, band.min(axis=0)), np.maximum(high, band.max(axis=0))
        merit = len(inputs), int(inputs.any(axis=0).sum()), float((high - low).max())
        if method == "run" and merit > self._merit:
            self._merit = merit
            self._telling = key, Call(method, state, inputs.copy(), dict(values))

    def _recheck_run(self) -> None:
        if self._telling is None:
            return
        (key, call), self._telling = self._telling, None
        with (
            Scratch.holding(2 * call.rows * self.info.state_size) as scratch,
            suppress(SolverError),
        ):
            known = self._fetch_run(key, call.rows, scratch)
            again = partial(self._answered, replace(call, scratch=scratch))
            if known is not None and repeats(again, known):
                return
        raise StaleAnswers

    def _recheck_all(self) -> None:
        self.rechecks.of_all()
        self._recheck_run()

    def _ask(self, calls: list[Call], test: int | None) -> list[Table]:
        if any(call.rows for call in calls):
            self._recheck_run()
        # As without a journal, only solves go side by side.
        if not self.info.steady or min(self.info.concurrency, len(calls)) < 2:
            return [self._answered(call) for call in calls]
        with ThreadPoolExecutor(self.info.concurrency) as threads:
            return list(threads.map(self._answered, calls))

    def _answered(self, call: Call) -> Table:
        method: Any = "step" if call.method == "chain" else call.method
        size, state = self.info.state_size, call.states
        if call.is_whole and call.rows:
            run = self._solver.record(method, state, call.inputs, call.parameters, call.room(size))
            call.on_answers(slice(0, call.rows), run)
            return run
        answers = np.empty((call.rows, size))
        # One for each call of the user's function, so that none is lost with the next.
        at_once = self._solver.batched and not call.is_run
        for rows in spans(call.rows, call.rows if at_once else 1):
            states = state[None] if call.is_run else call.states[rows]
            answers[rows] = self._solver.answer(method, states, call.inputs[rows], call.parameters)
            call.on_answers(rows, answers[rows])
            state = answers[rows.stop - 1]
        return answers

    def _repeats(self, witness: Witness) -> bool:
        with suppress(SolverError):
            return witness.repeated_by(lambda query: self._answered(Call(*query)))
        return False

    def _load(self, keys: list[bytes]) -> dict[bytes, bytes]:
        return {key: self._shelf.get(key) for key in keys}

    def _store(self, key: bytes, value: bytes, private: bool) -> None:
        self._shelf.put(key, value, private)

    def _count(self, paid: int, reused: int) -> None:
        """The job's own progress has them."""


class Unkept(GuardedSolver):
    """A solver whose answers nothing keeps. It says so, once, if they have taken long."""

    seconds = 0.0

    def _patiently(self, policy: Callable[..., T], *query: object) -> T:
        started = time.monotonic()
        answers = super()._patiently(policy, *query)
        before, self.seconds = self.seconds, self.seconds + time.monotonic() - started
        if before < SLOW <= self.seconds:
            _log.warning(
                "The solver has taken %.0f s so far, and an interruption would lose all of it. "
                'With answers="FOLDER", the same call goes on where it stopped.',
                self.seconds,
            )
        return answers


def _digest(tree: object) -> str:
    def of_array(value: Any) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        array = np.asarray(real(value, "An argument"), order="C")
        return array.shape, hashlib.sha256(array.reshape(-1).view(np.uint8).data).hexdigest()

    return hashlib.sha256(json.dumps(tree, default=of_array).encode()).hexdigest()[:32]
