"""How numbers and users' text are written in C."""

import re
import unicodedata
import zlib
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Matrix

if TYPE_CHECKING:
    from jinja2 import Template

PANEL = 8
"""Rows whose sums run side by side: enough to keep a processor's adders busy."""


@cache
def template(name: str) -> "Template":
    from jinja2 import (  # no prediction should wait for it
        Environment,
        PackageLoader,
        StrictUndefined,
    )

    environment = Environment(
        loader=PackageLoader("romcert.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "values": _values,
        "word": _word,
        "literal": _literal,
        "panels": _panels,
    }
    environment.globals["panel"] = PANEL
    return environment.get_template(name)


def identifier(name: str) -> str:
    """Of small letters, digits and underscores, and short enough for a path on Windows."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).casefold()
    word = "_".join(re.findall("[a-z0-9]+", plain))
    if not plain.isascii() or len(word) > 40:  # names that differ in what is lost stay apart
        word = f"{word[:31]}_{zlib.crc32(_encoded(name)):08x}".lstrip("_")
    return word if word[:1].isalpha() else f"model_{word}".rstrip("_")


def table(name: str, array: ArrayLike) -> str:
    return f"static const double {name}[] = {_values(array)};"


def packed_table(name: str, array: ArrayLike) -> str:
    """The same numbers, for the little-endian processors that FMUs are built for."""
    data = np.asarray(array, "<f8").tobytes() or bytes(8)
    text = "\\x" + data.hex(" ").replace(" ", "\\x")
    fields = f"char bytes[{len(data) + 1}]; double numbers[{len(data) // 8}];"
    return (
        f'static const union {{ {fields} }} {name}_ = {{"{text}"}};\n'
        f"static const double *const {name} = {name}_.numbers;"
    )


def _panels(matrix: Matrix) -> Floats:
    """In the order in which `rc_multiply` reads it."""
    rows, columns = matrix.shape
    filled = np.pad(matrix, [(0, -rows % PANEL), (0, 0)])
    return filled.reshape(len(filled) // PANEL, PANEL, columns).swapaxes(1, 2)


def _values(array: ArrayLike) -> str:
    """An initialiser whose numbers read back exactly. C has no empty arrays."""
    numbers = list(map(repr, np.ravel(array).tolist())) or ["0"]
    rows = (", ".join(numbers[start : start + 4]) for start in range(0, len(numbers), 4))
    return "{" + ",\n    ".join(rows) + "}"


def _word(text: str) -> str:
    """Users' text in a comment.

    Without a star it cannot end the comment, and without a question mark it forms no trigraph.
    """
    return re.sub(r"[^][A-Za-z0-9_ ./()^%-]", "_", text[:60])


def _literal(text: str) -> str:
    """Users' text as a string, in UTF-8."""
    escaped = re.sub(rb"[^][\w ,.:-]", lambda byte: b"\\%03o" % ord(byte[0]), _encoded(text))
    return f'"{escaped.decode()}"'


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
