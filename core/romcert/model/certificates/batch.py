"""Many runs of a model, as a certificate sees them."""

from collections.abc import Mapping
from dataclasses import dataclass

from romcert.arrays import Floats
from romcert.model.dynamics.batches import share


@dataclass(frozen=True, eq=False)
class Batch:
    """The start and each parameter have one value for all runs, or one for each."""

    starts: Floats
    values: Mapping[str, Floats]
    inputs: Floats
    reduced: Floats
    bounds: Floats
    """Room for them."""

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, part: slice) -> "Batch":
        values = {name: each[part] if each.ndim else each for name, each in self.values.items()}
        return Batch(share(self.starts, part), values, *self.arrays(part))

    @property
    def steps(self) -> int:
        return int(self.inputs.shape[1])

    def arrays(self, part: slice) -> tuple[Floats, Floats, Floats]:
        """Those that a loop takes, of these runs."""
        return self.inputs[part], self.reduced[part], self.bounds[part]
