"""A job's durable memory: answers and pinned arrays, kept by the coordinator."""

from collections.abc import Callable

from romcert.files.npy import Buffer
from romcert.learning.keeping.calls import Call
from romcert.learning.keeping.replay import ReplayJournal
from romcert.learning.keeping.witnesses import Witness
from romcert.scratch import Table
from romcert_server import entries
from romcert_server.attempt.courier import Courier
from romcert_server.attempt.link import Link
from romcert_server.pool import Pool


class RemoteJournal(ReplayJournal):
    """`on_steps(paid, reused)` hears of every batch of answers."""

    def __init__(
        self,
        job: str,
        pool: Pool,
        link: Link,
        courier: Courier,
        on_steps: Callable[[int, int], None],
    ) -> None:
        self._just_ran_tests = False
        self._pool, self._link, self._courier, self._on_steps = pool, link, courier, on_steps
        payers = dict(entries.LISTING.iter_unpack(link.call("GET", "answers")))
        super().__init__(job, pool.info, payers)

    @property
    def freshly_tested(self) -> bool:
        """The last calls were test runs or solves, and every answer came over one unbroken contact.

        Those have compared the earlier answers with the solver as it is now.
        """
        broken = self.rechecks.any_reused or self._pool.roster.interrupted
        return self._just_ran_tests and not broken

    def _ask(self, calls: list[Call], test: int | None) -> list[Table]:
        if any(call.rows for call in calls):
            whole = self.info.steady or all(call.is_whole for call in calls)
            self._just_ran_tests = test is not None and whole
        self._courier.keep_up()
        return self._pool.gather(*calls)

    def _repeats(self, witness: Witness) -> bool:
        return self._pool.repeats(witness)

    def _load(self, keys: list[bytes]) -> dict[bytes, Buffer]:
        found = entries.unpack(self._link.call("POST", "answers/fetch", [b"".join(keys)]))
        return {entry.key: entry.value for entry in found}

    def _store(self, key: bytes, value: bytes, private: bool) -> None:
        self._courier.post(entries.Entry(key, private, value))

    def _count(self, paid: int, reused: int) -> None:
        self._on_steps(paid, reused)
        if paid:
            self._courier.keep_up()

    def _note(self, key: bytes, reused: Witness) -> None:
        self._pool.roster.control = self._pool.roster.control or reused.copy()
        super()._note(key, reused)
