"""Linear problems: heat in a rod, and heat carried through a pipe."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from romcert.arrays import Vector
from romcert_solvers.examples.problem import LinearProblem, times
from romcert_solvers.linear import LinearSystem, Scheme, Sparse

_HEATERS_BELOW = ((0.1, 0.3), (0.4, 0.6), (0.7, 0.9))
_HEATERS_ABOVE = ((0.2, 0.4), (0.6, 0.8))


def heat(size: int = 133) -> LinearProblem:
    """Linear finite elements on (0, 1): zero at the left end, a flux at the right.

    From Uy and Peherstorfer, arXiv:2005.05890.
    """
    h, diffusivity, dt, steps = 1 / size, 0.1, 0.01, 500
    halved = np.append(np.ones(size - 1), 0.5)  # the last node has one element, not two
    mass = _tridiagonal(size, h / 6, 4 * h / 6 * halved, h / 6)
    diffusion = diffusivity / h * _tridiagonal(size, 1, -2 * halved, 1)
    flux = sparse.csr_array(([diffusivity], ([size - 1], [0])), shape=(size, 1))
    system = LinearSystem(mass, diffusion, flux, dt)
    t = times(steps, dt)
    training, test = (np.exp(t) * np.sin(waves * np.pi * t / dt / 501) for waves in (20, 12))
    solver = system.solver(name="heat", horizon=steps, input_range=[(-1, 1)])
    return LinearProblem(solver, [training], test, system=system)


def implicit_pipe(size: int = 10_000) -> LinearProblem:
    """Convection and diffusion with five heaters: backward Euler on about `size` nodes."""
    across = round((size / 4) ** 0.5)
    return _pipe("implicit pipe", 4 * across, across, "backward-euler", 5e-4, 1000)


def explicit_pipe(size: int = 1125) -> LinearProblem:
    """The same by forward Euler. On a finer grid the step shrinks, to stay stable."""
    across = round((size / 5) ** 0.5)
    dt = 1e-5 * min(1.0, (15 / across) ** 2)
    return _pipe("explicit pipe", 5 * across, across, "forward-euler", dt, 50_000)


def _pipe(
    name: str, along: int, across: int, scheme: Scheme, dt: float, steps: int
) -> LinearProblem:
    """`x_t = Δx − (1, 1)·∇x` on (0, 1) × (0, 0.25), by central differences, row after row."""
    size, hx, hy = along * across, 1 / (along + 1), 0.25 / (across + 1)
    operator = sparse.kronsum(_transport(along, hx), _transport(across, hy), format="csr")
    position = hx * np.arange(1, along + 1)

    def heaters(spans: Sequence[tuple[float, float]], row: int, weight: float) -> list[Sparse]:
        columns = []
        for low, high in spans:
            nodes = row * along + np.flatnonzero((low <= position) & (position <= high))
            entries = (np.full(len(nodes), weight), (nodes, np.zeros_like(nodes)))
            columns.append(sparse.csr_array(entries, shape=(size, 1)))
        return columns

    # Beyond a heater the boundary value is not zero but x + hy u.
    below = heaters(_HEATERS_BELOW, 0, 1 / hy**2 + 0.5 / hy)
    above = heaters(_HEATERS_ABOVE, across - 1, 1 / hy**2 - 0.5 / hy)
    boundary = sparse.csr_array(sparse.hstack(below + above))
    operator = sparse.csr_array(operator + sparse.diags_array(boundary.sum(axis=1)))
    system = LinearSystem(sparse.eye_array(size, format="csr"), operator, hy * boundary, dt, scheme)
    t, j = times(steps, dt), np.arange(1, 6)
    training, test = np.sin(4 * np.pi * j * t), np.exp(-4 * t) * np.sin(7 * np.pi * j * t)
    return LinearProblem(system.solver(name=name), [training], test, system=system)


def _transport(size: int, h: float) -> Sparse:
    return _tridiagonal(size, 1 / h**2 + 0.5 / h, np.full(size, -2 / h**2), 1 / h**2 - 0.5 / h)


def _tridiagonal(size: int, lower: float, diagonal: Vector, upper: float) -> Sparse:
    bands: Vector = np.array([np.full(size, lower), diagonal, np.full(size, upper)], np.float64)
    return sparse.csr_array(sparse.spdiags(bands, [-1, 0, 1], size, size))
