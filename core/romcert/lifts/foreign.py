"""Any Python object with `lift` and `unlift` over columns, such as opinf's lifters, as a lift."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from romcert.arrays import Floats, real
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.lifts.base import Lift, difference


@dataclass(frozen=True)
class ColumnMajor(Lift):
    """`lifter` maps (N, q) arrays, one state per column. Its `lift_ddts` is optional.

    An object does not say what its lifted variables are. `sizes` does, once that is known.
    """

    lifter: Any
    sizes: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return str(getattr(self.lifter, "__name__", type(self.lifter).__name__))

    def variables(self, state_size: int) -> dict[str, int]:
        sizes = self.sizes or self.lift(np.ones((2, state_size))).shape[1:]
        return {f"w{index}": size for index, size in enumerate(sizes, 1)}

    def lift(self, states: Floats) -> Floats:
        return self._call("lift", states)

    def unlift(self, lifted: Floats) -> Floats:
        return self._call("unlift", lifted)

    def lift_ddts(self, states: Floats, ddts: Floats) -> Floats:
        if hasattr(self.lifter, "lift_ddts"):
            with suppress(_NotOffered):
                return self._call("lift_ddts", states, ddts)
        return difference(self, states, ddts)

    def to_tree(self) -> Tree:
        raise InvalidInput(
            f"The lift {self.name!r} is a Python object, which cannot be saved or sent, because "
            "files and requests never hold code. Write it as formulas: "
            'lift={"fields": {"q": N}, "lift": {"q": "q", "w": "q^2"}, "unlift": {"q": "q"}}.'
        )

    @np.errstate(all="ignore")
    def _call(self, method: str, *arrays: Floats) -> Floats:
        what = f"{self.name}.{method}"
        # Copies, because the object may change its arguments and reuse its results.
        columns = [np.array(rows.reshape(-1, rows.shape[-1]).T) for rows in arrays]
        try:
            answer = getattr(self.lifter, method)(*columns)
        except NotImplementedError:
            answer = NotImplemented
        except Exception as error:
            raise InvalidInput(
                f"{what} raised {type(error).__name__} on an array of shape {columns[0].shape}, "
                f"which holds one state per column: {error}"
            ) from error
        if answer is NotImplemented:
            raise _NotOffered(f"{what} is not implemented.")
        answer = real(answer, f"The result of {what}")
        if answer.ndim != 2 or answer.shape[1] != columns[0].shape[1]:
            raise InvalidInput(
                f"{what} turned shape {columns[0].shape} into {answer.shape}. "
                "It must take and give one state per column."
            )
        return np.array(answer.T, order="C").reshape(*arrays[0].shape[:-1], len(answer))


class _NotOffered(InvalidInput):
    """The object has the method only as a placeholder."""
