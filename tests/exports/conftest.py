import sys

import pytest

from tests.support.programs import require


@pytest.fixture
def without_zig(monkeypatch):
    """As without the extra: one binary, by this machine's compiler, which is also quicker."""
    require("cc")
    monkeypatch.setitem(sys.modules, "ziglang", None)
