"""The HTML of a model's page."""

import base64
import io
import threading
from functools import cache

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from romcert.arrays import Matrix
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.report.plots import model_figures

_drawing = threading.Lock()  # matplotlib's text layout is not thread-safe


def model_fragment(summary: Tree, provenance: Tree, basis: Matrix) -> str:
    """The model's sections, to place inside a page."""
    record = Reader(provenance, "provenance.")
    with _drawing:
        drawn = model_figures(summary, record, basis)
        figures = [(title, text, _image(figure)) for title, text, figure in drawn]
    checks = record.table("checks").value("findings", list) if record.has("checks") else []
    stages = record.value("stages", dict) if record.has("stages") else {}
    context = {"record": provenance, "figures": figures, "checks": checks, "stages": stages}
    return _templates().get_template("model.html").render(model=summary, **context)


def report(name: str, body: str) -> str:
    """A whole page that needs no other file."""
    return _templates().get_template("report.html").render(name=name, body=body)


@cache
def _templates() -> Environment:
    return Environment(loader=PackageLoader("romcert.report"), autoescape=True, trim_blocks=True)


def _image(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
