"""How many random draws a stated coverage needs."""

import math


def fewest_runs(coverage: float, excess: float = 1.0) -> int:
    """The least m for which a risk of `excess` / (m + 1) leaves that coverage."""
    # 1e-9 keeps round-off from tipping an exact quotient.
    return math.ceil(excess / (1 - coverage) - 1 - 1e-9)
