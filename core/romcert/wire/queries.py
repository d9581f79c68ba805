"""Queries to a worker and its replies.

In JSON, bodies are the records below. In binary (`NPY`), a request is its arrays as `.npy`
files back to back, with parameters in the query string, and the reply is one `.npy` file.
"""

from pydantic import ConfigDict

from romcert.schema import Array, Record

NPY = "application/x-npy"
PULSE = "pulse"
"""The value of the header `Prefer` that asks for pulses, and of `Preference-Applied`."""
PULSES = "application/x-romcert-pulses"
"""A slow reply: a `Pulse` on each line until one has a status, and then the reply's own body."""


class Pulse(Record):
    """A sign of life. It keeps proxies waiting, and tells a slow worker from a frozen one."""

    model_config = ConfigDict(extra="ignore")

    queued: str | None = None
    """Why the call has not begun."""
    status: int | None = None


class StepRequest(Record):
    """`POST /v1/step` and `/v1/rhs`: independent rows, (q, N) and (q, p)."""

    states: Array
    inputs: Array
    parameters: dict[str, float] = {}


class RolloutRequest(Record):
    """`POST /v1/rollout` and `/v1/chain`: one run from `state` (N,) under `inputs` (K, p)."""

    state: Array
    inputs: Array
    parameters: dict[str, float] = {}


class RunRequest(Record):
    """`POST /v1/run`: one run from the solver's own start under `inputs` (K, p)."""

    inputs: Array
    parameters: dict[str, float] = {}


class SolveRequest(Record):
    """`POST /v1/solve`: the steady state for one set of parameters."""

    parameters: dict[str, float] = {}


class Reply(Record):
    """One row per row of `inputs`: the next states or, from `/v1/rhs`, the time derivatives.

    From `/v1/run`, the solver's start comes before them. From `/v1/solve`, there is one row.
    """

    states: Array
