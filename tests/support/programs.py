"""What a test needs from its machine."""

import os
import shutil
import subprocess

import pytest


def lacking(reason):
    """Skip the test on a user's machine, and fail it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(program):
    return shutil.which(program) or lacking(f"{program} is not installed")


def require_root(purpose):
    trial = [require("unshare"), "--mount", "--net", "true"]
    if subprocess.run(trial, capture_output=True, check=False).returncode:
        lacking(f"{purpose} needs root")
