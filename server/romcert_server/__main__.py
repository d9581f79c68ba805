"""`romcert serve`, `runner`, `backup`, `check` and `verify`."""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import romcert
from romcert.commands import Child, InitialState, ModelFile, Values, WorkerToken, plain_app
from romcert.errors import InvalidInput
from romcert.processes import printable, run_command, stop_with_parent
from romcert_server import logs

app = plain_app()
Urls = Annotated[list[str], typer.Argument(help="A worker, or replicas of one solver.")]
Slots = Annotated[int | None, typer.Option(help="Jobs to run at once.")]
Range = Annotated[tuple[float, float], typer.Option(help="Of the probes' inputs.")]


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
            asyncio.get_running_loop().add_signal_handler(each, task.cancel)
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
    from romcert_server.store.backup import back_up

    back_up(Settings.read(data=data).data, folder)
    print(f"Wrote {folder}")


@app.command()
def check(
    urls: Urls, input_range: Range = (-1, 1), parameter: Values = None, token: WorkerToken = None
) -> None:
    """Test whether a solver can be learned. Exits with 1 if it is unfit."""
    from romcert.files.options import named_values
    from romcert_server import conformance
    from romcert_server.remote import RemoteWorker

    spec = romcert.JobSpec.of({"input_range": input_range, "parameters": named_values(parameter)})
    report = conformance.check([RemoteWorker(url, token) for url in urls], spec)
    print(printable(report))
    raise typer.Exit(0 if report.fit else 1)


@app.command()
def verify(
    model: ModelFile,
    urls: Urls,
    inputs: Annotated[Path | None, typer.Option(help="Default: a fresh random signal.")] = None,
    sample: Annotated[
        int | None,
        typer.Option(min=1, help="Audit so many steps, not a whole run. If steady, solves."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Default: the model's horizon.")] = None,
    initial_state: InitialState = None,
    parameter: Values = None,
    seed: Annotated[int | None, typer.Option(min=0)] = None,
    token: WorkerToken = None,
) -> None:
    """Test one prediction's bound against the real solver. Exits with 1 if that fails."""
    from romcert.files.options import named_values, read_inputs, read_state
    from romcert.learning.audit import run_audit
    from romcert.model.steady import refuse_time
    from romcert_server.pool import Pool
    from romcert_server.remote import RemoteWorker

    loaded = romcert.load(model)
    if loaded.system.steady:
        refuse_time(inputs=inputs)
    signal = None if inputs is None else read_inputs(inputs, loaded.system.inputs, loaded.dt)
    start = None if initial_state is None else read_state(initial_state)
    with Pool([RemoteWorker(url, token) for url in urls], on_wait=logs.tell_once) as pool:
        audit = run_audit(
            loaded,
            pool,
            signal,
            sample=sample,
            steps=steps,
            initial_state=start,
            parameters=named_values(parameter),
            seed=seed,
        )
    print(printable(audit))
    raise typer.Exit(0 if audit.passed else 1)


if __name__ == "__main__":
    run_command(lambda: app(prog_name="romcert"))
