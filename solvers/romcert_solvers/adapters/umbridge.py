"""A model that UM-Bridge serves, by version 1.0 of its protocol."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
from pydantic import PositiveFloat

from romcert.arrays import Vector
from romcert.errors import InvalidInput, SolverError, SolverUnreachable
from romcert.function_solvers import FunctionSolver
from romcert.solver import Solver
from romcert_solvers.adapters.base import Adapter, digest


class UmBridge(Adapter):
    url: str
    model: str = "forward"
    config: dict[str, Any] = {}
    dt: PositiveFloat

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        http = resources.enter_context(
            httpx.Client(timeout=httpx.Timeout(None, connect=10), trust_env=False)
        )
        takes = self._post(http, "InputSizes", "inputSizes")
        size = self._post(http, "OutputSizes", "outputSizes")[0]
        if not 1 <= len(takes) <= 2 or takes[0] < size or (len(takes) == 2 and takes[0] != size):
            raise InvalidInput(
                f"The model takes vectors of sizes {takes} and gives {size} values. A stepper "
                "takes [state, input], or both in one vector, and gives the next state."
            )

        def step(x: Vector, u: Vector, /, **parameters: float) -> Any:
            vectors = [x.tolist(), u.tolist()] if len(takes) == 2 else [x.tolist() + u.tolist()]
            query = {"input": vectors, "config": self.config | parameters}
            return self._post(http, "Evaluate", "output", **query)[0]

        return FunctionSolver(step, input_size=sum(takes) - size, **self.described(folder, size))

    def fingerprint(self, sources: Iterable[Path]) -> str:
        """Without the URL, since each replica has a server of its own."""
        return digest(sources, self.model_dump_json(include={"model", "config"}))

    def _post(self, http: httpx.Client, route: str, key: str, **query: Any) -> Any:
        body = {"name": self.model, "config": self.config} | query
        try:
            reply = http.post(f"{self.url.rstrip('/')}/{route}", json=body)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise SolverUnreachable(f"The UM-Bridge server does not answer: {error}.") from None
        try:
            return reply.json()[key]
        except (ValueError, LookupError, TypeError):
            raise SolverError(
                f"UM-Bridge answered {reply.status_code}: {reply.text[:500]}"
            ) from None
