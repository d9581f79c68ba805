"""The child process in which a worker runs a Python solver, and the messages between the two.

A message is a line of JSON, and then the arrays whose shapes it lists. The states of a whole
run come ahead of its reply, in messages that name their first `row`.
"""

import json
import pickle
import sys
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO, Any

import numpy as np

from romcert.arrays import Floats
from romcert.checking import CheckedSolver
from romcert.errors import RomcertError, SolverError
from romcert.processes import private_pipes
from romcert.schema import validating
from romcert.scratch import regrouped
from romcert.solver import WHOLE, Solver
from romcert.wire.problem import Problem
from romcert_solvers.stepping import answer

Message = tuple[dict[str, Any], list[Floats]]


def send(stream: IO[bytes], head: dict[str, Any], arrays: list[Floats]) -> None:
    stream.write(json.dumps(head | {"shapes": [each.shape for each in arrays]}).encode() + b"\n")
    for array in arrays:
        stream.write(np.ascontiguousarray(array, np.float64).reshape(-1).view(np.uint8).data)
    stream.flush()


def received(stream: Any) -> Iterator[Message]:
    while (line := stream.readline()).endswith(b"\n"):
        head = json.loads(line)
        arrays = [np.empty(shape) for shape in head["shapes"]]
        if any(stream.readinto(each.reshape(-1).view(np.uint8)) < each.nbytes for each in arrays):
            return
        yield head, arrays


def _serve(solver: Solver, queries: IO[bytes], replies: IO[bytes]) -> None:
    threads, turn = ThreadPoolExecutor(solver.info.concurrency), threading.Lock()
    checked = CheckedSolver.of(solver)

    def tell(number: int, head: dict[str, Any], arrays: list[Floats]) -> None:
        with turn:
            send(replies, head | {"number": number}, arrays)

    def answered(head: dict[str, Any], arrays: list[Floats]) -> list[Floats]:
        query, row = (head["method"], arrays[0], arrays[1], head["values"]), 0
        if head["method"] not in WHOLE:
            return [np.asarray(answer(solver, *query), np.float64)]
        for band in regrouped(checked.blocks(*query), solver.info.state_size):
            tell(head["number"], {"row": row}, [band])
            row += len(band)
        return []

    def reply(head: dict[str, Any], arrays: list[Floats]) -> None:
        found: Message
        try:
            found = {}, answered(head, arrays)
        except RomcertError as error:
            found = failure(error), []
        except BaseException as error:
            traceback.print_exc()
            found = failure(SolverError(f"The solver raised {type(error).__name__}: {error}")), []
        tell(head["number"], *found)

    for query in received(queries):
        threads.submit(reply, *query)


def failure(error: RomcertError) -> dict[str, Any]:
    return {"problem": dict(Problem.of(error, 500))}


def main() -> None:
    queries, replies = private_pipes()  # the solver may print, and read its input
    sys.stdout = sys.stderr
    adapter, folder = pickle.load(queries)  # from the worker that started this process
    with ExitStack() as resources:
        try:
            with validating("worker"):
                solver = adapter.open(folder, resources)
        except RomcertError as error:
            send(replies, failure(error) | {"number": 0}, [])
            return
        send(replies, {"number": 0, "info": solver.info.model_dump_json(exclude_none=True)}, [])
        _serve(solver, queries, replies)


if __name__ == "__main__":
    main()
