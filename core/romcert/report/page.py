"""The HTML of a model's page."""

import base64
import io
import json
from functools import cache, partial

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from romcert.arrays import Matrix
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.report.fields import Predicted, field_picture
from romcert.report.plots import drawing, model_figures


def model_fragment(
    summary: Tree, provenance: Tree, basis: Matrix, example: Tree, run: Predicted | None
) -> str:
    """The model's sections, to place inside a page. `example` describes the `run`."""
    record = Reader(provenance, "provenance.")
    with drawing:
        drawn = model_figures(summary, record, basis)
        figures = [(title, text, _svg(figure)) for title, text, figure in drawn]
    on_mesh = run is not None and run.model.system.placed()
    context = {
        "record": provenance,
        "figures": figures,
        "example": example,
        "field": _address("png", field_picture(run)) if run and on_mesh else None,
        "checks": record.table("checks").value("findings", list) if record.has("checks") else [],
        **{key: record.value(key, dict) if record.has(key) else {} for key in ("stages", "spec")},
    }
    return _templates().get_template("model.html").render(model=summary, **context)


def report(name: str, body: str) -> str:
    """A whole page that needs no other file."""
    return _templates().get_template("report.html").render(name=name, body=body)


@cache
def _templates() -> Environment:
    found = Environment(loader=PackageLoader("romcert.report"), autoescape=True, trim_blocks=True)
    found.filters["json"] = partial(json.dumps, ensure_ascii=False)
    return found


def _svg(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Type"]))
    return _address("svg+xml", stream.getvalue())


def _address(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
