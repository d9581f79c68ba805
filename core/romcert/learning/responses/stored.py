"""Step responses among stored runs."""

import numpy as np

from romcert.arrays import Floats, Matrix, as_signal, finite
from romcert.learning.problem import Problem
from romcert.learning.responses.experiments import Findings, Test, noise_of, with_outputs
from romcert.learning.responses.measured import Responses, Run, rounding_of
from romcert.learning.route import Refused
from romcert.spec.values import Trajectory


def stored_findings(problem: Problem, snapshots: list[Trajectory]) -> tuple[Findings, str]:
    """From runs under held inputs. Any others test them. Also what no run has tested."""
    signals = [each.inputs for each in problem.training]
    if not any((each[np.argmax(each.any(axis=1)) :] == each[-1]).all() for each in signals):
        raise Refused("No stored run is a step response, under inputs that are held.")
    runs = [_as_run(problem, each, index) for index, each in enumerate(snapshots)]
    start = runs[0].values[0]
    if not problem.info.input_size or any((run.values[0] != start).any() for run in runs):
        raise Refused("Step responses need inputs, and runs that share one initial state.")
    held = [_from_its_step(run) for run in runs]
    steps, others, design = list[Run](), list[Run](), np.empty((0, 1 + problem.info.input_size))
    for run, step in zip(runs, held, strict=True):
        more = design if step is None else np.vstack([design, np.append(1, step.inputs[0])])
        if step is not None and np.linalg.matrix_rank(more) > len(design):
            design = more
            steps.append(step)
        else:
            others.append(run)
    untested = "Start-up steps, and inputs or times that no stored run has, were not tested."
    if not steps or np.linalg.matrix_rank(design[:, 1:]) < problem.info.input_size:
        raise Refused("Step responses need a run for each input in which all inputs are held.")
    horizon = min(problem.horizon, *(len(run.inputs) for run in steps))
    values = [run.values[: horizon + 1] for run in steps]
    if len(steps) < design.shape[1]:
        design = np.vstack([design, np.eye(1, design.shape[1])])
        values.append(np.tile(start, (horizon + 1, 1)))
        untested += " Nor was it that the solver rests when all inputs are zero."
    inputs = np.vstack([design[:, 1:], problem.box])
    box = np.array([inputs.min(axis=0), inputs.max(axis=0)])
    responses = _solved(problem, design, np.array(values))
    tests = [
        Test("a stored run", Run(run.inputs[:horizon], run.values[: horizon + 1])) for run in others
    ]
    return Findings(responses, box, tests, noise_of(responses, tests, problem.size)), untested


def _as_run(problem: Problem, stored: Trajectory, index: int) -> Run:
    name = f"snapshots[{index}]"
    paired = len(problem.training) > index and problem.training[index].inputs
    inputs = paired if stored.inputs is None else stored.inputs
    if inputs is False or stored.states.shape != (len(inputs) + 1, problem.size):
        raise Refused(f"{name} is no run with one state more than it has inputs.")
    signal = as_signal(inputs, f"{name}.inputs", problem.info.input_size)
    return Run(signal, with_outputs(problem, finite(stored.states, name)))


def _from_its_step(run: Run) -> Run | None:
    """The run from where its inputs are held, if they are zero and it rests until then."""
    start = int(np.argmax(run.inputs.any(axis=1)))
    rested = (run.values[: start + 1] == run.values[0]).all()
    held = rested and (run.inputs[start:] == run.inputs[start]).all()
    return Run(run.inputs[start:], run.values[start:]) if held else None


def _solved(problem: Problem, design: Matrix, values: Floats) -> Responses:
    base, swings = design[-1, 1:], np.ptp(design[:, 1:], axis=0)
    mixes = np.linalg.inv(np.column_stack([design[:, 0], (design[:, 1:] - base) / swings]))
    free, *steps = np.tensordot(mixes, values - values[0, 0], 1)
    # A response mixes several runs where the inputs were stepped together, and their rounding too.
    rounding = (
        rounding_of(list(values[:, :, : problem.size]))
        * np.linalg.norm(mixes, axis=1).max()
        / 2**0.5
    )
    return Responses(
        base,
        swings,
        values[0, 0] + free,
        (np.array(steps),),
        with_outputs(problem, rounding, rss=True),
    )
