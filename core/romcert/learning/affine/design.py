"""How many steps a sweep takes, and at which levels of the states and inputs."""

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.faint import in_one_unit

LEVELS = 256
"""Of each entry and each input. A band narrower than their spacing, 0.4% to 0.8%, can be missed."""
NEAR_LEVELS, NEAR, LONG = 600, 0.03, 500
"""Further levels, in even ratios from this share of the way to an end. Runs may keep near the
start, in a range far smaller than the scope's. These levels grow fewer up to a `LONG` horizon,
whose whole runs pass more levels themselves."""
HARDEST = 16
"""The most steps that take an entry to an end that no answer has reached."""
HALVINGS = 2
"""Of the entries of a step that departs from the map. In each, a given neighbour of the entry at
fault moves with a chance of a half."""
CROSSINGS = 64
"""Steps from states in which some entries are high while others are low, under corners of the
inputs. That is every corner of up to six inputs."""
NATURAL = 8
"""Steps from each of a few sketched runs, in which neighbours differ as they really do."""
SMALL_SHARES = 3.0 ** -np.arange(3, 28)
"""Down to round-off, past any dead zone or iteration's tolerance. Their ratio is the safety
factor, so that a threshold between two of them is still covered."""
TRAINING_RUNS = 3
"""The most training signals that are run whole, since each costs a simulation."""
SAMPLED, ALL_SAMPLED = 32, 256
"""Steps of a training run that is not run whole, and of all such runs if they are many."""


def sweep_steps(problem: LinearProblem) -> int:
    """What one sweep costs."""
    if problem.declared_linear:
        # The two ends, four corners and four small steps of `briefly`, and the probes of its ends.
        return 12
    # Each diagonal has four corners, and a probe that brings it into the span.
    corners = 5 * (2 + problem.size.bit_length())
    others = 0 if problem.any_input else max(0, len(problem.training) - TRAINING_RUNS)
    small = 2 * len(SMALL_SHARES) + 2 * problem.input_size
    levels = LEVELS + near_levels(problem) + CROSSINGS
    return levels + HARDEST + 8 * NATURAL + corners + small + others * sample_size(others)


def input_corners(input_range: Matrix, rng: np.random.Generator) -> Matrix:
    """`CROSSINGS` of them: all if they are so few, and otherwise random ones."""
    count = input_range.shape[1]
    signs = rng.integers(2, size=(CROSSINGS, count))
    if 2**count <= CROSSINGS:
        signs = rng.permutation(CROSSINGS)[:, None] >> np.arange(count) & 1
    return np.asarray(np.where(signs, input_range[1], input_range[0]))


def full_load(input_range: Matrix) -> Vector:
    """The end of each input's range that is farther from zero."""
    low, high = input_range
    return np.asarray(np.where(high >= -low, high, low))


def even_levels(count: int, columns: int, rng: np.random.Generator) -> Matrix:
    """In each column, evenly spaced shares in an order of its own."""
    return rng.permuted((np.arange(count)[:, None] + rng.random(columns)) / count, axis=0)


def near_levels(problem: LinearProblem) -> int:
    return round(NEAR_LEVELS * max(0, 1 - problem.horizon / LONG))


def widths_of(problem: LinearProblem, reach: Matrix) -> Vector:
    """Each entry's range. The sketch errs, so none counts as less than `FAINT` of its field's."""
    return np.hstack([in_one_unit((reach[1] - reach[0])[each]) for each in problem.field_slices])


def level_ends(reach: Matrix, widths: Vector) -> Matrix:
    """Of the two lines from the reference along which entries pass their levels.

    A faint entry has no say in how many each line gets, so its longer way joins the fuller line.
    """
    fuller = (np.abs(reach) / widths).max(axis=1).argmax()
    turned = (reach[1] - reach[0] < widths) & (np.abs(reach).argmax(axis=0) != fuller)
    return np.where(turned, reach[::-1], reach)


def side_levels(shares: Matrix, near: int, rng: np.random.Generator) -> list[Vector]:
    """Places on each line, which has these `shares` of the entries' ranges.

    One entry that falls needs as many as a field that rises. One even set leaves smaller gaps than
    two that overlap.
    """
    lengths, grid = np.abs(shares).max(axis=1) + 1e-300, np.linspace(0, 1, 1001)
    moving, ratios = lengths > NEAR * lengths.max(), np.log1p(grid / NEAR) / np.log1p(1 / NEAR)
    counts = np.outer(LEVELS * lengths / lengths.sum(), grid)
    counts += np.outer(near * moving / moving.sum(), ratios)
    places = (even_levels(round(each[-1]), 1, rng)[:, 0] * each[-1] for each in counts)
    return [np.interp(*pair, grid) for pair in zip(places, counts, strict=True)]


def sample_size(runs: int) -> int:
    # Four are a run's two ends, and two outlying steps.
    return int(np.clip(ALL_SAMPLED // max(runs, 1), 4, SAMPLED))


def opposed(entries: int) -> np.typing.NDArray[np.bool]:
    """A row in which all entries agree, and rows among which any two entries differ."""
    bits = np.arange(entries) >> np.arange((entries - 1).bit_length())[:, None] & 1
    return np.vstack([np.ones(entries), bits]) > 0
