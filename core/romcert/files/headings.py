"""What one heading says: a name, a unit, and whether it is time."""

import re

LONGEST = 200
"""Characters of a heading that can be a name."""
TIME_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], "s"),
    **dict.fromkeys(["ms", "msec", "milliseconds"], "ms"),
    **dict.fromkeys(["us", "µs", "microseconds"], "us"),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], "min"),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], "h"),
    **dict.fromkeys(["d", "day", "days"], "day"),
    "ns": "ns",
}
_WITH_UNIT = re.compile(r"(.*?)(?:\[(.*)\]|\((?!\d+\))(.*)\)|/([^][]*)| in ([^][]*))", re.DOTALL)
_TIME = {"time", "timestamp", "datetime", "elapsed", "runtime", "zeit", "temps", "tiempo", "tempo"}
_WITH_TIME = {"sim", "simulation", "total", "flow", "run", "test", "relative", "date", "stamp", "t"}


def name_and_unit(heading: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(heading) if len(heading) <= LONGEST else None
    if found is None:
        return heading, ""
    return found[1].strip(), "".join(filter(None, found.groups()[1:])).strip()


def words_of(heading: str) -> list[str]:
    """Those of its name, in lower case."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name_and_unit(heading)[0])
    return re.findall(r"[^\W_]+", name.lower())


def names_time(heading: str) -> bool:
    """As "t", "Zeit (s)" and "sim_time_ms" do. A bare capital T is a temperature."""
    words = words_of(heading)
    if words[1:] and words[-1] in TIME_UNITS:
        words.pop()
    if words in (["t"], ["seconds"], ["minutes"], ["hours"]):
        return not heading.lstrip().startswith("T")
    return set(words) <= _TIME | _WITH_TIME and bool(set(words) & _TIME)
