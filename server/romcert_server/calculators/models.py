"""A calculator's work on a model as a whole."""

from pathlib import Path

from romcert.amounts import parameters_of
from romcert.export import FORMATS, exported, lacks, refusal
from romcert.files import documents
from romcert.model import Model
from romcert.wire.api import NOTE, Export, NotFound
from romcert_server.calculators.parcels import Parcel, Result

KEPT_BYTES = 2**26
"""Of the files of models that stay loaded. The latest stays, whatever its size."""
_kept: dict[Path, tuple[Model, int]] = {}


def loaded(path: Path) -> Model:
    """A stored model's file never changes."""
    if path not in _kept:
        try:
            size = path.stat().st_size
            while _kept and size + sum(each for _, each in _kept.values()) > KEPT_BYTES:
                del _kept[next(iter(_kept))]
            with path.open("rb") as stream:
                _kept[path] = Model.from_tree(documents.read_npz(stream)), size
        except FileNotFoundError:
            raise NotFound("The model has been deleted.") from None
    return _kept[path][0]


def read(body: Parcel) -> Result:
    """The file to store, and the model's summary."""
    model = Model.from_tree(body.tree())
    return Result(documents.to_npz(model.to_tree()), facts=model.summary())


def summary(path: Path) -> Result:
    return Result(facts=loaded(path).summary())


def as_json(path: Path) -> Result:
    return Result.of_tree(loaded(path).to_tree())


def page(path: Path) -> Result:
    return Result(loaded(path)._repr_html_().encode(), "text/html")


def export(path: Path, suffix: str, parameters: list[str] | None) -> Result:
    model = loaded(path)
    content = exported(model, suffix, parameters_of(model.system.parameters, parameters))
    note = " ".join(lacks(model, suffix))
    return Result(content, headers={NOTE: note} if note else {})


def exports(path: Path) -> Result:
    model = loaded(path)
    varied = any(each.low < each.high for each in model.dynamics.parameters)
    found = [
        Export(
            suffix=suffix,
            title=form.title,
            refusal=(reason := refusal(model, suffix)),
            lacks=[] if reason else lacks(model, suffix),
            needs_parameters=form.fixes_parameters and varied,
        )
        for suffix, form in FORMATS.items()
    ]
    return Result.of_tree(found)
