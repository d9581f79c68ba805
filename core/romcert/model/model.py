"""The model, and its file. docs/model-format.md describes the tree."""

import io
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Floats, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files import documents
from romcert.files.atomic import replacing
from romcert.files.documents import Tree
from romcert.model import prediction, summary
from romcert.model.certificates import KINDS, Certificate, Uncertified
from romcert.model.frame import Frame
from romcert.model.operators import Operators
from romcert.model.outputs import Outputs
from romcert.model.parameters import named
from romcert.model.reader import Reader
from romcert.model.run import Run

FORMAT, VERSION = "romcert-model", 2


@dataclass(frozen=True)
class Field:
    """A named run of state entries. Its Euclidean error is at most `gain` times the state's."""

    name: str
    size: int
    gain: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    name: str
    dt: float
    frame: Frame
    operators: Operators
    initial_state: Vector
    """Where a prediction starts, unless it is told otherwise."""
    outputs: Outputs | None = None
    fields: tuple[Field, ...] = ()
    certificate: Certificate = field(default_factory=Uncertified)
    provenance: Tree = field(default_factory=dict)

    @property
    def basis(self) -> Matrix:
        return self.frame.basis

    @property
    def rank(self) -> int:
        return self.frame.rank

    @property
    def state_size(self) -> int:
        return len(self.initial_state)

    @property
    def input_size(self) -> int:
        return self.operators.input_size

    def predict(
        self,
        inputs: ArrayLike,
        *,
        initial_state: ArrayLike | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        bound: bool = True,
        times: ArrayLike | None = None,
        method: str = "LSODA",
    ) -> Run:
        """Run `inputs`, (K, p) or (batch, K, p). A model with no input also takes K itself.

        In a batch, `initial_state` and each parameter may have one value for each run.
        A continuous model answers at any `times`, by the SciPy integrator `method`.
        """
        values = named(parameters)
        return prediction.predict(self, inputs, initial_state, values, bound, times, method)

    def start(self, states: Floats | None) -> Floats:
        """The coordinates of initial states, or of the model's own."""
        if states is None and self.initial_state is self.frame.reference:
            return np.zeros(self.rank)
        start = self.frame.compress(self.initial_state if states is None else states)
        if not np.isfinite(start).all():
            raise InvalidInput("The initial state is too large, or outside the lift's domain.")
        return start

    def summary(self) -> dict[str, Any]:
        """The main facts, as plain values."""
        return summary.facts(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as `.npz` or `.json`."""
        path, tree = Path(path), self.to_tree()
        if path.suffix.lower() not in (".npz", ".json"):
            raise InvalidInput(f"A model is saved as .npz or .json, not as {path.name!r}.")
        with replacing(path) as stream:
            if path.suffix.lower() == ".npz":
                documents.write_npz(tree, stream)
            else:
                stream.write(documents.to_json(tree))

    def to_tree(self) -> Tree:
        at_reference = self.initial_state is self.frame.reference
        return {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "dt": self.dt,
            "frame": self.frame.to_tree(),
            "operators": self.operators.to_tree(),
            "initial_state": None if at_reference else self.initial_state,
            "outputs": None if self.outputs is None else self.outputs.to_tree(),
            "fields": [asdict(each) for each in self.fields],
            "certificate": self.certificate.to_tree(),
            "provenance": self.provenance,
        }

    @classmethod
    def from_tree(cls, document: Tree) -> "Model":
        tree = Reader(document)
        if not tree.has("format") or tree.value("format", str) != FORMAT:
            raise InvalidInput("This is not a romcert model.")
        if (version := tree.count("version", 1, 10**6)) > VERSION:
            raise InvalidInput(f"This model has format version {version}. Upgrade romcert.")
        frame = Frame.read(tree.table("frame"))
        own_start = tree.has("initial_state") or frame.lift is not None
        model = cls(
            tree.value("name", str),
            tree.number("dt", low=1e-300),
            frame,
            Operators.read(tree.table("operators"), frame.rank),
            tree.array("initial_state", frame.state_size) if own_start else frame.reference,
            Outputs.read(tree.table("outputs"), frame) if tree.has("outputs") else None,
            tuple(map(_read_field, tree.tables("fields"))),
            provenance=documents.plain(tree.value("provenance", dict)),
        )
        certificate = tree.table("certificate")
        if (kind := certificate.value("kind", str)) not in KINDS:
            raise certificate.fault("kind", f"must be one of {', '.join(KINDS)}")
        return replace(model, certificate=KINDS[kind].read(certificate, model))

    def __repr__(self) -> str:
        return summary.text(self)

    def _repr_html_(self) -> str:
        from romcert.report import model_fragment

        return model_fragment(self)


def load(source: str | os.PathLike[str] | bytes) -> Model:
    """The model in a `.npz` or `.json` file, or in the bytes of one."""
    if isinstance(source, bytes):
        return _read(io.BytesIO(source))
    try:
        with Path(source).open("rb") as stream:
            return _read(stream)
    except OSError as error:
        raise InvalidInput(f"Cannot read {source}: {error.strerror}.") from None
    except InvalidInput as error:
        raise type(error)(f"Cannot load {source}: {error}") from None


def _read(stream: IO[bytes]) -> Model:
    limits.within(limits.ARRAY_BYTES, stream.seek(0, os.SEEK_END), "The file's size in bytes")
    stream.seek(0)
    zipped = stream.read(2) == b"PK"
    stream.seek(0)
    return Model.from_tree(
        documents.read_npz(stream) if zipped else documents.from_json(stream.read())
    )


def _read_field(tree: Reader) -> Field:
    size = tree.count("size", 1, limits.STATE_SIZE)
    return Field(tree.value("name", str), size, tree.number("gain", low=0))
