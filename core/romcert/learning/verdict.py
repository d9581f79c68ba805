"""The result of an audit."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.files.documents import Tree


@dataclass(frozen=True, eq=False)
class Audit:
    """What the solver did, beside what the certificate allows.

    Of a whole run, `error` and `bound` are the model's at each step. Of a sample, they are the
    defect of each step in `sampled`, and the most that the certificate assumes for it.
    """

    kind: str
    error: Vector
    bound: Vector | None
    note: str | None = None
    sampled: Indices | None = None
    output_error: Matrix | None = None
    output_bound: Matrix | None = None

    @property
    def violations(self) -> int:
        """Steps at which the state or an output is beyond its bound."""
        return int(self._broken.any(axis=1).sum())

    @property
    def _compared(self) -> tuple[Matrix, Matrix]:
        """Errors and bounds, with a column for the state and one for each output."""
        bound = np.full(len(self.error), np.inf) if self.bound is None else self.bound
        if self.output_error is None or self.output_bound is None:
            return self.error[:, None], bound[:, None]
        errors = np.column_stack([self.error, self.output_error])
        return errors, np.column_stack([bound, self.output_bound])

    @property
    def _broken(self) -> np.typing.NDArray[np.bool]:
        return ~np.less_equal(*self._compared) & (self.bound is not None)

    @property
    def passed(self) -> bool:
        """There was a finite bound past the start, and nothing speaks against it."""
        tested = self.bound is not None and np.isfinite(self.bound[self.sampled is None :]).any()
        return bool(tested) and not self.violations

    def to_tree(self) -> Tree:
        def listed(values: Floats | None) -> object:
            if values is None:
                return None
            return np.where(values < np.inf, values, np.array(None)).tolist()

        return {
            "passed": self.passed,
            "violations": self.violations,
            "kind": self.kind,
            "sampled": None if self.sampled is None else self.sampled.tolist(),
            "error": listed(self.error),
            "bound": listed(self.bound),
            "output_error": listed(self.output_error),
            "output_bound": listed(self.output_bound),
            "note": self.note,
        }

    def __repr__(self) -> str:
        lines = self._of_run() if self.sampled is None else self._of_sample(self.sampled)
        if self.violations:
            lines.append(
                "A statistical bound fails on some runs, and on inputs unlike its calibration."
                if self.kind == "statistical"
                else "The solver has changed, or breaks an assumption. Do not use this model."
            )
        return "\n".join([*lines, self.note or ""]).rstrip()

    def _of_run(self) -> list[str]:
        steps, largest = len(self.error) - 1, self.error.max()
        lines = [f"{steps} steps. Largest true error of the whole state: {largest:.3g}."]
        if self.bound is not None and self.violations:
            step, which = np.argwhere(self._broken)[0]
            error, bound = (each[step, which] for each in self._compared)
            whose = f" of output {which}" if which else ""
            lines.append(
                f"The bound FAILS at {self.violations} steps, first at step {step}: the "
                f"error{whose} is {error:.3g} and the bound {bound:.3g}."
            )
        elif self.bound is not None and self.passed:
            bounded = np.isfinite(self.bound)
            ratio = self.bound[bounded].sum() / max(self.error[bounded].sum(), 1e-300)
            lines.append(f"The bound holds at every step. Bound ÷ error: {ratio:.4g}.")
        return lines

    def _of_sample(self, sampled: Indices) -> list[str]:
        if self.bound is None or not len(sampled):
            return ["No step was audited: this run has no bound, or the solver rejects its states."]
        if not self.violations:
            return [f"At all {len(sampled)} audited steps, the solver does what the bound assumes."]
        worst = int(np.argmax(self.error - self.bound))
        return [
            f"The audit FAILS at {self.violations} of {len(sampled)} steps. In step "
            f"{sampled[worst] + 1} the solver departs from the model by {self.error[worst]:.3g}, "
            f"where the bound assumes at most {self.bound[worst]:.3g}."
        ]
