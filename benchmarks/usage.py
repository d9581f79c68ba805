"""The processor time and memory of whole families of processes. It reads Linux's /proc."""

import re
from pathlib import Path

import psutil


class Usage:
    """Since it was made: of these processes, with their descendants."""

    def __init__(self, *pids):
        self._heads = [*map(psutil.Process, pids)]
        for each in self._members():
            Path(f"/proc/{each.pid}/clear_refs").write_text("5")  # forgets the peak so far
        self._resident = {each.pid: peak(each.pid) for each in self._members()}
        self._before = self._seconds()

    @property
    def seconds(self):
        return self._seconds() - self._before

    @property
    def growth(self):
        """The most bytes that any one of them has added."""
        return max(peak(each.pid) - self._resident.get(each.pid, 0) for each in self._members())

    def _members(self):
        return {each for head in self._heads for each in [head, *head.children(recursive=True)]}

    def _seconds(self):
        """With those of the children that have ended."""
        return sum(sum(each.cpu_times()[:4]) for each in self._members())


def peak(pid):
    """Of resident memory, in bytes."""
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
