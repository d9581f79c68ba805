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
    """Of the model. Default: the solver's."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The same seed and options give the same model."""
    max_steps: PositiveInt | None = None
    """The most solver steps, or steady solves, to spend. Default: the ceiling that `plan` shows.
    A nonlinear model takes all of them if its tolerance needs that."""
    route: Literal["auto", "reprojection", "responses", "parametric", "nonlinear"] = "auto"
    """How to learn. For a linear solver, `reprojection` takes single steps, and `responses` whole
    runs; `parametric` is for a range of parameters. `nonlinear` suits any solver. Default: by the
    solver's checks, cost and bound."""


class Training(Group):
    """The runs that the model is for"""

    inputs: values.Signals = []
    """Training signals: arrays `(K, p)`, or declared ones such as `{"kind": "step"}`."""
    horizon: int | None = Field(None, ge=1, le=limits.HORIZON)
    """Steps to certify. Default: the longest signal."""
    input_range: Array | None = None
    """`(low, high)`, or a pair for each input. The bound covers it, and the range of `inputs`.
    Default: their range, half as wide again."""
    initial_state: Array | None = None
    """One value, one state, or several, which pair up with the signals. Default: the solver's."""
    parameters: dict[str, values.Setting] = {}
    """A value or a range for each: `{"mu": (0.1, 1)}`."""
    dt: PositiveFloat | None = None
    """The time step of `snapshots` with no solver. Default: from their times, or 1."""


class Sizing(Group):
    """The model's size"""

    rank: int | None = Field(None, ge=1, le=limits.RANK)
    """The number of the model's coordinates. With separate bases, the total."""
    tolerance: float | None = Field(None, gt=0, lt=1)
    """The error to allow, as a share of the largest change: with 0.001, a field that moves by 80 K
    errs by about 0.08 K. It limits the linear certificate's bound, or else the error on runs
    left out. If it is unreachable, the job says what is reachable."""
    output_tolerance: Array | None = None
    """The error to allow in the outputs, in their own units: one number, or one for each. For a
    linear solver it holds for every input in range, and for another on runs left out."""
    energy: float | None = Field(None, gt=0, lt=1)
    """Take the fewest modes that hold this share of the squared singular values."""
    basis: Array | None = None
    """Use this one, `(N, n)`. It is orthonormalised if need be."""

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
    """Weights, a mass matrix, or `"fields"`: each field divided by its `scale`."""
    outputs: values.AnyMatrix | None = None
    """A matrix with one row for each output. Default: the solver's."""
    input_names: list[str] = []
    """With units, as in `["cpu [W]", "ambient [K]"]`. Default: the solver's."""
    output_names: list[str] = []
    """The same for the outputs."""


class Promises(Group):
    """What you know of a linear solver"""

    growth: values.DeclaredGrowth | None = None
    """`"contraction"`, or `{"constant": C, "rate": r}`: your promise that l steps stretch no
    difference of states by more than `C r^l`."""
    affine: bool = False
    """Your promise that the solver is affine everywhere. It saves the tests of that: two
    simulations and 500 to 1,100 steps."""


class Stored(Group):
    """Runs that you have already"""

    snapshots: values.Snapshots = []
    """Stored runs `(K + 1, N)`, as arrays, files or patterns, in place of training runs. Each may
    be `{"states", "inputs", "parameters", "times", "derivatives", "time_axis"}`."""


class Checking(Group):
    """Further runs, for a solver that is not linear"""

    calibration: values.Runs = []
    """Runs for a statistical bound. If `inputs` is one random family, or only `input_range` is
    given, the default is the fewest further runs of that kind."""
    coverage: float = Field(0.95, ge=0.5, lt=1)
    """The share of runs, or of parameter values, on which a statistical bound holds. Default:
    0.95."""
    validation: values.Runs = []
    """More runs to choose among candidate models by."""


class Form(Group):
    """Polynomial models"""

    degree: int | None = Field(None, ge=1, le=9)
    """In states and inputs together. Default: found by probing."""
    terms: values.Terms | None = Field(None, min_length=1)
    """In place of `degree`, as in `["1", "x", "u", "xx", "xu"]`, or opinf's `"cABHN"`. `x` is
    the state itself, unless you ask to `centre` it."""
    method: Literal["auto", "designed", "jittered", "trajectory", "snapshots"] = "auto"
    """`designed`, `jittered`, `trajectory` or `snapshots`. Default: designed if the step is
    polynomial, otherwise jittered."""
    theta: float | None = Field(None, ge=0, le=1)
    """How implicit the model's step is, from 0 to 1. Default: chosen by rollouts."""
    ridge: values.Ridge | None = None
    """The weight of the regularisation. Default: chosen by rollouts. Snapshots that do not
    determine a stated `rank` and `degree` need a stated one, or `"auto"`."""
    parameter_samples: int | None = Field(None, ge=2, le=1000)
    """Fit at this many values of each parameter, and interpolate."""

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
    """Delay terms: a number, or `"auto"`, which is the default with `observed`."""
    memory_fit: Literal["auto", "impulses", "snapshots", "delays", "joint"] = "auto"
    """`impulses`, `snapshots`, `delays` or `joint`. Default: the best."""
    observed: Array | None = None
    """Indices of the entries that the model may see, and predicts. `norm`, `outputs` and `basis`
    then cover only those. The solver's own outputs are kept unless one needs a hidden entry."""
    fill: Literal["initial", "interpolate"] = "initial"
    """Hidden entries at a restart: `initial`, as in the first initial state, or `interpolate`,
    linearly by index within each field."""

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
    """`"quadratic"`, `"euler"`, `{"kind": "polynomial", "order": 3}`, formulas, or in process an
    object with `lift` and `unlift`."""
    centre: bool | None = None
    """Measure each variable from its mean. Default: only with a lift."""
    scale: bool | None = None
    """Divide each variable or field by its spread. Default: only with a lift."""
    bases: Literal["auto", "joint", "separate"] = "auto"
    """`joint` or `separate`. Default: separate if the lift adds variables."""


class Timing(Group):
    """Continuous time"""

    continuous: bool = False
    """Learn `dz/dt`. `predict` then takes `times`, and a SciPy integrator as `method`."""
    derivative: Literal["auto", "rhs", "euler", "burst"] = "auto"
    """From `rhs`, from one `euler` step, or from a `burst` of four. Default: the first if offered,
    the second if the step is a polynomial above degree 1, or else the third."""

    @model_validator(mode="after")
    def _is_continuous(self) -> Self:
        if self.derivative != "auto" and not self.continuous:
            raise ValueError("`derivative` is for `continuous` models")
        return self


GROUPS = tuple(Group.__subclasses__())
"""In the order of this file, which is that of the manual."""
