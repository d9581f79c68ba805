"""A deck as a list of cards, with its includes in place."""

import codecs
import math
import re
import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files.atomic import reading

WIDTH = 20
"""CalculiX reads this many characters of a number, and drops the rest without a word."""
MOST_INCLUDES = 10_000
"""Files that each include the next twice over would take for ever to read."""
_PLAIN = str.maketrans(string.ascii_lowercase, string.ascii_uppercase, string.whitespace)


@dataclass(frozen=True, eq=False)
class Card:
    header: str
    lines: list[str] = field(default_factory=list)
    place: str = "the worker file"

    @cached_property
    def keyword(self) -> str:
        return cells(self.header)[0].removeprefix("*")

    @cached_property
    def options(self) -> dict[str, str]:
        parts = (cell.partition("=") for cell in cells(self.header)[1:] if cell)
        return {name: value for name, _, value in parts}

    @cached_property
    def text(self) -> str:
        return "\n".join([self.header, *self.lines, ""])

    @property
    def title(self) -> str:
        return self.header.partition(",")[0].strip().upper()[:80]

    def rows(self) -> list[list[str]]:
        return list(map(cells, self.lines))

    def with_options(self, changes: Mapping[str, str | None]) -> "Card":
        """None removes one."""
        options = {**self.options, **changes}.items()
        parts = (
            f"{name}={value}" if value else name for name, value in options if value is not None
        )
        return replace(self, header=", ".join([self.title, *parts]))

    def with_cells(self, changes: Mapping[tuple[int, int], str]) -> "Card":
        """By line and column, from 0."""
        lines = list(self.lines)
        for (line, column), text in changes.items():
            row = cells(lines[line])
            lines[line] = ", ".join([*row[:column], text, *row[column + 1 :]])
        return replace(self, lines=lines)

    def allow(self, *known: str) -> None:
        """For a card whose meaning matters here, and which any other option might change."""
        for name in (name for name in self.options if name not in map(plain, known)):
            raise self.fault(f"has the option {name[:40]}, which romcert does not support")

    def number(self, cell: str) -> float:
        """A blank is zero."""
        text = cell.replace("D", "E").replace("_", " ") or "0"
        try:
            value, read = float(text), float(text[:WIDTH].rstrip("E+-"))
        except ValueError:
            value = read = math.nan
        if not math.isfinite(value):
            raise self.fault(f"holds {cell[:40]!r}, which is no number")
        if not math.isclose(value, read, rel_tol=1e-9):  # far below the 7 digits that it prints
            raise self.fault(f"holds {cell[:40]}, of which CalculiX reads only {cell[:WIDTH]}")
        return value

    def whole(self, cell: str) -> int:
        if not re.fullmatch(r"\+?[0-9]{1,10}", cell):
            raise self.fault(f"holds {cell[:40]!r}, which is no id")
        return int(cell)

    def fault(self, problem: str) -> InvalidInput:
        return InvalidInput(f"{self.title} ({self.place}) {problem}.")


def plain(text: str) -> str:
    """CalculiX knows neither blanks nor the case of the letters A to Z."""
    return text.translate(_PLAIN)


def cells(line: str) -> list[str]:
    return plain(line).rstrip(",").split(",")


def having(cards: list[Card], *keywords: str) -> list[Card]:
    wanted = set(map(plain, keywords))
    return [each for each in cards if each.keyword in wanted]


def read_cards(deck: Path) -> tuple[list[Card], list[Path]]:
    """And the files that they come from."""
    cards, files = list[Card](), list[Path]()
    for line, path, number in _lines(deck, (), files):
        if line.startswith("*"):
            cards.append(Card(line, [], f"{path.name}, line {number}"))
        elif cards:
            cards[-1].lines.append(line)
        else:
            raise InvalidInput(
                f"{path.name}, line {number}, comes before any *KEYWORD: {line[:40]!r}. "
                "Is this a CalculiX deck, saved as plain text?"
            )
    return cards, files


def _decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:  # as older Windows programs write
        return line.decode("latin-1")


def _lines(
    path: Path, above: tuple[Path, ...], files: list[Path]
) -> Iterator[tuple[str, Path, int]]:
    """An include may stand anywhere, even among a card's lines."""
    if path.resolve() in (each.resolve() for each in above) or len(above) > 100:
        raise InvalidInput(f"{path} includes itself.")
    files.append(path)
    limits.within(MOST_INCLUDES, len(files), "The number of included files")
    with reading(path):
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    for number, line in enumerate(map(_decoded, content.splitlines()), 1):
        if not (line := line.strip(" \t\x1a")) or line.startswith("**"):
            continue
        if not (line.startswith("*") and plain(line).startswith("*INCLUDE")):
            yield line, path, number
        elif found := re.search(r'INPUT\s*=\s*(?:"([^"\0]+)"|([^,\0]+))', line, re.IGNORECASE):
            name = found[1] or found[2].strip()
            # CalculiX looks from the folder that it runs in, not from the file that includes.
            folder = (*above, path)[0].parent
            yield from _lines(folder / name.replace("\\", "/"), (*above, path), files)
        else:
            raise InvalidInput(f"*INCLUDE ({path.name}, line {number}) names no INPUT.")
