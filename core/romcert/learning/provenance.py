"""The record of how a model was made."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

import romcert
from romcert.arrays import Vector
from romcert.files.documents import Tree
from romcert.learning.findings import Report
from romcert.learning.problem import Problem
from romcert.lifts import Lift
from romcert.model.certificates import Assumption
from romcert.schema import Record
from romcert.spec import JobSpec

CURVE_POINTS = 200
"""As many as a figure in the report can show."""


def common(problem: Problem, spec: JobSpec, report: Report | None, spent: dict[str, int]) -> Tree:
    solver = problem.info.model_dump(
        include={"name", "version", "fingerprint", "state_size", "wrapped"}
    )
    options = {name: _described(getattr(spec, name)) for name in sorted(spec.model_fields_set)}
    return {
        "romcert": romcert.__version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "solver": solver if spent else None,
        "spec": options,
        "seed": problem.seed,
        **cost(spent, problem.horizon),
        "horizon": problem.horizon,
        "input_range": problem.box.tolist(),
        "checks": None if report is None else report.to_tree(),
    } | _observation(problem)


def cost(spent: dict[str, int], horizon: int) -> Tree:
    """From the steps of each stage."""
    steps = sum(spent.values())
    return {"steps": steps, "simulations": steps / horizon, "stages": dict(spent)}


def _observation(problem: Problem) -> Tree:
    if isinstance(problem.observed, slice):
        return {}
    start = problem.training[0].initial_state
    return {"observed": problem.observed.tolist(), "whole_start": start.tolist()}


def curves(dt: float, **series: Vector) -> Tree:
    """Series over time, thinned to the largest value of each short stretch."""
    length = len(next(iter(series.values())))
    starts = np.arange(0, length, -(-length // CURVE_POINTS))
    thinned = {
        name: np.nan_to_num(np.maximum.reduceat(values, starts), nan=1e100, posinf=1e100).tolist()
        for name, values in series.items()
    }
    return {"time": (dt * starts).tolist(), **thinned}


def restart_assumption(report: Report) -> Assumption:
    restart = report["restart fidelity"]
    subject = "A run of the solver is" if restart.passed else "The bound is for"
    return Assumption(
        f"{subject} its one-step map, repeated, and that map depends on state and input alone.",
        " ".join([report["repeatability"].detail, report["hidden state"].detail, restart.detail]),
    )


def _described(value: Any) -> Any:
    """An option, with the shapes of large arrays in place of their values."""
    if isinstance(value, np.ndarray):
        # Enough for ranges and indices, while the record stays readable.
        return value.tolist() if value.size <= 64 else {"shape": list(value.shape)}
    if isinstance(value, Lift):
        return value.name
    if isinstance(value, Record | dict):
        return {name: _described(child) for name, child in dict(value).items()}
    return [_described(each) for each in value[:100]] if isinstance(value, list | tuple) else value
