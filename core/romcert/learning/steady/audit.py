"""Test a steady model against its solver, at random parameter sets or at given ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.errors import InvalidInput, SolverError
from romcert.journal import OnProgress
from romcert.learning.oracle import Oracle
from romcert.learning.resolving import resolve
from romcert.learning.steady.solves import Asker
from romcert.learning.verdict import Audit
from romcert.model import Model
from romcert.model.certificates import SteadyCertificate
from romcert.model.steady import parameter_sets
from romcert.solver import Solver, info_of
from romcert.spec import JobSpec

SAMPLE = 20
"""Solves by default. A bound that fails at a third of the range passes one time in seven."""
FALSE_ALARMS = 0.01
"""The share of audits that may fail a bound which keeps its promise."""


@dataclass(frozen=True, eq=False, repr=False)
class SteadyAudit(Audit):
    """Errors and bounds have one row for each parameter set."""

    allowed: int = 0
    """Violations that the promised coverage explains. Sets that the user chose are allowed none."""

    @property
    def passed(self) -> bool:
        bounded = self.bound is not None and np.isfinite(self.bound).any()
        return bool(bounded) and self.violations <= self.allowed

    def __repr__(self) -> str:
        solves, largest = len(self.error), self.error.max()
        head = f"{solves} solve(s). Largest true error of the whole state: {largest:.3g}."
        if self.bound is None or not len(finite := self.bound[self.bound < np.inf]):
            return f"{head} {self.note or 'The model has no bound.'}"
        if not self.violations:
            each = "each" if len(finite) == len(self.bound) else f"the {len(finite)} that have one"
            return f"{head} The bound holds at {each}, and is at most {finite.max():.3g}."
        errors, bounds = self._compared
        worst = row, which = np.unravel_index(np.argmax(errors / bounds), errors.shape)
        verdict = "fails, as its coverage allows," if self.passed else "FAILS"
        return (
            f"{head} The bound {verdict} at {self.violations}. In solve {row + 1} the error"
            f"{f' of output {which}' if which else ''} is {errors[worst]:.3g} and the bound "
            f"{bounds[worst]:.3g}."
        )


def audit_steady(
    model: Model,
    solver: Solver,
    given: Mapping[str, ArrayLike],
    sample: int | None,
    rng: np.random.Generator,
    progress: OnProgress | None,
) -> Audit:
    """Parameters that are not `given` are drawn, as the certificate draws them."""
    info, parameters = info_of(solver), model.dynamics.parameters
    if not info.steady or info.state_size != model.state_size:
        raise InvalidInput(
            f"The model is steady, with {model.state_size} states, but the solver has "
            f"{info.state_size}{' and a dt' * (not info.steady)}. It is another solver."
        )
    count = sample or max(
        (np.size(each) for each in given.values() if np.ndim(each)), default=SAMPLE
    )
    limits.within(limits.ARRAY_BYTES, 8 * count * model.state_size, "The solves' size in bytes")
    free = [each for each in parameters if each.name not in given and each.low < each.high]
    drawn = {each.name: [each.value(at) for at in rng.uniform(-1, 1, count)] for each in free}
    sets = np.atleast_2d(parameter_sets(parameters, {**drawn, **given}))
    spec = JobSpec.of({"parameters": {each.name: (each.low, each.high) for each in parameters}})
    oracle = Oracle(solver, resolve(info, spec), progress)
    oracle.planned = len(sets)
    oracle.begin("running the solver")
    if given:
        states = oracle.solve(sets, test=True)
    else:  # where the solver fails, there is no error to bound
        solved, states = Asker(oracle).solve(sets, test=True)
        if not len(sets := sets[solved]):
            raise SolverError("The solver failed at every set that was drawn. Raise `sample`.")
    run = model.predict(parameters={each.name: sets[:, i] for i, each in enumerate(parameters)})
    errors = states - run.states(0)
    certificate, allowed = model.certificate, 0
    if isinstance(certificate, SteadyCertificate) and not given:
        from scipy.stats import binom  # half a second, which only steady audits should pay

        allowed = int(binom.isf(FALSE_ALARMS, count, 1 - certificate.coverage))
    bound, output_bound = (
        None if each is None else each[:, 0] for each in (run.error_bound, run.output_bound)
    )
    outputs, output_error = model.outputs, None
    if outputs is not None and outputs.weights is not None:
        output_error = np.abs(errors[:, outputs.entries] @ outputs.weights.T)
    found = model.frame.metric(errors), bound, run.note, None, output_error, output_bound
    return SteadyAudit(certificate.kind, *found, allowed=allowed)
