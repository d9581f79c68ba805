"""`python docs/option_tables.py`: write the options' own descriptions into jobs.md."""

import re
from pathlib import Path

from romcert.spec.groups import GROUPS

PAGE = Path(__file__).with_name("jobs.md")
START, END = "<!-- Written by option_tables.py, from here -->", "<!-- to here. -->"


def table(group):
    lines = [f"| {group.__doc__.splitlines()[0]} | Meaning |", "|---|---|"]
    for name, field in group.model_fields.items():
        meaning = " ".join(field.description.split()).replace("|", r"\|").removesuffix(".")
        lines.append(f"| `{name}` | {meaning} |")
    return "\n".join(lines)


def updated(text):
    before, _, after = re.split(f"{re.escape(START)}|{re.escape(END)}", text)
    return before + "\n\n".join([START, *map(table, GROUPS), END]) + after


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
