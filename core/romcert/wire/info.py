"""What a solver says about itself: the reply to `GET /v1/info`."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    WithJsonSchema,
    model_validator,
)

from romcert import limits
from romcert.arrays import shaped
from romcert.files.documents import Tree, plain
from romcert.files.reader import Reader
from romcert.mesh import Mesh
from romcert.schema import Array, Record
from romcert.system import LARGEST_ID, On, Quantity, System, misfit, named

NEEDS_DT = "a solver with inputs needs a positive `dt`. A steady one takes its loads as parameters"


def _mesh(value: object) -> Mesh:
    return value if isinstance(value, Mesh) else Mesh.read(Reader(value))


AnyMesh = Annotated[
    Mesh,
    PlainValidator(_mesh),
    PlainSerializer(lambda mesh: plain(mesh.to_tree()), when_used="json"),
    WithJsonSchema({"type": "object", "required": ["points", "blocks"]}),
]
Id = Annotated[int, Field(ge=0, le=LARGEST_ID)]


class StateField(Record):
    """A named run of state entries. Fields follow one another and fill the state."""

    name: str = Field(min_length=1)
    size: PositiveInt
    unit: str = ""
    scale: PositiveFloat | None = Field(None, description="The size of a typical change.")
    on: On | None = Field(None, description="It covers all of these in the mesh, in order.")
    components: PositiveInt = Field(1, description="Entries for each node, cell or id.")
    ids: tuple[Id, ...] | None = Field(None, description="The solver's number for each of those.")


class SolverInfo(Record):
    """A solver's sizes and abilities. Unknown keys are ignored, so that the protocol can grow."""

    model_config = ConfigDict(extra="ignore")

    protocol: Literal[1] = 1
    name: str = Field("solver", max_length=200)
    state_size: int = Field(ge=1, le=limits.STATE_SIZE)
    input_size: int = Field(ge=0, le=limits.INPUT_SIZE)
    dt: float = Field(0.0, ge=0, description="Absent or 0 for a steady solver, which has no time.")
    version: str | None = Field(
        None,
        max_length=200,
        description="Changes whenever the answers may change. Only with one do jobs share answers.",
    )
    fingerprint: str | None = Field(
        None,
        max_length=200,
        description="In place of a version: changes with some of what the answers depend on.",
    )
    initial_state: Array | None = Field(None, description="(N,). Zero if absent.")
    outputs: Array | None = Field(None, description="(outputs, N): the default of each job.")
    horizon: int | None = Field(
        None, ge=1, le=limits.HORIZON, description="The default of each job, in steps."
    )
    input_range: tuple[tuple[float, float], ...] | None = Field(
        None, description="A pair for each input: the default of each job."
    )
    own_inputs: Array | None = Field(
        None, description="(K, p): the signal in its deck. A job with no range trains on it."
    )
    input_names: tuple[str, ...] = Field((), description='With units, as in "cpu [W]".')
    output_names: tuple[str, ...] = ()
    units: dict[str, str] = Field({}, description='Of each parameter, and of "time".')
    fields: tuple[StateField, ...] = ()
    mesh: AnyMesh | None = Field(None, description="Its `points`, and `blocks` of cells.")
    parameters: dict[str, tuple[float, float]] = Field(
        {}, description="The allowed range of each parameter."
    )
    restarts: bool = Field(
        True, description="It steps from any state. If not, it only runs from its own start."
    )
    rollout: bool = Field(False, description="It can run many steps without a restart.")
    rhs: bool = Field(False, description="It can give the time derivative of a state.")
    wrapped: bool = Field(
        False, description="Each step restarts a program, so the restart check is required."
    )
    linear: bool = Field(
        False, description="It is affine in state and input by construction, at every size."
    )
    inputs_at_end: bool = Field(
        False, description="It takes an input that changes at the end of each step."
    )
    inputs_at_start: tuple[float | None, ...] = Field(
        (),
        description="If the inputs at time 0 matter: each one's, or null for its first step's.",
    )
    queued: bool = Field(
        False,
        description="Each call first waits in a cluster's queue, so its duration says little.",
    )
    chain: bool = Field(False, description="It can take each step from the answer before.")
    binary: bool = Field(False, description="It takes and gives .npy bodies.")
    max_batch: PositiveInt | None = Field(None, description="The most rows in one request.")
    concurrency: int = Field(1, ge=1, le=1024, description="Requests that it can serve at once.")

    @property
    def steady(self) -> bool:
        return not self.dt

    @property
    def system(self) -> System:
        """The names and units of what goes in and comes out, and its time."""
        outputs = len(self.output_names if self.outputs is None else self.outputs)
        return System(
            self.dt,
            named(self.input_names, self.input_size, "input"),
            named(self.output_names, outputs, "output"),
            parameters=tuple(Quantity(name, self.units.get(name, "")) for name in self.parameters),
            time=Quantity("time", self.units.get("time", "")),
            inputs_at_end=self.inputs_at_end,
            inputs_at_start=self.inputs_at_start,
        )

    @property
    def methods(self) -> list[str]:
        """The kinds of query that it answers."""
        optional = [name for name in ("rollout", "rhs", "chain") if getattr(self, name)]
        return ["solve" if self.steady else "step" if self.restarts else "run", *optional]

    def lacks(self, method: str) -> str:
        """What to tell one who asks for a method that it does not have."""
        why = "" if self.restarts else " It only runs from its own start: use `run`."
        why = " It has no `dt`, so it is steady: use `solve`." if self.steady else why
        return f"The solver {self.name!r} offers no {method}.{why}"

    def split(self) -> tuple[Self, Tree]:
        """Itself without all that grows with the state or the horizon, and that as a tree."""
        arrays = {name: getattr(self, name) for name in ("initial_state", "outputs", "own_inputs")}
        fields = tuple(each.model_copy(update={"on": None, "ids": None}) for each in self.fields)
        light = self.model_copy(update=dict.fromkeys([*arrays, "mesh"]) | {"fields": fields})
        whole = [dict(each) | {"ids": each.ids and np.array(each.ids)} for each in self.fields]
        return light, arrays | {"mesh": self.mesh and self.mesh.to_tree(), "fields": whole}

    def joined(self, heavy: Tree) -> Self:
        """The reverse of `split`."""
        return self.model_validate(dict(self) | heavy)

    @model_validator(mode="before")
    @classmethod
    def _steady_without_dt(cls, keys: Any) -> Any:
        if not isinstance(keys, dict) or keys.get("dt"):
            return keys
        if keys.get("input_size"):
            raise ValueError(NEEDS_DT)
        return keys | {"dt": 0.0, "input_size": 0, "restarts": False}

    @model_validator(mode="after")
    def _abilities_agree(self) -> Self:
        if not self.restarts and len(self.methods) > 1:
            raise ValueError(f"a solver that does not restart can offer no {self.methods[1]}")
        return self

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.initial_state is not None:
            shaped(self.initial_state, "initial_state", self.state_size)
        if self.outputs is not None:
            shaped(self.outputs, "outputs", "outputs", self.state_size)
        if self.own_inputs is not None:
            shaped(self.own_inputs, "own_inputs", "steps", self.input_size)
        if self.input_range is not None:
            if len(self.input_range) != self.input_size:
                raise ValueError(f"input_range needs a pair for each of {self.input_size} inputs")
            if any(low > high for low, high in self.input_range):
                raise ValueError("input_range holds (low, high) pairs, but a low is above its high")
        if len(self.inputs_at_start) not in (0, self.input_size):
            raise ValueError(f"inputs_at_start needs an entry for each of {self.input_size} inputs")
        named(self.input_names, self.input_size, "input")
        if self.outputs is not None:
            named(self.output_names, len(self.outputs), "output")
        covered = sum(field.size for field in self.fields)
        if self.fields and covered != self.state_size:
            raise ValueError(f"fields cover {covered} entries, but state_size is {self.state_size}")
        if len({field.name for field in self.fields}) < len(self.fields):
            raise ValueError("two fields have the same name")
        return self

    @model_validator(mode="after")
    def _fields_fit_their_places(self) -> Self:
        for each in self.fields:
            if fault := misfit(each.size, each.components, each.on, self.mesh):
                raise ValueError(f"the field {each.name!r} {fault}")
            sites = each.size // each.components
            if each.ids is not None and not len(each.ids) == len(set(each.ids)) == sites:
                raise ValueError(
                    f"the field {each.name!r} needs {sites} different ids for its `size`, and has "
                    f"{len(set(each.ids))} in a list of {len(each.ids)}"
                )
        return self
