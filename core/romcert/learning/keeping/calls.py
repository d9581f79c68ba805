"""A query, with what is to be done with its answers as they arrive."""

from collections.abc import Callable
from dataclasses import dataclass

from romcert.arrays import Floats, Matrix, Parameters
from romcert.scratch import MEMORY, Scratch, Table
from romcert.solver import WHOLE, answer_rows


@dataclass(frozen=True, eq=False)
class Call:
    """`on_answers` gets each batch as it arrives, also if a later one fails."""

    method: str
    states: Floats
    inputs: Matrix
    parameters: Parameters
    on_answers: Callable[[slice, Table], None] = lambda *_: None
    scratch: Scratch | None = None
    """Where the answer to a whole run goes. Without one, its own size decides."""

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
        return self.method in WHOLE

    def room(self, size: int) -> Scratch:
        """For its answer, of states of this size."""
        return (self.scratch or Scratch.holding(self.rows * size)) if self.is_whole else MEMORY
