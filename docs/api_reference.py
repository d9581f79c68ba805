"""`python docs/api_reference.py`: write api.md from the docstrings of the public names."""

import ast
import inspect
import re
import textwrap
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import romcert
import romcert.export
import romcert_client
from romcert.export.paraview import write_series
from romcert.files.signal_tables import Signal
from romcert.journal import Progress
from romcert.learning.findings import Finding
from romcert.learning.planning import Stage
from romcert.model.session import Moment
from romcert_client.client import Wanted

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# Python reference

Every public name, with its arguments and its result. [A first model](first-model.md) shows them at
work. `python docs/api_reference.py` writes this page from the docstrings.

Arrays hold float64, with time along the first axis. K is the number of steps, N the number of
entries in a state, p of inputs, q of outputs, and n of the model's coordinates. Values and bounds
are in your solver's units. `**options` are those of [Jobs](jobs.md). The records that a `Client`
returns have the fields of the [HTTP API](http-api.md) as attributes."""
ALSO = {
    romcert: (Finding, Moment, Progress, Signal, Stage),
    romcert.export: (),
    romcert.export.paraview: (write_series,),
    romcert_client: (Wanted,),
}
"""By package, what users meet beside the names that it exports."""
DESCRIBED_ELSEWHERE = {
    "JobSpec": "jobs.md#options",
    "SolverInfo": "worker-protocol.md#optional-keys",
} | dict.fromkeys(("Chirp", "RandomFamily", "Sine", "Step"), "jobs.md#declared-signals")
INTERNAL = {
    "Certificate": "inputs known_inputs norm tracker batch spread richer cover between_steps",
    "Extremes": "model subjects peaks ranges",
    "Model": "frame dynamics outputs past start observe entries",
    "Report": "replacing",
    "Run": "details",
    "System": "placed labels",
}
"""Members by which the package's own modules work together."""
TREES = ("read", "to_tree", "from_tree")
ARGUMENT = re.compile(r"^([a-z_]+(?:, [a-z_]+)*): (.*(?:\n +.*)*)", re.MULTILINE)


def definition(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(inspect.unwrap(thing)))).body[0]


def docstring(thing):
    """As it is written. At run time, some have every option added."""
    return ast.get_docstring(definition(thing)) or ""


def call(name, function):
    """As it is written in the source, without `self`, and with the result's type if it is ours."""
    written = definition(function)
    given = written.args
    for each in ast.walk(given):
        if isinstance(each, ast.arg):
            each.annotation = None
    given.args = [each for each in given.args if each.arg not in ("self", "cls")]
    for place, argument in enumerate(given.kwonlyargs):
        if isinstance(default := (function.__kwdefaults__ or {}).get(argument.arg), int | float):
            given.kw_defaults[place] = ast.Constant(default)  # a number, and not its name
    result = re.sub(r"'|\w+\.", "", ast.unparse(written.returns))
    ours = {each for package in ALSO for each in public(package)}
    shown = result in ours or re.search("Record|Job|Prediction|WorstCase", result)
    return f"{name}({ast.unparse(given)})" + f" -> {result}" * bool(shown)


def fields(kind):
    """Each annotated attribute, with the string that follows it."""
    for statement, after in pairwise([*definition(kind).body, None]):
        if isinstance(statement, ast.AnnAssign):
            text = after.value.value if isinstance(after, ast.Expr) else ""
            yield statement.target.id, text


def members(kind):
    """The form and the meaning of each, by name."""
    found, hidden = {}, [*TREES, *INTERNAL.get(kind.__name__, "").split()]
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("romcert"):
            found |= {name: (name, text) for name, text in fields(base)}
            for name, member in vars(base).items():
                if isinstance(member, property | cached_property):
                    found[name] = name, inspect.getdoc(member) or ""
                elif inspect.isfunction(member) and name[0] != "_":
                    found[name] = call(name, member), docstring(member)
    return {name: each for name, each in found.items() if name[0] != "_" and name not in hidden}


def table(heading, rows):
    lines = [
        f"| `{form}` | {' '.join(text.split()).replace('|', '&#124;')} |" for form, text in rows
    ]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines]) if lines else ""


def split(text):
    """A docstring's prose, and its lines of the form `name: meaning`."""
    rows = [(names.replace(", ", "`, `"), meaning) for names, meaning in ARGUMENT.findall(text)]
    return ARGUMENT.sub("", text).strip(), rows


def described(title, form, text):
    prose, arguments = split(text)
    return [title, f"`{form}`", prose, table("Argument", arguments)]


def entry(name, thing):
    title, text = f"### {name}", docstring(thing)
    if inspect.isfunction(thing):
        return described(title, call(name, thing), text)
    if name in DESCRIBED_ELSEWHERE:
        return [title, f"{text.splitlines()[0]} See [its keys]({DESCRIBED_ELSEWHERE[name]})."]
    if name.endswith("Solver") and name != "Solver":
        return described(title, call(name, thing.__init__), text)
    (prose, rows), methods = split(text), []
    for member, (form, meaning) in members(thing).items():
        if ARGUMENT.search(meaning):
            methods += described(f"#### {name}.{member}", form, meaning)
        else:
            rows.append((form, meaning))
    made = f"`{call(name, thing.__init__)}`" if name == "Client" else ""
    return [title, made, prose, table("Member", rows), *methods]


def public(package):
    exported = {name: getattr(package, name) for name in getattr(package, "__all__", ())}
    return dict(sorted((exported | {each.__name__: each for each in ALSO[package]}).items()))


def page():
    parts = [INTRODUCTION]
    for package in ALSO:
        things = public(package)
        classes = {name: each for name, each in things.items() if inspect.isclass(each)}
        errors = {name: each for name, each in classes.items() if issubclass(each, Exception)}
        listed = [name for name, each in things.items() if inspect.isfunction(each)]
        listed += [name for name in classes if name not in errors]
        links = ", ".join(f"[{name}](#{name.lower()})" for name in listed)
        parts += [f"## {package.__name__}", links * (len(listed) > 10)]
        parts += [part for name in listed for part in entry(name, things[name])]
        if errors:
            rows = [(name, docstring(each)) for name, each in errors.items()]
            parts += [f"### Errors of {package.__name__}", table("Error", rows)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
