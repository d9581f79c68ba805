"""Ask the solver about the states that a closure reaches under new signals.

Rehearsals cost no solver steps, so a few thousand queries stand for hundreds of runs.
"""

from contextlib import suppress

import numpy as np

from romcert.arrays import Indices, Matrix
from romcert.learning.ledger import OutOfSteps
from romcert.learning.nonlinear.regression import roughness
from romcert.learning.nonlinear.spacing import farthest, nearest
from romcert.learning.nonlinear.study import Study
from romcert.learning.nonlinear.supply import REHEARSED_STEPS
from romcert.learning.oracle import Oracle
from romcert.learning.scenarios import Experiment
from romcert.model.dynamics import Closure

CHOICE = 8
"""For each far query, so many of the most unusual rehearsed steps are compared with all data."""
FAR_SHARE = 0.5
"""Of the queries go where the data are too thin. The rest go where runs spend their time."""
STRAYED = 3.0
"""Times a coordinate's reach in the solver's runs. Beyond it a rehearsal has gone astray, and its
states would draw the centres away from those of real runs."""
CALL_ROWS = 256
"""A call that the solver rejects is repeated row by row, so it should not be much larger."""


def query(
    study: Study, oracle: Oracle, closure: Closure, rehearsals: list[Experiment], count: int
) -> None:
    """Add up to `count` steps to the study."""
    problem, frame = study.problem, study.modes.frame(study.rank)
    width = study.rank + problem.input_size
    rows = oracle.pin(_chosen(study, closure, rehearsals, count))
    # Without a range of parameters, all rehearsals can share a call.
    owners = rows[:, -1].astype(int) * bool(problem.varied)
    with suppress(OutOfSteps):
        for owner in np.unique(owners):
            own, values = rows[owners == owner], rehearsals[owner].parameters
            for part in np.array_split(own, -(-len(own) // min(CALL_ROWS, oracle.batch_rows))):
                asked = oracle.pin_bits(frame.expand(part[:, : study.rank]))
                given = part[:, study.rank : width]
                states, inputs, answers = oracle.step_where_answered(asked, given, values)
                if len(states):
                    study.add(
                        frame.compress(states), inputs, values, frame.project(answers - states)
                    )


def _chosen(study: Study, closure: Closure, rehearsals: list[Experiment], count: int) -> Matrix:
    """Rows of the closure's variables, each followed by the index of its rehearsal."""
    rng, found = study.problem.rng("queries"), []
    for index, run in enumerate(rehearsals):
        states = study.rehearse(closure, run)
        variables = study.variables(states[:-1], run.inputs, run.parameters)
        found.append(np.column_stack([variables, np.full(len(variables), index)]))
    rows = rng.permutation(np.vstack(found))
    reach = np.max([np.abs(run.coordinates[:, : study.rank]).max(0) for run in study.kept], axis=0)
    plausible = (np.abs(rows[:, : study.rank]) <= STRAYED * reach).all(axis=1)
    rows = (rows[plausible] if plausible.any() else rows)[:REHEARSED_STEPS]
    far = _far(study, closure, rows[:, :-1] @ closure.embedding.T, int(FAR_SHARE * count))
    return np.vstack([rows[far], np.delete(rows, far, axis=0)[: count - len(far)]])


def _far(study: Study, closure: Closure, points: Matrix, count: int) -> Indices:
    """All points are looked at: the worst steps are rare, such as a jump of the input in a melt."""
    steps = study.known_steps()
    known = steps.variables @ closure.embedding.T
    needs = roughness(known, steps.missed_by(closure.affine), points)
    unusual = np.argsort(-needs * nearest(points, closure.centres)[1])[: 1 + CHOICE * count]
    return unusual[farthest(points[unusual], count, needs[unusual], known)]
