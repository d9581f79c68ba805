"""The compiled loop of a `Shaper`. It trusts the sizes of its arrays."""

from romcert.arrays import Matrix, Vector
from romcert.model.dynamics.caching import compiled


@compiled
def follow(
    share: float,
    least_means: Vector,
    scales: Vector,
    decays: Vector,
    gains: Matrix,
    sums: Vector,
    traces: Vector,
    latest: Vector,
    step: int,
    inputs: Matrix,
    shapes: Matrix,
) -> None:
    """Add the allowances to the distances in `shapes`. `sums`, `traces` and `latest` move on."""
    last = len(shapes) - 1
    for k in range(last + 1):
        for column in range(len(sums)):
            total = sums[column] + shapes[k, column]
            shapes[k, column] += share * max(total / (step + k + 1), least_means[column])
            for trace in range(len(traces)):
                shapes[k, column] += traces[trace] * gains[trace, column]
            if k < last:
                sums[column] = total
        if k < last:
            square = 0.0
            for i in range(len(latest)):
                square += (scales[i] * (inputs[k, i] - latest[i])) ** 2
                latest[i] = inputs[k, i]
            for i, decay in enumerate(decays):
                traces[i] *= decay
                traces[len(decays) + i] = decay * traces[len(decays) + i] + square**0.5
