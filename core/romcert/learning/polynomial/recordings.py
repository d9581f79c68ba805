"""Runs of the solver, kept so that they can be read again without filling the memory."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, pairwise

import numpy as np
from numpy.random import Generator

from romcert.arrays import Floats, Indices, Matrix, Vector, as_signal
from romcert.errors import InvalidInput
from romcert.files.snapshots import stored_chunks
from romcert.learning.oracle import Oracle
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.scenarios import Experiment
from romcert.model.parameters import Parameter, natural, variables_of

IN_MEMORY = 2**28
"""Bytes of runs to hold in memory. More go to temporary files."""
CHUNK_VALUES = 2**23
"""Entries to read at once: 64 MB, of which a pass holds a few copies."""


@dataclass(frozen=True, eq=False)
class Recording:
    states: Floats
    inputs: Matrix | None
    """None for snapshots that only show where the states lie."""
    parameters: dict[str, float]
    columns: Indices | slice

    def chunks(self) -> Iterator[Matrix]:
        # Fewer rows make slow products, and more gain nothing.
        rows = max(16, min(4096, CHUNK_VALUES // self.states.shape[1]))
        for chunk in stored_chunks(self.states, rows, "A snapshot array"):
            yield chunk[:, self.columns]


def record(oracle: Oracle, runs: list[Experiment]) -> list[Recording]:
    """All runs share one array, or one temporary file."""
    size, firsts = oracle.problem.size, np.cumsum([0, *(len(run.inputs) + 1 for run in runs)])
    chunks = ((firsts[index] + steps.start, states) for index, steps, states in oracle.runs(runs))
    if 8 * size * firsts[-1] <= IN_MEMORY:
        whole = np.empty((firsts[-1], size))
        for row, states in chunks:
            whole[row : row + len(states)] = states
    else:
        with tempfile.TemporaryFile() as file:
            for row, states in chunks:
                file.seek(8 * size * row)
                file.write(np.ascontiguousarray(states).data)
            file.flush()
            whole = np.memmap(file, np.float64, "r", shape=(firsts[-1], size))
    return [
        Recording(whole[first:end], run.inputs, run.parameters, slice(None))
        for run, (first, end) in zip(runs, pairwise(firsts), strict=True)
    ]


def stored(problem: PolynomialProblem) -> list[Recording]:
    """The user's snapshots. Those without inputs take the job's, if the lengths agree."""
    recordings, given = [], problem.snapshots
    paired = not problem.any_input and len(given) == len(problem.training)
    for index, each in enumerate(given):
        name, states, size = f"snapshots[{index}]", each.states, problem.size
        if states.shape[1] not in (size, problem.info.state_size):
            hint = " Transpose it?" if len(states) == size else ""
            raise InvalidInput(
                f"{name} has shape {states.shape}; expected (steps + 1, {size}).{hint}"
            )
        steps = len(states) - 1
        inputs = None if problem.input_size else np.empty((steps, 0))
        if each.inputs is not None:
            inputs = as_signal(each.inputs, f"{name}.inputs", problem.input_size)
            if len(inputs) != steps:
                raise InvalidInput(f"{name} has {len(states)} states, so it needs {steps} inputs.")
        elif paired and len(problem.training[index].inputs) == steps:
            inputs = problem.training[index].inputs
        fixed = {one.name: one.low for one in problem.parameters if one.low == one.high}
        values = fixed | each.parameters
        known = steps > 0 and len(values) >= len(problem.parameters)
        if known:
            variables_of(problem.parameters, values)
        columns = slice(None) if states.shape[1] == problem.size else problem.observed
        recordings.append(Recording(states, inputs if known else None, values, columns))
    return recordings


def spread(problem: PolynomialProblem) -> list[Experiment]:
    """The training runs, repeated as often as it takes to cover the parameter box."""
    varied, rng = problem.varied, problem.rng("training parameters")
    if not varied:
        return drawn(problem, problem.training, rng)
    # The ends and one value between them fix a quadratic. Several parameters need cross terms.
    count = max(len(problem.training), 3 if len(varied) == 1 else 4 * len(varied))
    # A Latin design that includes the ends, where states differ most, and misses the middle.
    levels = np.linspace(-1, 1, count)
    levels[1:-1] -= 0.6 / (count - 1)
    design = np.column_stack([rng.permutation(levels) for _ in varied])
    settings = zip(
        cycle(problem.training), (values_at(problem, natural(varied), x) for x in design)
    )
    return [replace(run, parameters=values) for run, values in settings]


def drawn(problem: PolynomialProblem, runs: list[Experiment], rng: Generator) -> list[Experiment]:
    """The runs, with a uniform random value for each parameter that they leave open."""

    def complete(run: Experiment) -> Experiment:
        values = {each.name: float(rng.uniform(each.low, each.high)) for each in problem.parameters}
        return replace(run, parameters=values | run.parameters)

    return [complete(run) for run in runs]


def values_at(
    problem: PolynomialProblem, scales: tuple[Parameter, ...], variables: Vector
) -> dict[str, float]:
    """All parameter values, given the variables of the varied ones."""
    # Rounded, so that another machine's last bits ask the solver the same question.
    values = (float(f"{each.value(at):.15g}") for each, at in zip(scales, variables, strict=True))
    return problem.middle_parameters | {
        each.name: min(max(value, each.low), each.high)
        for each, value in zip(scales, values, strict=True)
    }
