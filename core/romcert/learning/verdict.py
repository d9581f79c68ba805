"""The result of an audit."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.files.documents import Tree


@dataclass(frozen=True, eq=False)
class Audit:
    """What the real solver did, beside what the certificate allows. Print it for the verdict."""

    kind: str
    """The `Certificate.kind` of the model."""
    error: Vector
    """(K + 1,): the true error of the whole state at each step. With `sample`, the error of each
    single step in `sampled`."""
    bound: Vector | None
    """The most that the certificate allows for each value of `error`. None without a bound."""
    note: str | None = None
    """Why the bound is missing or infinite."""
    sampled: Indices | None = None
    """The indices of the audited steps. None for a whole run."""
    output_error: Matrix | None = None
    """(K + 1, q): the true error of each output in a whole run, in its own unit."""
    output_bound: Matrix | None = None
    """(K + 1, q): the bound on that."""
    entry_error: Vector | None = None
    """(K + 1,): in a whole run, the true error of the entry that comes closest to its own bound, or
    is farthest beyond it."""
    entry_bound: Vector | None = None
    """(K + 1,): the bound of that entry."""

    @property
    def violations(self) -> int:
        """The number of steps at which the state, an entry or an output is beyond its bound."""
        return int(self._broken.any(axis=1).sum())

    @property
    def _compared(self) -> tuple[Matrix, Matrix]:
        """Errors and bounds, with a column for the state, for each output, and for the entries."""
        bound = np.full(len(self.error), np.inf) if self.bound is None else self.bound
        pairs = [(self.error, bound)]
        if self.output_error is not None and self.output_bound is not None:
            pairs.append((self.output_error, self.output_bound))
        if self.entry_error is not None and self.entry_bound is not None:
            pairs.append((self.entry_error, self.entry_bound))
        errors, bounds = map(np.column_stack, zip(*pairs, strict=True))
        return errors, bounds

    @property
    def _broken(self) -> np.typing.NDArray[np.bool]:
        return ~np.less_equal(*self._compared) & (self.bound is not None)

    @property
    def passed(self) -> bool:
        """True if there are no violations, and the bound was finite at some step past the start."""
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
            "entry_error": listed(self.entry_error),
            "entry_bound": listed(self.entry_bound),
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
            outputs = 0 if self.output_error is None else self.output_error.shape[1]
            whose = " of an entry" if which > outputs else f" of output {which}" * bool(which)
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
