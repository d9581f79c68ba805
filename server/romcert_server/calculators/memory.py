"""How much memory the coordinator may have, and how much a process has taken."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By controller, for versions 2 and 1 of Linux's control groups."""


def allowed(root: Path = Path("/")) -> int:
    """The machine's bytes or, if they are fewer, those of its container or service."""
    found, groups = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in groups.read_text(encoding="utf-8").splitlines() if groups.exists() else ():
        _, controller, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for each in (group, *group.parents) if controller in LIMIT_FILES else ():
            with suppress(OSError, ValueError):  # it is outside the container, or says "max"
                limit = root / "sys/fs/cgroup" / controller / each / LIMIT_FILES[controller]
                found.append(int(limit.read_bytes()))
    return min(found)


def taken(process: psutil.Process) -> int:
    """Without the libraries that all share, where the system tells them apart."""
    try:
        info = process.memory_info()
    except psutil.NoSuchProcess:
        return 0
    return info.rss - int(getattr(info, "shared", 0))
