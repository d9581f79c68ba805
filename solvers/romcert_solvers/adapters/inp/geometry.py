"""The nodes, elements and sets of a deck."""

import re
from functools import cached_property

import numpy as np

from romcert.arrays import Indices, Matrix
from romcert.errors import InvalidInput
from romcert.mesh import SHAPES, Block, Mesh
from romcert_solvers.adapters.decks import listed
from romcert_solvers.adapters.inp.cards import Card, having, plain

_FLAT = "(D?CAX|CP[SE]|DC2D|D?S|M3D)"
ELEMENTS = {
    "D?C3D4": "tetra",
    "D?C3D6": "wedge",
    "D?C3D8[RI]?": "hexahedron",
    "D?C3D10T?": "tetra10",
    "D?C3D15": "wedge15",
    "D?C3D20R?": "hexahedron20",
    f"{_FLAT}3": "triangle",
    f"{_FLAT}4R?": "quad",
    f"{_FLAT}6": "triangle6",
    f"{_FLAT}8R?": "quad8",
    "B[23]1R?|T[23]D2|SPRING[A2]|DASHPOTA|GAPUNI": "line",
    "B32R?|T3D3": "line3",
    "SPRING1|MASS|DCOUP3D": "vertex",
}
"""Patterns of types, and their shapes."""


class Geometry:
    """Only the nodes of elements count: CalculiX solves for no other."""

    def __init__(self, cards: list[Card]) -> None:
        self._cards = cards
        self._elements = {card: _elements(card) for card in having(cards, "ELEMENT") if card.lines}
        if not self._elements:
            raise InvalidInput("The deck has no *ELEMENT.")
        used = [rows[:, 1:].ravel() for _, rows in self._elements.values()]
        self.ids: Indices = np.unique(np.concatenate(used))
        """Of the nodes, in rising order."""
        self._nodes = {card: _nodes(card) for card in having(cards, "NODE")}
        self.mesh = Mesh(self._points(), tuple(self._blocks()))

    @property
    def solid(self) -> bool:
        """CalculiX turns other elements into solids, on nodes that it does not show."""
        return all("C3D" in card.options["TYPE"] for card in self._elements)

    def nodes_of(self, name: str) -> Indices:
        """Places in `ids`, in the set's order: of a node set, or else of an element set."""
        if (key := plain(name)) in self._node_sets:
            members = self._node_sets[key]
        elif key in self._element_sets:
            chosen = self._element_sets[key]
            rows = (rows[np.isin(rows[:, 0], chosen), 1:] for _, rows in self._elements.values())
            members = np.unique(np.concatenate([each.ravel() for each in rows]))
        else:
            known = listed([*self._node_sets, *self._element_sets])
            raise InvalidInput(f"The deck has no set {name[:80]!r}. It has: {known}.")
        return self.ids.searchsorted(members[np.isin(members, self.ids)])

    @cached_property
    def _node_sets(self) -> dict[str, Indices]:
        defined = {card: np.fromiter(nodes, np.int64) for card, nodes in self._nodes.items()}
        return _sets(self._cards, "NSET", defined)

    @cached_property
    def _element_sets(self) -> dict[str, Indices]:
        defined = {card: rows[:, 0] for card, (_, rows) in self._elements.items()}
        return _sets(self._cards, "ELSET", defined)

    def _points(self) -> Matrix:
        known = {id: point for nodes in self._nodes.values() for id, point in nodes.items()}
        try:
            return np.array([known[id] for id in self.ids.tolist()])
        except KeyError as error:
            raise InvalidInput(
                f"An element has the node {error}, which no *NODE defines."
            ) from None

    def _blocks(self) -> list[Block]:
        shapes: dict[str, list[Indices]] = {}
        for shape, rows in self._elements.values():
            # A beam lists its middle node second.
            nodes = rows[:, [1, 3, 2]] if shape == "line3" else rows[:, 1:]
            shapes.setdefault(shape, []).append(self.ids.searchsorted(nodes))
        blocks, before = [], 0
        for shape, parts in shapes.items():
            nodes = np.concatenate(parts)
            blocks.append(Block(shape, nodes, np.arange(before, before := before + len(nodes))))
        return blocks


def _nodes(card: Card) -> dict[int, list[float]]:
    card.allow("NSET")
    rows = card.rows()
    if any(len(row) > 4 for row in rows):
        raise card.fault("has a line with more than three coordinates")
    return {card.whole(row[0]): list(map(card.number, [*row, "", "", ""][1:4])) for row in rows}


def _elements(card: Card) -> tuple[str, Indices]:
    """Their shape, and a row for each: its id, then its nodes. One may take several lines."""
    card.allow("TYPE", "ELSET")
    kind = card.options.get("TYPE", "")
    shape = next((shape for each, shape in ELEMENTS.items() if re.fullmatch(each, kind)), None)
    if shape is None:
        raise card.fault(f"has the TYPE {kind[:20]!r}, which romcert does not support")
    elements, width = list[list[str]](), 1 + SHAPES[shape]
    for row in card.rows():
        if elements and len(elements[-1]) < width:
            elements[-1] += row
        else:
            elements.append(row)
    for row in (row for row in elements if len(row) != width):
        raise card.fault(f"does not give the element {row[0][:20]} its {width - 1} nodes")
    return shape, np.array([list(map(card.whole, row)) for row in elements], np.int64)


def _sets(cards: list[Card], keyword: str, defined: dict[Card, Indices]) -> dict[str, Indices]:
    """A set that is named again grows. It may list the sets before it."""
    sets, none = dict[str, Indices](), np.empty(0, np.int64)
    existing = np.unique(np.concatenate([none, *defined.values()]))

    def members(card: Card, row: list[str]) -> list[Indices]:
        if "GENERATE" in card.options:
            first, last, stride = map(card.whole, [*row, "1", "1"][:3])
            if len(row) < 2 or last < first or not stride:
                raise card.fault("needs a first id, a last one and a stride on each line")
            span = existing[existing.searchsorted(first) : existing.searchsorted(last, "right")]
            return [span[(span - first) % stride == 0]]
        return [sets[c] if c in sets else np.array([card.whole(c)]) for c in filter(None, row)]

    for card in [*defined, *having(cards, keyword)]:
        if name := card.options.get(keyword):
            listing = (each for row in card.rows() for each in members(card, row))
            added = [defined[card]] if card in defined else listing
            joined = np.concatenate([sets.get(name, none), *added])
            sets[name] = joined[np.sort(np.unique(joined, return_index=True)[1])]
    return sets
