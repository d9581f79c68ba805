"""`romcert worker` and `romcert init`."""

import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
import uvicorn

from romcert.commands import Child, WorkerToken, output_option, plain_app
from romcert.errors import InvalidInput
from romcert.processes import printable, run_command, stop_with_parent
from romcert.wire.guard import is_loopback
from romcert_solvers import starters
from romcert_solvers.app import create_app
from romcert_solvers.dry_run import dry_run
from romcert_solvers.hosting import open_served
from romcert_solvers.loading import open_solver

app = plain_app()
Target = Annotated[
    str, typer.Argument(help="A TOML file, a .mat or .npz file, MODULE:NAME or FILE.py:NAME.")
]


@app.command()
def worker(
    target: Target,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 9001,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    token: WorkerToken = None,
    dt: Annotated[float | None, typer.Option(help="For matrices or a plain function.")] = None,
    scheme: Annotated[str | None, typer.Option(help="For matrices.")] = None,
    state_size: Annotated[int | None, typer.Option(help="For a plain function.")] = None,
    input_size: Annotated[int | None, typer.Option(help="For a plain function.")] = None,
    dry: Annotated[bool, typer.Option("--dry-run", help="Show one call, and stop.")] = False,
    child: Child = False,
) -> None:
    """Serve a solver over HTTP."""
    if not token and not is_loopback(host):
        raise InvalidInput(f"A worker on {host!r} needs a token: set ROMCERT_WORKER_TOKEN.")
    if child:
        stop_with_parent()
    options = {"dt": dt, "scheme": scheme, "state_size": state_size, "input_size": input_size}
    with ExitStack() as resources:
        given = {name: value for name, value in options.items() if value is not None}
        solver = (open_solver if dry else open_served)(target, given, resources)
        if dry:
            dry_run(solver, lambda text: print(printable(text)))
            return
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(printable(f"Serving {solver.info.name!r} at {address}"), flush=True)
        config = uvicorn.Config(
            create_app(solver, token),
            log_level="warning",
            timeout_keep_alive=120,
            timeout_graceful_shutdown=1,
        )
        uvicorn.Server(config).run([listener])


@app.command()
def init(
    kind: Annotated[str, typer.Argument(help=", ".join(starters.kinds()))],
    output: Annotated[Path | None, output_option("Default: KIND.toml.")] = None,
) -> None:
    """Write a commented starting file for a worker or a job."""
    print(f"Wrote {starters.write(kind, output or Path(f'{kind}.toml'))}")


if __name__ == "__main__":
    run_command(lambda: app(prog_name="romcert"))
