import os
import shutil

import pytest


def require(program):
    """The path of an outside program. Without it a test skips, except in CI, where it fails."""
    path = shutil.which(program)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{program} is not installed")
    return path
