"""A solver's answers as finite arrays of the right shape, or a `SolverError` that says why."""

import mmap
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from romcert.arrays import Floats, Matrix, Parameters, Vector, shaped
from romcert.errors import InvalidInput, RomcertError, SolverError
from romcert.scratch import MEMORY, Scratch, Table, bands
from romcert.solver import WHOLE, Answering, Method, Solver, answer_rows, info_of
from romcert.wire.info import SolverInfo

Function = Callable[..., ArrayLike | Iterator[ArrayLike]]


class CheckedSolver(Answering):
    """Functions by the method that each serves. They get copies, and their answers are checked."""

    def __init__(
        self, info: SolverInfo, functions: Mapping[str, Function | None], batched: bool = False
    ) -> None:
        self.info, self.batched = info, batched
        self._functions = {name: each for name, each in functions.items() if each is not None}
        self._turn = threading.Semaphore(info.concurrency)

    @staticmethod
    def of(solver: Solver) -> "CheckedSolver":
        """A solver of the user's own class, with its calls checked as a function's are."""
        if isinstance(solver, CheckedSolver):
            return solver

        def method(name: str) -> Function:
            if name == "solve":
                return lambda **values: solver.solve([values])[0]
            return lambda *arrays, **values: getattr(solver, name)(*arrays, values)

        info = info_of(solver)
        return CheckedSolver(info, {name: method(name) for name in info.methods}, batched=True)

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        if method in WHOLE:
            return self.record(method, states, inputs, values, MEMORY)[:]
        function, answers = self._function(method), np.empty((len(inputs), self.info.state_size))
        if method == "solve":
            try:
                self._call(function, [], values, answers[0])
            except SolverError as error:
                where = ", ".join(f"{name} = {value:g}" for name, value in values.items())
                raise SolverError(f"At {where}: {error}") from error
        elif self.batched:
            self._call(function, [states, inputs], values, answers)
        else:
            for *query, answer in zip(states, inputs, answers, strict=True):
                self._call(function, query, values, answer)
        return answers

    def record(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters, scratch: Scratch
    ) -> Table:
        with closing(self.blocks(method, state, inputs, values)) as blocks:
            return scratch.filled(answer_rows(method, len(inputs)), self.info.state_size, blocks)

    def blocks(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters
    ) -> Generator[Matrix]:
        """The states of a rollout or a run as they come. Each block lasts until the next."""
        function, arrays = self._function(method), [inputs] if method == "run" else [state, inputs]
        with self._turn, _blaming_the_solver():
            answer = function(*[np.array(each, float) for each in arrays], **values)
            yield from checked_run(answer, answer_rows(method, len(inputs)), self.info.state_size)

    def _function(self, method: Method) -> Function:
        if method not in self._functions:
            raise InvalidInput(self.info.lacks(method))
        return self._functions[method]

    def _call(
        self, function: Function, arrays: list[Floats], values: Parameters, out: Floats
    ) -> None:
        with self._turn:
            with _blaming_the_solver():
                answer = function(*[np.array(each, float) for each in arrays], **values)
            out[...] = checked_answer(answer, *out.shape)


def answering(solver: Solver) -> Answering:
    return solver if isinstance(solver, Answering) else CheckedSolver.of(solver)


@contextmanager
def _blaming_the_solver() -> Iterator[None]:
    try:
        yield
    except RomcertError:
        raise
    except (Exception, SystemExit) as error:
        raise SolverError(f"The solver raised {type(error).__name__}: {error}") from error


def checked_answer(answer: object, *shape: int, name: str = "The solver's answer") -> Floats:
    try:
        return shaped(answer, name, *shape)
    except InvalidInput as error:
        raise SolverError(str(error)) from None


def checked_states(states: NDArray[Any], first: int) -> Matrix:
    """Those of a run from this one on."""
    name = "The solver's answer" + f" from state {first} on" * bool(first)
    return checked_answer(states, *states.shape, name=name)


def checked_run(answer: Any, rows: int, size: int) -> Iterator[Matrix]:
    """A few states at a time, of an array or of an iterator over states and blocks of them."""
    if not isinstance(answer, Iterator):
        fits = isinstance(answer, np.ndarray) and answer.shape == (rows, size)
        answer = iter([answer if fits else checked_answer(answer, rows, size)])
    done = 0
    with closing(answer) if isinstance(answer, Generator) else nullcontext():
        for given in answer:
            block = np.atleast_2d(given)
            if block.shape[1:] != (size,):
                raise SolverError(
                    f"After {done} states, the solver gave an array of shape {np.shape(given)}; "
                    f"expected ({size},) or (states, {size})."
                )
            if done + len(block) > rows:
                raise SolverError(f"The solver gave more than the {rows} states of this run.")
            for band in bands(block):
                yield checked_states(band, done)
                done += len(band)
                _unmap(given)
    if done < rows:
        raise SolverError(f"The solver gave {done} states; expected {rows}.")


def _unmap(array: object) -> None:
    """Pages of a mapped file count as our memory until they are given back. The file has them."""
    shared = False
    while isinstance(array, np.ndarray):
        shared, array = isinstance(array, np.memmap) and array.mode != "c", array.base
    if sys.platform != "win32" and shared and isinstance(array, mmap.mmap):
        array.madvise(mmap.MADV_DONTNEED)
