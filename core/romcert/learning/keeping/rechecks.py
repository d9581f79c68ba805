"""Ask a few stored answers again, to notice a solver that has changed."""

from collections import defaultdict
from collections.abc import Callable

from romcert.learning.keeping.witnesses import Witness, Witnesses


class StaleAnswers(Exception):
    """A stored answer is not what the solver says now, so nothing built on any can stay."""


class Rechecks:
    """The most telling reused answers, of each job that paid for some."""

    def __init__(self, repeats: Callable[[Witness], bool]) -> None:
        self._repeats, self._reused = repeats, defaultdict[bytes, Witnesses](Witnesses)
        self._met, self._asked = set[bytes](), set[Witness]()

    @property
    def any_reused(self) -> bool:
        return bool(self._reused)

    def note(self, payer: bytes, reused: Witness) -> None:
        self._reused[payer].note(reused)

    def of_new_payers(self) -> None:
        """Before anything is paid for that stale answers would waste."""
        for payer in self._reused.keys() - self._met:
            self._recheck(payer)

    def of_all(self) -> None:
        """Before a result or a verdict, since later answers reach further than the first."""
        for payer in self._reused:
            self._recheck(payer)

    def _recheck(self, payer: bytes) -> None:
        if not all(each in self._asked or self._repeats(each) for each in self._reused[payer]):
            raise StaleAnswers
        self._met.add(payer)
        self._asked.update(self._reused[payer])
