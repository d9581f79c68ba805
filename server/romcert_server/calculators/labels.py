"""The entries of a state, found by words of their labels."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from romcert.model import Model
from romcert.system import Field, System
from romcert.wire.predictions import Entry
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Result


def entries(path: Path, search: str, limit: int, offset: int) -> Result:
    return Result.of_tree([*islice(matching(loaded(path), search), offset, offset + limit)])


def matching(model: Model, search: str) -> Iterator[Entry]:
    """Whole words only, or node 12 would be lost among 120 to 129."""
    system, words = model.system, _words(search)
    edges = [*accumulate((each.size for each in system.fields), initial=0), model.state_size]
    for field, begin, end in zip((*system.fields, None), edges, edges[1:], strict=False):
        for index in _candidates(system, field, range(begin, end), words) if begin < end else ():
            if words <= _words(label := system.entry(index).label):
                yield Entry(index=index, label=label)


def _candidates(system: System, field: Field | None, own: range, words: set[str]) -> Iterable[int]:
    """A field's labels differ from site to site only by a number, so most need not be spelled."""
    width = field.components if field else 1
    ends = (" ".join(system.entry(at).label for at in site) for site in (own[:width], own[-width:]))
    if not (rest := " ".join(words - set.intersection(*map(_words, ends)))):
        return own
    if not re.fullmatch("[0-9]{1,16}", rest):
        return ()
    number, ids = int(rest), field.ids if field else None
    sites = [number] if ids is None else np.flatnonzero(ids == number).tolist()
    by_site = (at for site in sites for at in own[site * width : (site + 1) * width])
    return sorted({*by_site, *own[max(number - 1, 0) : number]})


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
