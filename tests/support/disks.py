"""A small disk, to fill."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

from tests.support.programs import require_root


@contextmanager
def small_disk(folder, megabytes):
    require_root("mounting a small disk")
    folder.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "small", folder], check=True
    )
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def free(disk):
    return shutil.disk_usage(disk).free


def fill(disk, but=0):
    """Take all its room, `but` for so many bytes. Return the file that does."""
    with suppress(OSError), (filler := disk / "filler").open("ab") as stream:
        stream.write(bytes(max(0, free(disk) - but)))
    return filler
