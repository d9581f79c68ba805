"""Files that are known by their first line, whatever their name."""

import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

_MATRIX_MARKET = re.compile(rb"(\xef\xbb\xbf)?\s*%%?matrixmarket\s", re.IGNORECASE)


def opened(path: Path, mode: str, **options: Any) -> Any:
    """The file, unpacked if its name ends in .gz."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **options)


def is_matrix_market(path: Path) -> bool:
    """A file that cannot be read is none: its reader will say why."""
    with suppress(OSError, EOFError, zlib.error):
        if path.is_file():  # a look into a pipe would use it up
            with opened(path, "rb") as stream:
                return bool(_MATRIX_MARKET.match(stream.readline(256)))
    return False
