"""Compare a model's bound with the real solver, on an input that neither has seen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Matrix, Vector, as_signal, shaped
from romcert.errors import InvalidInput
from romcert.journal import OnProgress
from romcert.learning.job import resolve
from romcert.learning.oracle import Oracle
from romcert.model import Model
from romcert.model.certificates import LinearCertificate, StatisticalCertificate
from romcert.model.reader import Reader
from romcert.signals import RandomFamily
from romcert.solver import Solver, info_of
from romcert.spec import JobSpec


@dataclass(frozen=True, eq=False)
class Audit:
    kind: str
    error: Vector
    bound: Vector | None
    note: str | None = None

    @property
    def violations(self) -> int:
        return 0 if self.bound is None else int((~(self.error <= self.bound)).sum())

    @property
    def passed(self) -> bool:
        """The bound was finite past the start, and held at every step."""
        tested = self.bound is not None and bool(np.isfinite(self.bound[1:]).any())
        return tested and not self.violations

    def __repr__(self) -> str:
        lines = [f"{len(self.error) - 1} steps. Largest true error: {self.error.max():.3g}."]
        if self.bound is not None and self.violations:
            step = int((~(self.error <= self.bound)).argmax())
            lines.append(
                f"The bound FAILS at {self.violations} steps, first at step {step}: the error is "
                f"{self.error[step]:.3g} and the bound {self.bound[step]:.3g}."
            )
            lines.append(
                "A statistical bound fails on some runs, and on inputs unlike its calibration."
                if self.kind == "statistical"
                else "The solver has changed, or breaks an assumption. Do not use this model."
            )
        elif self.bound is not None and self.passed:
            finite = np.isfinite(self.bound)
            ratio = self.bound[finite].sum() / max(self.error[finite].sum(), 1e-300)
            lines.append(f"The bound holds at every step. Bound ÷ error: {ratio:.4g}.")
        return "\n".join([*lines, self.note or ""]).rstrip()


def verify(
    model: Model,
    solver: Solver,
    inputs: ArrayLike | None = None,
    *,
    steps: int | None = None,
    parameters: Mapping[str, float] | None = None,
    seed: int | None = None,
    progress: OnProgress | None = None,
) -> Audit:
    """Run both on `inputs` or, without them, on a random signal in the range of the training."""
    if not isinstance(model, Model):
        raise InvalidInput(
            f"A {type(model).__name__} is no model. Open a file with `romcert.load`."
        )
    rng, record = np.random.default_rng(seed), Reader(model.provenance, "provenance.")
    signal = _fresh(model, record, steps, rng) if inputs is None else inputs
    signal = as_signal(signal, "inputs", model.input_size)[:steps]
    drawn = {each.name: each.value(rng.uniform(-1, 1)) for each in model.operators.parameters}
    values = drawn | dict(parameters or {})
    oracle = Oracle(
        solver, resolve(info_of(solver), _spec(model, solver, signal, values)), progress
    )
    oracle.planned = len(signal)
    oracle.begin("running the solver")

    run, certificate = model.predict(signal, parameters=values), model.certificate
    norm = model.frame.metric if isinstance(certificate, LinearCertificate) else oracle.job.norm
    norm = certificate.companion.norm if isinstance(certificate, StatisticalCertificate) else norm
    error = np.empty(len(signal) + 1)
    for _, rows, states in oracle.runs([replace(oracle.job.training[0], parameters=values)]):
        error[rows] = norm(states - run.states(rows))
    return Audit(certificate.kind, error, run.error_bound, run.note)


def _fresh(model: Model, record: Reader, steps: int | None, rng: np.random.Generator) -> Matrix:
    if isinstance(model.certificate, StatisticalCertificate) and model.input_size:
        raise InvalidInput(
            "A statistical bound covers only inputs like its calibration runs. Give such a signal "
            "as `inputs`, or with --inputs."
        )
    low, high = record.array("input_range", 2, model.input_size)
    steps = steps or record.count("horizon", 1, limits.HORIZON)
    family = RandomFamily(max_frequency=10.0, waves=2)
    (waves,) = family.sample(steps, model.input_size, 1 / steps, rng)
    shares = 0.8 * waves + 0.2 * rng.uniform(-1, 1, waves.shape)
    return np.asarray((low + high) / 2 + (high - low) / 2 * shares)


def _spec(model: Model, solver: Solver, signal: Matrix, values: dict[str, float]) -> JobSpec:
    info, observed = solver.info, model.provenance.get("observed")
    visible = info.state_size if observed is None else len(observed)
    ours, theirs = (model.state_size, model.input_size), (visible, info.input_size)
    if ours != theirs or not np.isclose(model.dt, info.dt, rtol=1e-9, atol=0):
        raise InvalidInput(
            f"The model has {ours[0]} states, {ours[1]} inputs and dt = {model.dt:g}, but the "
            f"solver has {theirs[0]}, {theirs[1]} and {info.dt:g}. It is another solver."
        )
    options = {"inputs": [signal], "parameters": values, "observed": observed}
    start = model.initial_state
    if observed is not None:
        start = shaped(model.provenance.get("whole_start"), "whole_start", info.state_size)
    return JobSpec.of(options | {"initial_state": start})
