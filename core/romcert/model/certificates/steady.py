"""The statistical bound of a steady model. docs/proofs.md proves it."""

from dataclasses import dataclass
from typing import NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from romcert.arrays import EPS, Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.certificates.base import Certificate
from romcert.model.dynamics.steady import NO_TIME, Kernel, SteadyMap
from romcert.model.parameters import Parameter
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False)
class Doubt:
    """The shape of an interpolant's error: large far from its solves, and near those it misses.

    Its columns are the state and then each output.
    """

    kernel: Kernel
    centres: Matrix
    whitener: Matrix
    """The inverse of the Cholesky factor of the centres' covariance."""
    surprises: Matrix
    """The error at each centre if it is left out, in standard deviations of the kernel."""
    floors: Vector
    """The part that is the same everywhere."""

    def __call__(self, points: Matrix, cross: Matrix) -> Matrix:
        """`cross` is the kernel between the points and the centres."""
        return self.deviations(points, cross)[:, None] * self.scales(points, cross) + self.floors

    def deviations(self, points: Matrix, cross: Matrix) -> Vector:
        known = np.square(cross @ self.whitener.T).sum(axis=1)
        variances = np.maximum(self.kernel.variances(points) - known, self.kernel.noise)
        return np.asarray(np.sqrt(variances))

    def scales(self, points: Matrix, cross: Matrix) -> Matrix:
        """Mostly the surprises nearby. One may be small by chance, so all others have a say."""
        offset, variances = self.kernel.offset, self.kernel.variances
        sizes = np.sqrt(np.outer(variances(points) - offset, variances(self.centres) - offset))
        nearness = 1 / np.square(np.maximum(1 - (cross - offset) / sizes, EPS))
        squares = self.surprises**2
        nearby = nearness @ squares / nearness.sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(0.8 * nearby + 0.2 * squares.mean(axis=0)))


def near_failures(points: Matrix, solved: Matrix, failures: Matrix) -> NDArray[np.bool]:
    """For each point, whether the nearest of all those is a failure."""

    def distances(others: Matrix) -> Vector:
        return np.asarray((np.vecdot(others, others) - 2 * points @ others.T).min(axis=1))

    return distances(failures) < distances(solved) if len(failures) else np.zeros(len(points), bool)


@dataclass(frozen=True, eq=False, kw_only=True)
class SteadyCertificate(Certificate):
    """bound = factor × doubt + |model − draft|.

    The draft knows none of the test solves, and `factor × doubt` covers its error at all of them.
    The model also interpolates those, and the triangle inequality carries the bound over to it.
    """

    kind: str = "statistical"
    parameters: tuple[Parameter, ...]
    doubt: Doubt
    draft: Matrix
    """Its weights. Its centres are the model's first."""
    factor: float
    coverage: float
    confidence: float
    failures: Matrix
    """The points at which the solver gave no answer."""

    @property
    def promise(self) -> str:
        logs = ", ".join(each.name for each in self.parameters if each.logarithmic)
        failed = " Sets with no answer or no bound count towards that share."
        return (
            f"With {100 * self.confidence:g}% confidence, the bounds of the state and of all "
            f"outputs hold together at {100 * self.coverage:g}% or more of the parameter sets in "
            f"range, drawn independently and evenly{f' ({logs} in the logarithm)' * bool(logs)}."
            f"{failed * bool(len(self.failures))} "
            "They also hold at every set that was solved. Any other single set, such as an "
            "optimum, may be among the rest: `verify` tests it by one solve."
        )

    @property
    def scope(self) -> list[str]:
        return ["Steady states, with each parameter in its range.", *self._void()]

    def _void(self) -> list[str]:
        if not len(self.failures):
            return []
        # Enough points for a share in whole percent.
        points = np.random.default_rng(0).uniform(-1, 1, (4000, self.failures.shape[1]))
        share = near_failures(points, self.doubt.centres, self.failures).mean()
        varied = [each for each in self.parameters if each.low < each.high]
        first = zip(varied, self.failures[0], strict=True)
        where = ", ".join(f"{each.name} = {each.value(at):.4g}" for each, at in first)
        return [
            f"The solver failed at {len(self.failures)} set(s), first at {where}. Near them, in "
            f"about {max(share, 0.01):.0%} of the range, there is no bound."
        ]

    def bounds(self, model: Surrogate, points: Matrix, cross: Matrix, reduced: Matrix) -> Matrix:
        """Of the state and then each output, from the kernel at the model's centres."""
        cross = cross[:, : len(self.draft)]
        shift = reduced - cross @ self.draft
        outputs = shift[:, :0] if model.outputs is None else shift @ model.outputs.matrix.T
        moved = np.column_stack([np.linalg.norm(shift, axis=1), np.abs(outputs)])
        void = near_failures(points, self.doubt.centres, self.failures)
        return np.where(void[:, None], np.inf, self.factor * self.doubt(points, cross) + moved)

    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> NoReturn:
        raise InvalidInput(NO_TIME)

    def to_tree(self) -> Tree:
        own = {name: getattr(self, name) for name in ("draft", "factor", "coverage", "confidence")}
        doubt = {name: getattr(self.doubt, name) for name in ("whitener", "surprises", "floors")}
        failures = {"failures": self.failures} if len(self.failures) else {}
        return super().to_tree() | {"form": "steady"} | own | doubt | failures

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> Self:
        if not isinstance(steady := model.dynamics, SteadyMap):
            raise tree.fault("form", "is steady, but the model is not")
        draft, columns = tree.array("draft", "solves", model.rank), 1 + len(model.system.outputs)
        if not 1 <= (count := len(draft)) <= len(steady.centres):
            raise tree.fault("draft", f"must have 1 to {len(steady.centres)} rows")
        doubt = Doubt(
            steady.kernel,
            steady.centres[:count],
            tree.array("whitener", count, count),
            tree.array("surprises", count, columns, low=0),
            tree.array("floors", columns, low=0),
        )
        return cls(
            parameters=steady.parameters,
            doubt=doubt,
            draft=draft,
            factor=tree.number("factor", low=0),
            coverage=tree.number("coverage", 0, 1),
            confidence=tree.number("confidence", 0, 1),
            failures=tree.array("failures", "sets", steady.centres.shape[1])
            if tree.has("failures")
            else steady.centres[:0],
        )
