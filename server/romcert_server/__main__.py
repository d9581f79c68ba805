"""`romcert serve`, `runner`, `backup`, `check` and `verify`."""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from romcert.commands import Child, plain_app
from romcert.errors import InvalidInput
from romcert.processes import run_command, stop_with_parent
from romcert_server import checks, logs

app = plain_app()
Slots = Annotated[int | None, typer.Option(help="Jobs to run at once.")]


@app.command()
def serve(
    port: Annotated[int | None, typer.Option(help="Default: 8600. 0 takes a free one.")] = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    data: Annotated[Path | None, typer.Option(help="The folder for jobs and models.")] = None,
    slots: Slots = None,
    child: Child = False,
) -> None:
    """Run the coordinator. Without ROMCERT_REDIS_URL, it also runs the jobs."""
    from romcert_server import serving
    from romcert_server.settings import Settings

    if child:
        stop_with_parent()
    logs.configure()
    serving.serve(Settings.read(port=port, host=host, data=data, slots=slots))


@app.command()
def runner(
    url: Annotated[str | None, typer.Option(help="The coordinator. Default: ROMCERT_URL.")] = None,
    slots: Slots = None,
) -> None:
    """Run jobs from the queue at ROMCERT_REDIS_URL."""
    from romcert.wire.local import find
    from romcert_server.runner import Runner
    from romcert_server.settings import Settings

    settings = Settings.read(url=url, slots=slots)
    coordinator = find(settings.url, settings.token)
    if settings.redis_url is None or coordinator.token is None:
        raise InvalidInput("A runner needs ROMCERT_REDIS_URL and the coordinator's ROMCERT_TOKEN.")
    logs.configure()
    print(f"Running jobs for {coordinator.url}", flush=True)

    async def run(token: str) -> None:
        runner = Runner(settings, coordinator.url, token)
        task = asyncio.create_task(runner.run(settings.slots or 1))
        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, lambda *_: task.get_loop().call_soon_threadsafe(task.cancel))
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run(coordinator.token))


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder. `serve --data` can use it.")],
    data: Annotated[Path | None, typer.Option(help="The coordinator's folder.")] = None,
) -> None:
    """Copy a coordinator's data, also while it runs."""
    from romcert_server.settings import Settings
    from romcert_server.sharing import refuse_other_machines
    from romcert_server.store.backup import back_up

    refuse_other_machines(source := Settings.read(data=data).data)
    back_up(source, folder)
    print(f"Wrote {folder}")


app.command(cls=checks.TakesRanges)(checks.check)
app.command()(checks.verify)

if __name__ == "__main__":
    run_command(lambda: app(prog_name="romcert"))
