"""TOML files that people write: job files and worker files."""

import re
import tomllib
from pathlib import Path
from typing import Any

from romcert.errors import InvalidInput

_HINTS = {
    r"[“”‘’]": "Use straight quotes.",  # noqa: RUF001
    r"\u00a0": "It holds a no-break space: type its spaces again.",
    r'"[^"]*\\': "In a path, write / for \\, or put the path in single quotes.",
    r"=\s*[-+]?\d+,\d": "Write decimals with a point.",
    r"=\s*[-+]?(\.\d|\d+\.(?!\d))": "A decimal point needs a digit on both sides.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*[A-Za-z./]": "Text needs quotes.",
}


def read_toml(path: Path) -> dict[str, Any]:
    """The content of a TOML file, or an error that shows the line at fault."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    try:
        content = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}.{_advice(text, error)}") from None
    if _holds_null(content):
        raise InvalidInput(f"{path} holds the character \\u0000, which no path or command can.")
    return content


def _holds_null(value: object) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return any(map(_holds_null, value))
    return isinstance(value, str) and "\0" in value


def _advice(text: str, error: Exception) -> str:
    place = re.search(r"at line (\d+)", str(error))
    if place is None:
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip()
    hint = next((f" {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, line)), "")
    shown = "" if "token" in line.lower() else f" The line is: {line[:120]}"
    return hint + shown
