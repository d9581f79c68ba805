"""What the numbers alone say about whether an axis is time."""

import numpy as np

from romcert.arrays import Floats, Matrix, Vector

FEWEST_ROWS = 8
"""Fewer rows show neither a trend nor its absence."""


def even_step(times: Vector) -> float | None:
    """The step of times that ascend evenly, or None."""
    elapsed = times - times[0]
    step = elapsed[-1] / max(1, len(times) - 1)
    # Times are often printed to two decimals of the step, or to six digits.
    even = np.abs(elapsed - step * np.arange(len(times))) <= 0.02 * step + 5e-6 * elapsed
    return float(f"{step:.12g}") if step > 0 and even.all() else None


def typical_step(times: Vector) -> float:
    return even_step(times) or float(f"{np.median(np.diff(times)):.3g}")


def excerpt(array: Floats) -> Matrix:
    """Successive rows, flattened and thinned: enough to judge by, and quick to factorise."""
    rows = array[:2000].reshape(min(len(array), 2000), -1)
    return np.nan_to_num(np.array(rows[:, :: -(-rows.shape[1] // 200)], np.float64))


def flows(array: Floats) -> bool:
    """Whether each row is near the one before it, as in a run."""
    if len(array) < FEWEST_ROWS:
        return False
    rows = excerpt(array)
    # Unrelated rows differ by 1.4 times their spread. This is half of that.
    return bool(np.linalg.norm(np.diff(rows, axis=0)) <= 0.7 * np.linalg.norm(rows - rows.mean(0)))
