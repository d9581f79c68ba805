"""An OpenFOAM file as words and lists, whether it is text, binary or compressed."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from romcert import limits
from romcert.arrays import Vector
from romcert.errors import InvalidInput
from romcert.files.atomic import reading

WIDTHS = {"label": 1, "scalar": 1, "sphericalTensor": 1, "vector": 3, "symmTensor": 6, "tensor": 9}
_SPACE = r"(?:\s+|//[^\n]*|/\*.*?\*/)*+"
_TOKEN = re.compile(
    rf'{_SPACE}("(?:[^"\\]|\\.)*+"|#\{{.*?#\}}|\$\{{[^}}]*\}}|[{{}}()\[\];]'
    r'|[A-Za-z_]\w*\([^\s{};"]*\)|(?:(?!//|/\*)[^\s{}()\[\];"])++|\Z)',
    re.DOTALL,
)
_COUNT = re.compile(rf"{_SPACE}([0-9]{{1,12}})\s*([({{]?)", re.DOTALL)
_NESTED_END = re.compile(r"\)\s*\)")


@dataclass(frozen=True)
class Encoding:
    binary: bool = False
    arch: str = ""
    """Such as "LSB;label=32;scalar=64"."""

    def dtype(self, kind: str) -> str:
        order = ">" if "MSB" in self.arch else "<"
        if kind == "label":
            return order + ("i8" if "label=64" in self.arch else "i4")
        if "scalar=128" in self.arch:
            raise InvalidInput("It holds binary numbers of 128 bits, which romcert cannot read.")
        return order + ("f4" if "scalar=32" in self.arch else "f8")

    def listed(self, values: Vector) -> str:
        """A scalar field's values, as this file would hold them."""
        if self.binary:
            body = values.astype(self.dtype("scalar")).tobytes().decode("latin-1")
        else:
            body = "\n".join(["", *map(repr, values.tolist()), ""])
        return f"List<scalar> {len(values)}({body})"


class Listed(str):
    """A list of numbers as one token. Its text is as the file has it."""

    kind: str
    length: int
    body: str
    repeated: bool
    encoding: Encoding

    def numbers(self) -> Vector:
        """In a list of faces, −1 ends each."""
        if self.encoding.binary and not self.repeated:
            content = self.body.encode("latin-1")
            return np.frombuffer(content, self.encoding.dtype(self.kind)).astype(np.float64)
        text = self.body.replace("(", " ").replace(")", " -1 " if self.kind == "face" else " ")
        values = numbers(text.split())
        if self.repeated:
            limits.within(limits.STATE_SIZE, self.length * len(values), "The length of a list")
            values = np.tile(values, self.length)
        if self.kind != "face" and len(values) != self.length * WIDTHS[self.kind]:
            raise InvalidInput(f"A list of {self.length} {self.kind}s holds {len(values)} numbers.")
        return values


class Tokens:
    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self.encoding, self.start, self.end = Encoding(), 0, 0

    def next(self) -> str:
        """Empty at the end of the file. It lies from `start` to `end`."""
        if (found := _TOKEN.match(self.text, self.end)) is None:
            raise self.fault("has a quote or a comment that never ends")
        self.start, self.end = found.span(1)
        kind = found[1].removeprefix("List<").removesuffix(">")
        if found[1] == f"List<{kind}>" and kind in WIDTHS and _COUNT.match(self.text, self.end):
            return self.list_of(kind)
        return found[1]

    def list_of(self, kind: str) -> Listed:
        """The list that comes next: its length, then its values in brackets."""
        if (head := _COUNT.match(self.text, self.end)) is None:
            raise self.fault("lacks a list")
        length, first = int(head[1]), head.end()
        last = self._closing(kind, length, head[2], first) if head[2] else first
        if (length and not head[2]) or (head[2] and self.text[last : last + 1] not in (")", "}")):
            raise self.fault(f"is cut short within a list of {length} {kind}s")
        self.end = last + bool(head[2])
        found = Listed(self.text[self.start : self.end])
        found.kind, found.length, found.body = kind, length, self.text[first:last]
        found.repeated, found.encoding = head[2] == "{", self.encoding
        return found

    def fault(self, problem: str) -> InvalidInput:
        line = 1 + self.text.count("\n", 0, self.start)
        return InvalidInput(f"{short(self.path)}, line {line}, {problem}.")

    def _closing(self, kind: str, length: int, bracket: str, first: int) -> int:
        """The end of the file if there is none."""
        if bracket == "{":
            place = self.text.find("}", first)
        elif self.encoding.binary and kind != "face":
            return first + length * WIDTHS[kind] * np.dtype(self.encoding.dtype(kind)).itemsize
        elif length and kind not in ("label", "scalar"):
            place = found.end() - 1 if (found := _NESTED_END.search(self.text, first)) else -1
        else:
            place = self.text.find(")", first)
        return len(self.text) if place < 0 else place


def numbers(words: list[str]) -> Vector:
    try:
        return np.array([each.replace("_", "?") for each in words], np.float64)
    except ValueError as error:
        raise InvalidInput(f"A number is expected: {str(error)[:100]}.") from None


def stored(path: Path) -> Path:
    """OpenFOAM adds .gz to the name of a file that it compresses."""
    packed = path.with_name(f"{path.name}.gz")
    return packed if packed.is_file() and not path.is_file() else path


def read_text(path: Path) -> str:
    """As Latin-1, which carries every byte of a binary list through unchanged."""
    with reading(path := stored(path)):
        content = path.read_bytes()
    if path.suffix == ".gz":
        try:
            unpacker = zlib.decompressobj(wbits=31)
            content = unpacker.decompress(content, limits.ARRAY_BYTES)
        except zlib.error as error:
            raise InvalidInput(f"Cannot unpack {short(path)}: {error}.") from None
        if not unpacker.eof:
            raise InvalidInput(f"Cannot unpack {short(path)}: it is cut short, or too large.")
    return content.decode("latin-1").removeprefix("\xef\xbb\xbf")


def short(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"
