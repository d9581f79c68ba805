"""OpenFOAM's dictionaries, with their includes and macros in place."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from romcert import limits
from romcert.arrays import Matrix
from romcert.errors import InvalidInput
from romcert_solvers.adapters.foam.tokens import (
    WIDTHS,
    Encoding,
    Listed,
    Tokens,
    numbers,
    short,
    stored,
)

MOST_WORK = 10**7
"""Entries and words that a file and its macros may give. A list of numbers is one word."""
YES = ("yes", "on", "true", "y", "t", "1")


@dataclass(frozen=True)
class Entry:
    words: list[str]
    span: tuple[int, int] | None = None
    """In the file that was asked for. None if it came by an include or a macro."""


class Dictionary(dict[str, "Entry | Dictionary"]):
    def __init__(self, name: str, parent: "Dictionary | None" = None) -> None:
        self.name, self.parent = name, parent

    def find(self, key: str) -> "Entry | Dictionary | None":
        """By its name, or else by the last pattern that fits."""
        for name in (key, f'"{key}"'):
            if name in self:
                return self[name]
        for pattern in reversed(self):
            with suppress(re.error):
                if pattern.startswith('"') and re.fullmatch(pattern[1:-1], key):
                    return self[pattern]
        return None

    def table(self, key: str) -> "Dictionary":
        """Empty if there is none."""
        found = self.find(key)
        return found if isinstance(found, Dictionary) else Dictionary(f"{self.name}/{key}")

    def words(self, key: str) -> list[str]:
        if not isinstance(found := self.find(key), Entry) or not found.words:
            raise InvalidInput(f"{self.name} has no value for {key}.")
        return found.words

    def word(self, key: str, default: str | None = None) -> str:
        return default if default is not None and key not in self else self.words(key)[0].strip('"')

    def number(self, key: str, default: float | None = None) -> float:
        if default is not None and key not in self:
            return default
        with suppress(InvalidInput):
            if len(values := numbers(self.words(key))) == 1 and np.isfinite(values[0]):
                return float(values[0])
        raise InvalidInput(f"{self.name} needs a plain number for {key}.")

    def rows(self, key: str, count: int) -> Matrix:
        """A field's value in each of its cells or faces. A uniform one is given `count` times."""
        kind, *rest = self.words(key)
        if kind == "nonuniform" and rest and isinstance(listed := rest[0], Listed):
            return listed.numbers().reshape(-1, WIDTHS[listed.kind])
        if kind != "uniform" or not (value := bare(rest)):
            raise InvalidInput(f"{self.name} has neither a uniform value nor a list for {key}.")
        return np.tile(numbers(value), (count, 1))

    def text(self) -> str:
        parts = (
            f"{key} {' '.join(each.words)};" if isinstance(each, Entry) else f"{key} {each.text()}"
            for key, each in self.items()
        )
        return " ".join(["{", *parts, "}"])


class FoamFile:
    def __init__(self, path: Path, case: Path | None = None) -> None:
        """`case` is the folder that includes may name."""
        self._case, self._work = case or path.parent.parent, 0
        self.tokens, self.top = Tokens(path), Dictionary(short(path))

    def read(self) -> Dictionary:
        try:
            self._entries(self.tokens, self.top, closed=False)
        except RecursionError:
            raise InvalidInput(f"{self.top.name} includes itself, or nests too deeply.") from None
        return self.top

    def header(self) -> Dictionary:
        """Of a file whose content is a list, which comes next."""
        if self.tokens.next() != "FoamFile":
            raise self.tokens.fault("lacks the header FoamFile")
        return self.named("FoamFile")

    def named(self, key: str) -> Dictionary:
        """The table that follows its key."""
        self._entry(self.tokens, self.top, key)
        return self.top.table(key)

    def _entries(self, tokens: Tokens, into: Dictionary, closed: bool) -> None:
        while (key := tokens.next()) != "}" * closed:
            self._count(1)
            if key in ("", "}"):
                raise tokens.fault("has braces that do not pair up")
            if key.startswith("#"):
                self._directive(tokens, into, key)
            elif key.startswith("$"):
                if isinstance(found := _macro(into, key), Dictionary):
                    self._merge(into, found)
            elif key != ";":
                self._entry(tokens, into, key)

    def _entry(self, tokens: Tokens, into: Dictionary, key: str) -> None:
        if (first := tokens.next()) == "{":
            self._entries(tokens, table := _opened(into, key), closed=True)
            if key == "FoamFile":
                binary = table.word("format", "ascii") == "binary"
                tokens.encoding = Encoding(binary, table.word("arch", ""))
            return
        start, words = tokens.start, list[str]()
        for word in self._spliced(tokens, _value(tokens, first)):
            found = _macro(into, word) if word.startswith("$") else None
            if isinstance(found, Dictionary) and not words:
                self._merge(_opened(into, key), found)
                return
            words += found.words if isinstance(found, Entry) else [word]
            self._count(len(found.words) if isinstance(found, Entry) else 0)
        into[key] = Entry(words, (start, tokens.start) if tokens is self.tokens else None)

    def _spliced(self, tokens: Tokens, words: Iterator[str]) -> Iterator[str]:
        """An include may stand within a value, as for the rows of a table."""
        for word in words:
            if word != "#include":
                yield word
            elif included := self._included(tokens, next(words, "").strip('"'), needed=True):
                for each in self._spliced(included, iter(included.next, "")):
                    self._count(1)
                    yield each

    def _included(self, tokens: Tokens, name: str, needed: bool) -> Tokens | None:
        path = tokens.path.parent / expanded(name, self._case)
        if stored(path).is_file():
            self._count(1000)  # so that files which include one another twice over soon end
            return Tokens(path)
        if needed:
            raise tokens.fault(
                f"includes {name[:200]}, which is missing. A file beside the case's "
                "folders needs to be named in `run.files`"
            )
        return None

    def _merge(self, into: Dictionary, source: Dictionary) -> None:
        self._count(len(source))
        for key, each in list(source.items()):
            if isinstance(each, Entry):
                into[key] = Entry(each.words)
            else:
                self._merge(_opened(into, key), each)

    def _directive(self, tokens: Tokens, into: Dictionary, name: str) -> None:
        argument = tokens.next().strip('"')
        if name in ("#include", "#includeIfPresent", "#sinclude"):
            if included := self._included(tokens, argument, needed=name == "#include"):
                self._entries(included, into, closed=False)
        elif name == "#includeFunc":
            tokens.end += len(tokens.text[tokens.end :].partition("\n")[0].partition("}")[0])
        elif name != "#includeEtc" and (name, argument) != ("#inputMode", "merge"):
            raise tokens.fault(f"has the directive {name[:40]}, which romcert does not support")

    def _count(self, work: int) -> None:
        self._work += work
        limits.within(MOST_WORK, self._work, f"The number of words in {self.top.name}")


def read_dictionary(path: Path) -> Dictionary:
    return FoamFile(path).read()


def expanded(name: str, case: Path) -> str:
    """A file's name, with the case's folders in place of what stands for them."""
    name = re.sub(r"^(\$\{?FOAM_CASE\}?|<case>)", lambda _: str(case.absolute()), name)
    name = re.sub(r"^<(system|constant)>", lambda m: str(case.absolute() / m[1]), name)
    return name.replace("\0", "")


def bare(words: list[str]) -> list[str]:
    return [each for each in words if each not in ("(", ")")]


def _value(tokens: Tokens, word: str) -> Iterator[str]:
    depth = 0
    while word != ";" or depth:
        depth += (word in ("(", "{")) - (word in (")", "}"))
        if not word or depth < 0:
            raise tokens.fault("lacks a semicolon or a bracket")
        yield word
        word = tokens.next()


def _opened(parent: Dictionary, key: str) -> Dictionary:
    """A table that is given again is merged with the first."""
    if not isinstance(table := parent.get(key), Dictionary):
        table = parent[key] = Dictionary(f"{parent.name}/{key}", parent)
    return table


def _macro(scope: Dictionary, word: str) -> Entry | Dictionary | None:
    """None for what only OpenFOAM can expand. That is refused only where its value is needed."""
    scopes = [scope]
    while (outer := scopes[-1].parent) is not None:
        scopes.append(outer)
    name = word[1:].strip("{}")
    path = name.lstrip(".:/!")
    if prefix := name.removesuffix(path):
        ups = prefix.count("../") if "/" in prefix else prefix.count(".") - 1
        scopes = scopes[-1:] if prefix[0] != "." else scopes[ups : ups + 1]
    for each in scopes:
        *tables, key = [path] if path in each else re.split("[./]", path)
        for table in tables:
            each = each.table(table)
        if (found := each.find(key)) is not None:
            return found
    return None
