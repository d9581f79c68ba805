"""Tables as CSV, whose numbers read back exactly and whose names stay text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic_core import to_json

from romcert.arrays import Matrix
from romcert.files.atomic import replacing

AT_ONCE = 2**14
"""Numbers to spell. On the way each takes some 100 bytes, which should stay in the cache."""
# A spreadsheet runs a cell that starts so, and may take a semicolon or tab for the start of one.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@])')


def write_table(path: Path, names: Sequence[str], blocks: Iterable[Matrix]) -> None:
    """The rows come in `blocks`, so that a large table is never held whole."""
    header, length = io.StringIO(), max(1, AT_ONCE // len(names))
    csv.writer(header, lineterminator="\r\n").writerow(_FORMULA.sub("'", name) for name in names)
    with replacing(path) as stream:
        stream.write(header.getvalue().removesuffix("\r\n").encode(errors="replace") + b"\n")
        for block in blocks:
            for start in range(0, len(block), length):
                stream.write(_lines(block[start : start + length]))


def _lines(rows: Matrix) -> bytes:
    """JSON has the same shortest digits as `repr`, which takes eight times as long to find them."""
    text = to_json(rows.tolist(), inf_nan_mode="constants")[2:-2]
    return text.replace(b"],[", b"\n").replace(b"Infinity", b"inf").replace(b"NaN", b"nan") + b"\n"
