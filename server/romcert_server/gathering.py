"""Get some pieces answered by the replicas, although calls fail, are lost or hang."""

import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from romcert.errors import SolverError, SolverUnreachable
from romcert.scratch import Table
from romcert.wire.info import SolverInfo
from romcert.wire.network import BodyRefused, ProxyGaveUp
from romcert_server.calls import Piece
from romcert_server.replicas import Replica, WrongWorker
from romcert_server.roster import LOOK_SECONDS, Roster, Task, waiting
from romcert_server.watch import Watch

LOST_CALLS = 8
"""A query that takes its worker down this often is the cause."""
MOST_TRIES = 3
"""At once. A query that hangs every replica must not take them all."""
Try = Task[list[Table]]


class Gathering:
    """An overdue call is also given to an idle replica, and the first answer counts."""

    def __init__(self, roster: Roster, pieces: Iterable[Piece]) -> None:
        self._roster, self._waiting = roster, deque(pieces)
        self._running: dict[Piece, list[Try]] = {}
        self._errors: list[Exception] = []

    def run(self, known: SolverInfo, patience: float) -> None:
        roster, last_alive = self._roster, time.monotonic()
        try:
            while self._is_worth_waiting():
                patient = bool(self._running) or time.monotonic() - last_alive <= patience
                if not self._errors:
                    if patient:
                        roster.admit_due(known)
                    self._dispatch()
                working = bool(self._running)
                if not (working or patient or roster.admissions):
                    raise SolverUnreachable(roster.trouble)
                roster.on_wait(self._notice())
                self._collect()
                last_alive = time.monotonic() if working else last_alive
        finally:
            for task in self._tries():
                task.end()
        roster.on_wait(None)
        if self._errors:
            # The caller may go on after a rejection, so that must not hide anything worse.
            raise min(self._errors, key=lambda error: isinstance(error, SolverError))

    def _tries(self) -> list[Try]:
        return [task for tries in self._running.values() for task in tries]

    def _is_worth_waiting(self) -> bool:
        """After an error, only for the answers that are being paid for."""
        if self._errors:
            return not all(task.watch.overdue or task.watch.queued for task in self._tries())
        return bool(self._running or self._waiting)

    def _notice(self) -> str | None:
        tasks: list[Task[Any]] = [*(self._tries() or self._roster.admissions)]
        begun = [task for task in tasks if not task.watch.queued]
        late = next(filter(None, (task.notice for task in begun or tasks)), None)
        if late or self._running or not self._roster.trouble:
            return late
        return waiting(self._roster.trouble)

    def _dispatch(self) -> None:
        up = [replica for replica in self._roster.up if not replica.stand_in]
        slots = sum(replica.info.concurrency for replica in up if replica.info)
        healthy = [replica for replica in up if not replica.hangs]
        for replica in healthy or up:
            while self._waiting and replica.has_room:
                piece = self._waiting.popleft()
                self._waiting.extendleft(piece.cut(replica, slots))
                self._running[piece] = [self._start(piece, replica)]
        for piece, tries in self._running.items():
            stuck = len(tries) < MOST_TRIES and all(task.watch.overdue for task in tries)
            if stuck and (helper := self._helper(tries)):
                tries.append(self._start(piece, helper))

    def _helper(self, tries: list[Try]) -> Replica | None:
        """A healthy replica with room or, if there is no other, the same one once more.

        Until a call is answered, all may be this slow. So only one is doubled, and only elsewhere.
        """
        known = self._roster.pace.known
        if not known and any(len(each) > 1 for each in self._running.values()):
            return None
        helpers = [replica for replica in self._roster.up if not replica.hangs]
        if known and not helpers and len(tries) == 1 and not tries[0].watch.silent:
            joining = any(not task.watch.overdue for task in self._roster.admissions)
            helpers = [] if joining else self._roster.up
        return next((replica for replica in helpers if replica.has_room), None)

    def _start(self, piece: Piece, replica: Replica) -> Try:
        roster, info = self._roster, replica.info
        assert info is not None

        def ask(watch: Watch) -> list[Table]:
            return piece.ask(roster.caller(replica.worker, info, watch), roster.retries)

        return roster.start(replica, ask)

    def _collect(self) -> None:
        tries = [(piece, task) for piece, tasks in self._running.items() for task in tasks]
        admissions = [*self._roster.admissions]
        pending: list[Future[Any]] = [task.future for _, task in tries]
        pending += [task.future for task in admissions]
        if not pending:
            time.sleep(0.05)
        done = wait(pending, LOOK_SECONDS, FIRST_COMPLETED).done
        for piece, task in tries:
            if task.future in done and task in self._running.get(piece, ()):
                self._ended(piece, task)
        for admission in admissions:
            if admission.future in done:
                try:
                    self._roster.examined(admission)
                except (WrongWorker, BodyRefused) as error:
                    self._errors.append(error)

    def _ended(self, piece: Piece, task: Try) -> None:
        try:
            parts = task.future.result()
        except SolverError as rejection:
            self._errors.append(rejection)
            self._settle(piece, task)
        except BodyRefused as refusal:
            task.replica.most_rows = (piece.stop - piece.start) // 2
            if piece.call.is_whole or not task.replica.most_rows:
                self._errors.append(refusal)
            self._withdraw(piece, task)
        except SolverUnreachable as error:
            self._lost(piece, task, error)
        else:
            self._settle(piece, task)
            self._answered(piece, task, parts)

    def _answered(self, piece: Piece, task: Try, parts: list[Table]) -> None:
        answers = piece.fill(parts)
        self._roster.note(piece.witness(answers))
        task.replica.failures = 0
        if not piece.call.is_whole:
            task.replica.seconds_per_row = task.seconds / (piece.stop - piece.start)
        self._waiting.extendleft(piece.sequel())
        piece.call.on_answers(piece.rows, answers)

    def _lost(self, piece: Piece, task: Try, error: SolverUnreachable) -> None:
        self._roster.lose(task.replica, str(error))
        self._roster.interrupted = True
        piece.lost += 1
        if isinstance(error, ProxyGaveUp):
            # A second try is worth its cost only if the worker may have hung or died.
            doubt = len(self._roster.replicas) > 1 or task.replica.worker.pulses
            if piece.outlasted_proxy or not doubt:
                self._errors.append(error)
            piece.outlasted_proxy = True
        if piece.lost >= LOST_CALLS:
            lost = f"The same query was lost {piece.lost} times. {error}"
            self._errors.append(SolverUnreachable(lost))
        self._withdraw(piece, task)

    def _withdraw(self, piece: Piece, task: Try) -> None:
        task.end()
        self._running[piece].remove(task)
        if not self._running[piece]:
            del self._running[piece]
            self._waiting.appendleft(piece)

    def _settle(self, piece: Piece, winner: Try) -> None:
        """Hang up on the other tries. A replica that hung must prove itself again."""
        stood_in = winner.replica.stand_in
        for task in self._running.pop(piece):
            if task.replica is not winner.replica and task.watch.overdue:
                hung = f"The worker at {task.replica.worker.url} hung on a call."
                self._roster.lose(task.replica, hung)
                self._roster.interrupted = True
            task.end()
        if stood_in or any(each.stand_in for each in self._roster.replicas):
            self._keep_one_side(winner.replica, stood_in)

    def _keep_one_side(self, winner: Replica, stood_in: bool) -> None:
        """A stand-in and the replica that it came in for are not compared, so one must go."""
        losers = [
            each
            for each in self._roster.replicas
            if each is not winner and (each.stand_in or stood_in)
        ]
        winner.stand_in = False
        for replica in losers:
            replica.info, replica.stand_in = None, False
        for piece, tries in [*self._running.items()]:
            for task in [each for each in tries if each.replica in losers]:
                self._withdraw(piece, task)
