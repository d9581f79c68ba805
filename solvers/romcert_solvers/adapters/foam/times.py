"""Folders that are named by a time. OpenFOAM gives a name more digits when rounding shows."""

import math
import re
from bisect import bisect
from pathlib import Path

_TIME = re.compile(r"-?[0-9]+\.?[0-9]*(e[-+]?[0-9]+)?")


def time_folders(case: Path) -> dict[float, Path]:
    """In rising order."""
    found = (each for each in case.glob("*") if _TIME.fullmatch(each.name) and each.is_dir())
    return dict(sorted((float(each.name), each) for each in found))


def time_slack(time: float, dt: float) -> float:
    """Times are often printed to two decimals of dt, or to six digits. None is another step's."""
    return min(1e-2 * dt + 1e-5 * abs(time), dt / 2 or math.inf)


class TimeFolders:
    """Finds them by their value. It looks into each parent once."""

    def __init__(self, dt: float) -> None:
        self._dt, self._listed = dt, dict[Path, list[tuple[float, Path]]]()

    def as_written(self, path: Path, time: str) -> Path:
        """`path`, or its like in the folder that has another name for this `time`."""
        named = next((each for each in path.parents if each.name == time), None)
        if named is None or named.exists():
            return path
        if named.parent not in self._listed:
            self._listed[named.parent] = list(time_folders(named.parent).items())
        folders, due = self._listed[named.parent], float(time)
        after = bisect(folders, due, key=lambda each: each[0])
        near = [(abs(value - due), each) for value, each in folders[max(after - 1, 0) : after + 1]]
        gap, nearest = min(near, default=(math.inf, named))
        return nearest / path.relative_to(named) if gap < time_slack(due, self._dt) else path
