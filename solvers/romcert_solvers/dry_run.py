"""Show one call of a solver, so that a new wrapping can be checked by eye."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from romcert.arrays import Vector
from romcert.solver import Solver
from romcert.wire.info import SolverInfo
from romcert_solvers.adapters.command import watcher

LONGEST_FILE = 60
"""Lines to show of each rendered file."""
RUN_STEPS = 2
"""Of a solver that cannot take a step on its own: enough to show a template's loop."""


def dry_run(solver: Solver, show: Callable[[str], None]) -> None:
    info = solver.info
    state = np.zeros(info.state_size) if info.initial_state is None else info.initial_state
    values = {name: (low + high) / 2 for name, (low, high) in info.parameters.items()}

    def show_file(name: str, text: str) -> None:
        lines, half = text.splitlines(), LONGEST_FILE // 2
        if len(lines) > LONGEST_FILE:
            lines[half:-half] = [f"... {len(lines) - LONGEST_FILE} more lines ..."]
        show("\n".join([f"--- {name}", *lines]))

    call = "One step from the initial state" if info.restarts else f"A run of {RUN_STEPS} steps"
    call = "One solve, with" if info.steady else f"{call}, with every input at 1 and"
    show(f"{call} parameters {values}.")
    watcher.set(show_file)
    started = time.perf_counter()
    if info.steady:
        (answer,) = solver.solve([values])
    elif info.restarts:
        (answer,) = solver.step(state[None], np.ones((1, info.input_size)), values)
    else:
        start, *_, answer = solver.run(np.ones((RUN_STEPS, info.input_size)), values)
        show("\n".join(["--- its start", *_summary(info, start)]))
    seconds = time.perf_counter() - started
    show("\n".join([f"--- the state read back, after {seconds:.3g} s", *_summary(info, answer)]))


def _summary(info: SolverInfo, state: Vector) -> Iterator[str]:
    fields = {each.name: each.size for each in info.fields} or {"state": info.state_size}
    for name, part in zip(fields, np.split(state, np.cumsum([*fields.values()])), strict=False):
        entries = np.array2string(part, threshold=8, max_line_width=200)
        yield f"{name}: {len(part)} values from {part.min():g} to {part.max():g}: {entries}"
