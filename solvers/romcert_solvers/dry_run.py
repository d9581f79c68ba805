"""Show one call of a solver, so that a new wrapping can be checked by eye."""

import time
from collections.abc import Callable

import numpy as np

from romcert.solver import Solver
from romcert_solvers.adapters.command import watcher

LONGEST_FILE = 60
"""Lines to show of each rendered file."""


def dry_run(solver: Solver, show: Callable[[str], None]) -> None:
    info = solver.info
    state = np.zeros(info.state_size) if info.initial_state is None else info.initial_state
    values = {name: (low + high) / 2 for name, (low, high) in info.parameters.items()}

    def show_file(name: str, text: str) -> None:
        lines, half = text.splitlines(), LONGEST_FILE // 2
        if len(lines) > LONGEST_FILE:
            lines[half:-half] = [f"... {len(lines) - LONGEST_FILE} more lines ..."]
        show("\n".join([f"--- {name}", *lines]))

    show(f"One step from the initial state, with every input at 1 and parameters {values}.")
    watcher.set(show_file)
    started = time.perf_counter()
    (answer,) = solver.step(state[None], np.ones((1, info.input_size)), values)
    show(f"--- the state read back, after {time.perf_counter() - started:.3g} s")
    fields = {each.name: each.size for each in info.fields} or {"state": info.state_size}
    for name, part in zip(fields, np.split(answer, np.cumsum([*fields.values()])), strict=False):
        entries = np.array2string(part, threshold=8, max_line_width=200)
        show(f"{name}: {len(part)} values from {part.min():g} to {part.max():g}: {entries}")
