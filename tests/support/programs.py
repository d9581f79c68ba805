"""What a test needs from its machine."""

import os
import shutil
import subprocess

import pytest


def require(program):
    """The path of an outside program. Without it a test skips, except in CI, where it fails."""
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return shutil.which(program) or stop(f"{program} is not installed")


def require_root(purpose):
    trial = [require("unshare"), "--mount", "--net", "true"]
    if subprocess.run(trial, capture_output=True, check=False).returncode:
        pytest.skip(f"{purpose} needs root")
