"""`python docs/api_reference.py`: write api.md from the docstrings of the public names."""

import ast
import inspect
import textwrap
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import romcert
import romcert.export
import romcert_client

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# Python reference

Every public name, from its docstring. Arrays hold float64 with time along the first axis. K is the
number of steps, N the size of the state, n the rank, and p the number of inputs. `**options` are
those of [Jobs](jobs.md). `python docs/api_reference.py` writes this page."""
DESCRIBED_ELSEWHERE = {"JobSpec": "jobs.md", "SolverInfo": "worker-protocol.md"}
INTERNAL = {"read", "to_tree", "from_tree", "start", "observe", "entries", "replacing"}
"""Members by which the package's own modules work together."""


def definition(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def call(name, function):
    """As it is written in the source, without `self` and the types."""
    given = definition(inspect.unwrap(function)).args
    for each in ast.walk(given):
        if isinstance(each, ast.arg):
            each.annotation = None
    given.args = [each for each in given.args if each.arg not in ("self", "cls")]
    return f"{name}({ast.unparse(given)})"


def fields(kind):
    """Each annotated attribute, with the string that follows it."""
    for statement, after in pairwise([*definition(kind).body, None]):
        if isinstance(statement, ast.AnnAssign):
            text = after.value.value if isinstance(after, ast.Expr) else ""
            yield statement.target.id, text


def docstring(thing):
    """As it is written. At run time, some have every option added."""
    return ast.get_docstring(definition(inspect.unwrap(thing))) or ""


def members(kind):
    """The form and the meaning of each. A solver's methods are listed once, under `Solver`."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("romcert") and base.__name__ not in (
            "Record",
            "CheckedSolver",
        ):
            found |= {name: (name, text) for name, text in fields(base)}
            for name, member in vars(base).items():
                if isinstance(member, property | cached_property):
                    found[name] = name, member.__doc__
                elif inspect.isfunction(member) and name[0] != "_" and name not in INTERNAL:
                    found[name] = call(name, member), docstring(member)
    return [each for name, each in found.items() if name[0] != "_" and name != "details"]


def table(heading, rows):
    lines = [
        f"| `{form}` | {' '.join(text.split()).replace('|', '&#124;')} |" for form, text in rows
    ]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines]) if lines else ""


def entry(name, thing):
    title, text = f"### {name}", docstring(thing)
    if inspect.isfunction(thing):
        return [title, f"`{call(name, thing)}`", text]
    if name in DESCRIBED_ELSEWHERE:
        return [title, f"{text.splitlines()[0]} See [its keys]({DESCRIBED_ELSEWHERE[name]})."]
    made = name.endswith(("Solver", "Client")) and name != "Solver"
    plain = ", ".join(f"`{form}`" for form, meaning in members(thing) if not meaning)
    explained = table("Member", [each for each in members(thing) if each[1]])
    rest = plain and f"It {'also ' * bool(explained)}has {plain}."
    return [title, f"`{call(name, thing.__init__)}`" if made else "", text, explained, rest]


def page():
    parts = [INTRODUCTION]
    for package in (romcert, romcert.export, romcert_client):
        things = {name: getattr(package, name) for name in sorted(package.__all__)}
        classes = {name: each for name, each in things.items() if inspect.isclass(each)}
        errors = {name: each for name, each in classes.items() if issubclass(each, Exception)}
        listed = [name for name, each in things.items() if inspect.isfunction(each)]
        listed += [name for name in classes if name not in errors]
        parts += [f"## {package.__name__}", *(p for n in listed for p in entry(n, things[n]))]
        if errors:
            rows = [(name, docstring(each)) for name, each in errors.items()]
            parts += [f"### Errors of {package.__name__}", table("Error", rows)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
