"""A query, with what is to be done with its answers as they arrive."""

from collections.abc import Callable
from dataclasses import dataclass

from romcert.arrays import Floats, Matrix, Parameters
from romcert.solver import answer_rows


@dataclass(frozen=True, eq=False)
class Call:
    """`on_answers` gets each batch as it arrives, also if a later one fails."""

    method: str
    states: Floats
    inputs: Matrix
    parameters: Parameters
    on_answers: Callable[[slice, Matrix], None] = lambda *_: None

    @property
    def rows(self) -> int:
        """Of its answer. Without inputs, nothing is asked."""
        return answer_rows(self.method, len(self.inputs)) if len(self.inputs) else 0

    @property
    def is_run(self) -> bool:
        """Each row follows from the one before, and the first from `states`."""
        return self.is_whole or self.method == "chain"

    @property
    def is_whole(self) -> bool:
        """The solver takes its steps without a restart."""
        return self.method in ("rollout", "run")
