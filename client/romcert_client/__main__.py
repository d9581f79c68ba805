"""The `romcert` command. Each subcommand imports what it needs, so that `--help` is quick."""

import os
import sys

from romcert.commands import plain_app
from romcert.processes import run_command
from romcert_client import model_commands, service_commands

ELSEWHERE = {
    "serve": ("romcert_server", "Run the coordinator and, by default, its jobs."),
    "runner": ("romcert_server", "Run jobs from a Redis queue."),
    "backup": ("romcert_server", "Copy a coordinator's data, also while it runs."),
    "worker": ("romcert_solvers", "Serve a solver over HTTP."),
    "init": ("romcert_solvers", "Write a commented starting file for a worker or a job."),
    "check": ("romcert_server", "Test whether a solver can be learned."),
    "verify": ("romcert_server", "Compare a model's bound with the real solver."),
}


def main() -> None:
    if sys.argv[1:2] and sys.argv[1] in ELSEWHERE:
        # This process becomes the other, so that signals and the process id stay as expected.
        package, _ = ELSEWHERE[sys.argv[1]]
        os.execv(sys.executable, [sys.executable, "-P", "-m", package, *sys.argv[1:]])
    purpose = "Turn a slow black-box solver into a fast model with a certified error bound."
    app = plain_app(help=purpose, no_args_is_help=True)
    app.command()(service_commands.demo)
    for name, (_, summary) in ELSEWHERE.items():
        app.command(name, help=summary)(lambda: None)
    for command in (*service_commands.COMMANDS, *model_commands.COMMANDS):
        app.command()(command)
    run_command(lambda: app(prog_name="romcert"))


if __name__ == "__main__":
    main()
