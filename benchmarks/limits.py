"""Look for a false bound on random solvers that are affine up to a limit beyond their training."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

import romcert
from benchmarks.campaign import step_matrix
from benchmarks.table import Row
from tests.support.checks import solver_of, trajectory

FAMILIES = ("symmetric", "oscillatory", "marginal", "badly scaled")
LIMITS = ("end stop", "cut-out", "contact")


def violated(seed):
    """Whether the input in scope that presses hardest on the limit breaks the bound.

    None if the solver gets no linear certificate.
    """
    rng = np.random.default_rng(seed)
    family, limit = FAMILIES[seed % len(FAMILIES)], LIMITS[seed % len(LIMITS)]
    size, inputs, steps = 2 * rng.integers(2, 20), rng.integers(1, 4), rng.integers(50, 300)
    A, B = step_matrix(family, size, rng), rng.standard_normal((size, inputs))
    gauge = rng.choice([-1, 1]) * (np.eye(size)[0] - np.eye(size)[1] * (limit == "contact"))
    training = np.sin(np.arange(steps)[:, None] / steps * rng.uniform(3, 30, inputs))
    free = trajectory(solver_of(lambda x, u: A @ x + B @ u, size, inputs), training)
    level = np.abs(free @ gauge).max() * 10 ** rng.uniform(0.3, 2)

    def step(x, u):
        excess = max(0, gauge @ x - level)
        if limit == "cut-out":
            return A @ x + B @ (np.minimum(u, 0) if excess else u)
        return A @ (x - excess * gauge / 2) + B @ u

    solver = solver_of(step, size, inputs)
    try:
        with threadpool_limits(1):
            model = romcert.learn(solver, inputs=[training], rank=min(size, 8), seed=seed)
    except romcert.OutOfReach:
        return None
    if model.certificate.kind != "probabilistic":
        return None

    def breaks(signal):
        run = model.predict(signal)
        error = np.linalg.norm(trajectory(solver, signal) - run.states(), axis=1)
        return bool((error > run.error_bound).any())

    weights = np.array([gauge @ np.linalg.matrix_power(A, k) @ B for k in range(steps - 1)])
    box = model.certificate.input_range
    hardest = np.vstack([np.where(weights[::-1] < 0, *box), box[1]])
    return any(breaks(share * hardest[start:]) for share in (1, 0.6, 0.3) for start in (0, -20))


def measure(systems=3600):
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(violated, range(systems)))
    detail = f"{systems - found.count(None):,} of {systems:,} solvers are certified"
    yield Row(
        "Solvers with a hidden limit", found.count(True), "false bounds", at_most=0, detail=detail
    )
