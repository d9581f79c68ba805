"""From a file, or its bytes, to a `Model`."""

import io
import os
from pathlib import Path
from typing import IO

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files import documents
from romcert.model.model import Model


def load(source: str | os.PathLike[str] | bytes) -> Model:
    """The model in a `.npz` or `.json` file, or in the bytes of one."""
    if isinstance(source, bytes):
        return _read(io.BytesIO(source))
    try:
        with Path(source).open("rb") as stream:
            return _read(stream)
    except OSError as error:
        raise InvalidInput(f"Cannot read {source}: {error.strerror}.") from None
    except InvalidInput as error:
        other = Path(source).suffix.lower() not in (".npz", ".json")
        cause = "A model is the .npz or .json file that learning saves." if other else error
        raise type(error)(f"Cannot load {source}: {cause}") from None


def _read(stream: IO[bytes]) -> Model:
    limits.within(limits.ARRAY_BYTES, stream.seek(0, os.SEEK_END), "The file's size in bytes")
    stream.seek(0)
    zipped = stream.read(2) == b"PK"
    stream.seek(0)
    tree = documents.read_npz(stream) if zipped else documents.from_json(stream.read())
    return Model.from_tree(tree)
