"""The `romcert` command. Each subcommand imports what it needs, so that `--help` is quick."""

import gc
import os
import runpy
import sys
from typing import Annotated

import typer

import romcert
from romcert.commands import plain_app
from romcert.processes import run_command
from romcert_client import model_commands, service_commands

ELSEWHERE = {
    "serve": ("romcert_server", "Run the coordinator and, by default, its jobs."),
    "runner": ("romcert_server", "Run jobs from a Redis queue."),
    "backup": ("romcert_server", "Copy a coordinator's data, also while it runs."),
    "worker": ("romcert_solvers", "Serve a solver over HTTP."),
    "init": ("romcert_solvers", "Write a starting file for a worker or a job."),
    "check": ("romcert_server", "Test whether a solver can be learned."),
    "verify": ("romcert_server", "Compare a model's bound with the real solver."),
}
ASK_WORKERS = ("worker", "check", "verify")
"""The commands whose --token is a worker's."""

BRIEF = {each.__name__ for each in model_commands.COMMANDS}
"""Most of their time is imports, in which the collector finds nothing."""


def main() -> None:
    _hide_tokens()
    if sys.argv[1:2] and sys.argv[1] in ELSEWHERE:
        package, _ = ELSEWHERE[sys.argv[1]]
        runpy.run_module(package, run_name="__main__")
        return
    purpose = "Turn a slow black-box solver into a fast model with a certified error bound."
    app = plain_app(help=purpose, no_args_is_help=True)
    app.callback()(_options)
    app.command()(service_commands.demo)
    for name, (_, summary) in ELSEWHERE.items():
        app.command(name, help=summary)(lambda: None)
    for command in (*service_commands.COMMANDS, *model_commands.COMMANDS):
        app.command()(command)
    if sys.argv[1:2] and sys.argv[1].replace("-", "_") in BRIEF:
        gc.disable()
    run_command(lambda: app(prog_name="romcert"))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"romcert {romcert.__version__}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _hide_tokens() -> None:
    """Start again with tokens as variables, since every user can list a process's arguments.

    On Windows they cannot, and no process can take another's place.
    """
    own = "ROMCERT_WORKER_TOKEN" if set(sys.argv[1:2]) & set(ASK_WORKERS) else "ROMCERT_TOKEN"
    variables = {"--token": own, "--worker-token": "ROMCERT_WORKER_TOKEN"}
    words, kept, tokens = sys.argv[1:], [], {}
    while words:
        flag, joined, value = (word := words.pop(0)).partition("=")
        if flag in variables and (joined or words):
            tokens[variables[flag]] = value if joined else words.pop(0)
        else:
            kept.append(word)
    if tokens and sys.platform != "win32":
        command = [sys.executable, "-P", "-m", "romcert_client", *kept]
        os.execve(sys.executable, command, os.environ | tokens)


if __name__ == "__main__":
    main()
