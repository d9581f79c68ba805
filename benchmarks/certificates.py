"""Solver steps and tightness on the affine reference problems."""

import numpy as np

import romcert
from benchmarks.table import Row
from romcert.model.residual_sum import ResidualSum
from romcert_solvers import examples
from tests.support.checks import rounded, three_inputs, tightness, trajectory

CASES = (
    (examples.heat, 8, 136, 13_600),
    (examples.implicit_pipe, 12, 400, 27_000),
    (examples.explicit_pipe, 12, 1500, 1_350_000),
)
"""The problem, its rank, our target, and the steps that Uy and Peherstorfer's method takes."""


def measure():
    for make, rank, target, theirs in CASES:
        problem = make()
        model = romcert.learn(
            problem.solver, inputs=problem.training_inputs, rank=rank, affine=True
        )
        ratio = max(tightness(model, problem.run(u), u)[1] for u in three_inputs(problem))
        steps, inputs = model.provenance["steps"], problem.test_input
        plain = (
            ResidualSum.of(model).estimate(inputs).sum() / model.predict(inputs).error_bound.sum()
        )
        detail = f"{theirs / steps:,.0f} times fewer than the published method; "
        detail += f"bound ÷ error {ratio:.4f}, the residual sum's {plain:.0f}"
        yield Row(
            f"{model.name.capitalize()}, declared affine, n = {rank}",
            steps,
            "solver steps",
            at_most=target,
            detail=detail,
        )

    heat = examples.heat()
    model = romcert.learn(heat.solver, inputs=heat.training_inputs, rank=8)
    ratio = max(tightness(model, heat.run(u), u)[1] for u in three_inputs(heat))
    steps, detail = model.provenance["steps"], f"bound ÷ error {ratio:.4f}"
    yield Row("Heat by default, n = 8", steps, "solver steps", at_most=136 + 1500, detail=detail)

    for size, rest, rank in (133, 0, 6), (133, 300, 3), (500, 300, 3), (133, 300, 6):
        heat, start = examples.heat(size), np.full(size, float(rest))
        solver, options = rounded(heat, 7, rest), {"rank": rank, "initial_state": start}
        model = romcert.learn(solver, inputs=heat.training_inputs, **options)
        ratio = tightness(model, trajectory(solver, heat.test_input, start), heat.test_input)[1]
        yield Row(
            f"Heat at {rest} K printed to 7 digits, N = {size}, n = {rank}",
            ratio,
            "bound ÷ error",
            at_most=2.5,
            detail=f"{model.provenance['steps']} steps, by {model.provenance['method']}",
        )
