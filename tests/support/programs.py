"""What a test needs from its machine. Without it the test skips, except in CI, where it fails."""

import os
import shutil
import subprocess

import pytest


def require(program):
    """The path of an outside program."""
    return shutil.which(program) or _lacking(f"{program} is not installed")


def require_root(purpose):
    trial = [require("unshare"), "--mount", "--net", "true"]
    if subprocess.run(trial, capture_output=True, check=False).returncode:
        _lacking(f"{purpose} needs root")


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
