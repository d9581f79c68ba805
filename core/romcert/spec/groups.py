"""Every option of a job, in the group of those that one stage needs.

The descriptions here are the only ones: docstrings, OpenAPI and the manual are made from them.
"""

from typing import Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from romcert import limits
from romcert.schema import Array, Record
from romcert.spec import values


class Group(Record):
    model_config = ConfigDict(use_attribute_docstrings=True)

    def refuse_two(self, *names: str) -> Self:
        if len(given := [name for name in names if getattr(self, name)]) > 1:
            raise ValueError(f"give `{given[0]}` or `{given[1]}`, not both")
        return self


class General(Group):
    """The job"""

    name: str | None = Field(None, max_length=200)
    """The model's name. Default: the solver's."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Starts the job's random numbers. The same seed and options give the same model."""
    max_steps: PositiveInt | None = None
    """The most solver steps, or steady solves, to spend. Default: the ceiling that `plan` shows. A
    nonlinear job spends all of them if its tolerance needs that."""
    route: Literal["auto", "reprojection", "responses", "parametric", "nonlinear"] = "auto"
    """Forces a way to learn. For a linear solver, `reprojection` takes single steps, `responses`
    whole runs, and `parametric` covers a range of parameters. `nonlinear` suits any solver.
    Default: the job chooses."""


class Training(Group):
    """The runs that the model is for"""

    inputs: values.Signals = []
    """Typical load histories to train on. Each is an array `(K, p)`, or a declared signal such as
    `{"kind": "step"}`."""
    horizon: int | None = Field(None, ge=1, le=limits.HORIZON)
    """The number of steps that the bound must cover, or a time such as `"2 min"`. Default: that of
    the longest of the `inputs`, or else the solver's."""
    input_range: Array | None = None
    """The loads that the bound must cover: `(low, high)`, such a pair for each input, or by name
    and in any unit, `{"cpu": (0, 10), "air": "20..60 degC"}`. An input that is not named keeps the
    solver's range. The range of `inputs` is covered too. Default: their range made half as wide
    again or, without any, the solver's."""
    initial_state: Array | None = None
    """One value for all entries, one state, or several states, which pair up with the `inputs`.
    Default: the solver's."""
    parameters: dict[str, values.Setting] = {}
    """A value or a range for each design parameter: `{"h": (5, 200), "gap": "3 mm"}`."""
    dt: PositiveFloat | None = None
    """The time step of `snapshots` with no solver. Default: from their times, or 1."""


class Sizing(Group):
    """The model's size"""

    rank: int | None = Field(None, ge=1, le=limits.RANK)
    """The number of shapes in the model, in place of a tolerance. With separate bases, the
    total."""
    tolerance: float | None = Field(None, gt=0, lt=1)
    """The error to allow in the whole state, as a share of its largest change from the start: with
    0.001, a field that rises by 80 K errs by about 0.08 K. It limits a linear solver's bound. For
    another solver, it limits the error on runs that the fit has not seen."""
    output_tolerance: Array | None = None
    """The error to allow in the outputs, in their own units: one number, or one for each. Names
    and other units serve too: `{"tip": "0.1 mm"}`. For a linear solver it holds for every input in
    range, and for another on runs that the fit has not seen."""
    energy: float | None = Field(None, gt=0, lt=1)
    """In place of a tolerance: take the fewest POD modes that hold this share of the squared
    singular values, such as 0.9999."""
    basis: Array | None = None
    """Your own shapes, as the columns of an `(N, n)` matrix. They are orthonormalised if need
    be."""

    @model_validator(mode="after")
    def _one_way_to_choose_the_rank(self) -> Self:
        if self.output_tolerance is not None and (self.rank or self.energy):
            raise ValueError("give `output_tolerance` or a `rank` or `energy`, not both")
        if self.output_tolerance is not None and not (self.output_tolerance > 0).all():
            raise ValueError("`output_tolerance` must be positive")
        return self.refuse_two("rank", "tolerance", "energy")


class Measures(Group):
    """What is measured, and what it is called"""

    norm: values.Norm | None = None
    """How the error of the whole state is summed: a weight for each entry, a mass matrix, or
    `"fields"`, which divides each field by its `scale`. Default: the root of the sum of squares."""
    outputs: values.AnyMatrix | None = None
    """The values that you care about, such as sensors or means: a `(q, N)` matrix whose rows weigh
    the entries of the state. Default: the solver's."""
    input_names: list[str] = []
    """A name for each input, with its unit: `["cpu [W]", "ambient [K]"]`. Default: the solver's."""
    output_names: list[str] = []
    """The same for the outputs."""


class Promises(Group):
    """What you know of a linear solver"""

    growth: values.DeclaredGrowth | None = None
    """Your promise on how errors grow, in place of random tests of that. `"contraction"`: two runs
    under the same inputs never move apart. `{"constant": C, "rate": r}`: l steps multiply their
    distance by at most `C r^l`."""
    affine: bool = False
    """Your promise that the solver is linear at any load. It saves the tests of that: two
    simulations and 500 to 1,100 steps. A false promise gives a false bound."""


class Stored(Group):
    """Runs that you have already"""

    snapshots: values.Snapshots = []
    """Stored runs `(K + 1, N)`, as arrays, files or patterns, in place of training runs. Each may
    be `{"states", "inputs", "parameters", "times", "derivatives", "time_axis"}`."""


class Checking(Group):
    """Further runs, for a solver that is not linear"""

    calibration: values.Runs = []
    """Load histories like those that you will predict. The errors on them set the statistical
    bound, and 95% needs at least 19. If `inputs` is one random family, or only `input_range` is
    given, the job draws its own."""
    coverage: float = Field(0.95, ge=0.5, lt=1)
    """The share of runs, or of parameter values, on which a statistical bound holds. Default:
    0.95."""
    validation: values.Runs = []
    """Further load histories, which only help to choose among candidate models."""


class Form(Group):
    """Polynomial models"""

    degree: int | None = Field(None, ge=1, le=9)
    """The highest power in the model's step, of states and inputs together: 2 is quadratic.
    Default: found by testing the solver."""
    terms: values.Terms | None = Field(None, min_length=1)
    """The kinds of term, in place of `degree`: `["1", "x", "u", "xx", "xu"]`, or opinf's `"cABHN"`.
    `x` is the state itself, unless you ask to `centre` it."""
    method: Literal["auto", "designed", "jittered", "trajectory", "snapshots"] = "auto"
    """Where the solver is stepped from. `designed`: the fewest states that fix a polynomial.
    `jittered`: states scattered around the training runs. `trajectory`: along a run. `snapshots`:
    nowhere, since stored runs are fitted. Default: `designed` if the solver's step is a polynomial,
    otherwise `jittered`."""
    theta: float | None = Field(None, ge=0, le=1)
    """How implicit the model's step is: 0 is explicit, 0.5 the midpoint rule, and 1 implicit.
    Default: whichever predicts best."""
    ridge: values.Ridge | None = None
    """The penalty on large coefficients, which steadies a fit to few data. Default: whichever
    predicts best. If snapshots are too few for the `rank` and `degree` that you state, give a
    number or `"auto"`."""
    parameter_samples: int | None = Field(None, ge=2, le=1000)
    """Fit the model at this many values of each parameter, and interpolate between them."""

    @model_validator(mode="after")
    def _fits_its_method(self) -> Self:
        if self.theta and self.method in ("designed", "trajectory"):
            raise ValueError("`theta` needs a fit by least squares: leave out `method`")
        if self.ridge and self.method == "designed":
            raise ValueError("the designed method has no `ridge`")
        return self.refuse_two("degree", "terms")


class Memory(Group):
    """Memory and partial observation"""

    lag: values.Lag | None = None
    """The number of earlier steps that the model remembers, or `"auto"`, which is the default with
    `observed`."""
    memory_fit: Literal["auto", "impulses", "snapshots", "delays", "joint"] = "auto"
    """How that memory is fitted: `impulses`, `snapshots`, `delays` or `joint`. Default: whichever
    predicts best."""
    observed: Array | None = None
    """Indices of the only entries that the model may see and predict, such as sensors. `norm`,
    `outputs` and `basis` then cover only those. The solver's own outputs are kept unless one needs
    a hidden entry."""
    fill: Literal["initial", "interpolate"] = "initial"
    """The values of the other entries at a restart: `initial`, as in the first initial state, or
    `interpolate`, linearly by index within each field. Default: `initial`."""

    @property
    def lags(self) -> tuple[int, ...]:
        """Those to try, or none for a job without memory."""
        if self.lag == "auto" or (self.lag is None and self.observed is not None):
            return (0, 1, 2, 4, 8, 16)
        return () if self.lag is None else (self.lag,)

    def allows(self, fit: str) -> bool:
        return self.memory_fit in ("auto", fit)

    @model_validator(mode="after")
    def _has_something_to_act_on(self) -> Self:
        if self.memory_fit != "auto" and not self.lags:
            raise ValueError("`memory_fit` needs a `lag`")
        if self.fill != "initial" and self.observed is None:
            raise ValueError("`fill` needs `observed`")
        return self


class Coordinates(Group):
    """The variables of the model"""

    lift: values.AnyLift | None = None
    """A change of variables that makes the equations polynomial: `"quadratic"`, `"euler"`,
    `{"kind": "polynomial", "order": 3}`, formulas or, in `romcert.learn` only, an object with
    `lift` and `unlift`."""
    centre: bool | None = None
    """Measure each variable from its mean. Default: only with a lift."""
    scale: bool | None = None
    """Divide each variable or field by its spread. Default: only with a lift."""
    bases: Literal["auto", "joint", "separate"] = "auto"
    """`joint`: one set of shapes for all variables. `separate`: a set for each. Default: separate
    if the lift adds variables."""


class Timing(Group):
    """Continuous time"""

    continuous: bool = False
    """Learn a differential equation in place of a fixed step. `predict` then answers at any
    `times`."""
    derivative: Literal["auto", "rhs", "euler", "burst"] = "auto"
    """Where time derivatives come from: the solver's `rhs`, one `euler` step, or a `burst` of four
    steps. Default: `rhs` if there is one, `euler` if the step is a polynomial above degree 1, or
    else `burst`."""

    @model_validator(mode="after")
    def _is_continuous(self) -> Self:
        if self.derivative != "auto" and not self.continuous:
            raise ValueError("`derivative` is for `continuous` models")
        return self


GROUPS = tuple(Group.__subclasses__())
"""In the order of this file, which is that of the manual."""
