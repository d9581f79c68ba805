"""The certificate for linear solvers that are known by their step responses.

A richer model y follows the measured responses almost to their noise. With x = reference + W y and
the delivered model's x = reference + W T z, each entry and output errs by at most

    |W (y_k − T z_k)| + noise + misfit × activity_k.
"""

from dataclasses import dataclass

from romcert import limits
from romcert.arrays import Matrix
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.certificates.spread import Spread
from romcert.model.certificates.summed import SummedCertificate
from romcert.model.dynamics import read_dynamics
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False, kw_only=True)
class SuperpositionCertificate(SummedCertificate):
    """Its tails are the noise and the misfit."""

    kind: str = "deterministic"
    rich_basis: Matrix
    """W, (N, m)."""
    embedding: Matrix
    """T, (m, n)."""
    separation: Matrix
    """R, such that the norm of W y is ‖R y‖."""
    entry_tails: Matrix
    """The tails of each entry of the state."""
    test_runs: int

    @property
    def promise(self) -> str:
        found = "as these runs found it" if self.test_runs else "which was NOT tested by any run"
        return (
            f"If the solver is linear and the same at every time in this range, {found}, then for "
            "every input in scope the error is at most the bound at every step."
        )

    def spread(self, model: Surrogate) -> Spread:
        return Spread((self.rich_basis,), self.entry_tails)

    def to_tree(self) -> Tree:
        return super().to_tree() | {"form": "superposition"}

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "SuperpositionCertificate":
        basis = tree.array("rich_basis", model.state_size, "columns")
        rich = read_dynamics(tree.table("rich"), max(size := basis.shape[1], 1))
        if (
            rich.input_size != model.input_size
            or rich.parameters
            or model.frame.restarts
            or not size
        ):
            raise tree.fault("rich", "does not fit the model")
        return cls(
            rich=rich,
            rich_basis=basis,
            embedding=tree.array("embedding", size, model.rank),
            separation=tree.array("separation", "rows", size),
            entry_tails=tree.array("entry_tails", 2, model.state_size, low=0),
            test_runs=tree.count("test_runs", 0, limits.SIGNALS),
            **cls.read_common(tree, model, size, 2),
        )

    def _gap(self, model: Surrogate) -> tuple[Matrix, Matrix]:
        return self.embedding, self.separation
