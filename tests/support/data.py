"""Public benchmark systems, which have no licence that lets us ship them."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("ROMCERT_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def public_data(name):
    """The path of a benchmark file, such as `rail_1357.mat`. Skips the test if it is absent."""
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not distributed with romcert; set ROMCERT_TEST_DATA to its folder")
    return FOLDER / name
