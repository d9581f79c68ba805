"""Subcommands that talk to a coordinator."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import romcert_client
from romcert.commands import Values, WorkerToken, output_option
from romcert.errors import InvalidInput
from romcert.processes import printable

if TYPE_CHECKING:
    from romcert.wire.api import SolverRecord

Url = Annotated[str | None, typer.Option(help="Default: ROMCERT_URL, or a local coordinator.")]
Token = Annotated[str | None, typer.Option(help="Default: ROMCERT_TOKEN, or the local one.")]
Output = Annotated[Path | None, output_option("A .npz or .json file.")]
Detach = Annotated[bool, typer.Option("--detach", help="Only submit.")]
Search = Annotated[str | None, typer.Option(help="List only those that hold these words.")]
Delete = Annotated[bool, typer.Option("--delete")]


def demo(
    plot: Annotated[Path, typer.Option(help="Where the plot goes.")] = Path("romcert-demo.png"),
) -> None:
    """Learn an example model, and test its bound."""
    from romcert_client.demo import run

    run(plot)


def learn(
    job: Annotated[Path, typer.Argument(help="A job file. `romcert init job` writes one.")],
    output: Output = None,
    plan: Annotated[bool, typer.Option("--plan", help="Only check, and show the cost.")] = False,
    detach: Detach = False,
    worker_token: WorkerToken = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Learn a model, and save it."""
    from romcert.jobfile import JobFile

    file = JobFile.read(job)
    if file.solver is None and "snapshots" not in file.model_fields_set:
        raise InvalidInput(f'{job} needs `snapshots`, or a line like solver = "http://HOST:PORT".')
    target = _model_path(output or file.target(job))
    with romcert_client.Client(url, token=token) as client:
        solver = None if file.solver is None else _solver(client, file.solver, worker_token)
        spec = file.spec(job.parent, solver.info if solver else None)
        _submitted(client.submit("plan" if plan else "learn", solver, spec), target, detach)


def certify(
    model: Annotated[Path, typer.Argument(help="A model over a range of parameters.")],
    solver: Annotated[list[str], typer.Argument(help="The solver's id, or its workers' URLs.")],
    parameter: Values = None,
    output: Output = None,
    detach: Detach = False,
    worker_token: WorkerToken = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Learn a model with the full bound at one design."""
    import romcert
    from romcert.amounts import parameters_of

    target = _model_path(output or model.with_stem(f"{model.stem}-certified"))
    loaded = romcert.load(model)
    values = parameters_of(loaded.system.parameters, parameter)
    with romcert_client.Client(url, token=token) as client:
        remote = _solver(client, solver[0] if len(solver) == 1 else solver, worker_token)
        _submitted(client.certify(loaded, remote, values), target, detach)


def jobs(
    id: Annotated[str | None, typer.Argument(help="Without it, list all jobs.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it to its end.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel")] = False,
    retry: Annotated[bool, typer.Option("--retry")] = False,
    delete: Delete = False,
    output: Output = None,
    search: Search = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List jobs, or follow, cancel, retry or delete one."""
    _require_id(id, wait, cancel, retry, delete, output)
    with romcert_client.Client(url, token=token) as client:
        if id is None:
            _list_jobs(client.jobs(search=search))
            return
        job = client.job(id)
        for wanted, action in (cancel, job.cancel), (retry, job.retry):
            if wanted:
                action()
        if wait or output:
            _follow(job, output and _model_path(output))
        if delete:
            job.delete()
        _list_jobs([] if delete else [job])
        if news := job.notice or (job.error and job.error.detail):
            print(printable(news))


def models(
    id: Annotated[str | None, typer.Argument(help="Without it, list all models.")] = None,
    output: Output = None,
    delete: Delete = False,
    search: Search = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List stored models, or show, download or delete one."""
    _require_id(id, output, delete)
    with romcert_client.Client(url, token=token) as client:
        if id is None:
            rows = [
                (m.id, m.name, m.summary["rank"], m.summary["certificate"], f"{m.created:%F %R}")
                for m in client.models(search=search)
            ]
            _table(("id", "name", "rank", "certificate", "created (UTC)"), rows)
            return
        if output:
            client.model(id).save(output)
        elif not delete:
            print(printable(client.model(id)))
        if delete:
            client.delete_model(id)


def solvers(
    id: Annotated[str | None, typer.Argument(help="Without it, list all solvers.")] = None,
    name: Annotated[str | None, typer.Option(help="A new name for it.")] = None,
    delete: Delete = False,
    search: Search = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """List solvers, or rename or delete one.

    Deleting a solver deletes its stored answers too.
    """
    _require_id(id, name, delete)
    with romcert_client.Client(url, token=token) as client:
        if id is not None and delete:
            client.delete_solver(id)
            return
        if id is not None and name is not None:
            client.rename_solver(id, name)
        found = client.solvers(search=search) if id is None else [client.solver(id)]
        rows = [(s.id, s.name, s.info.state_size, " ".join(s.urls)) for s in found]
        _table(("id", "name", "states", "urls"), rows)


COMMANDS = (learn, certify, jobs, models, solvers)


def _solver(
    client: "romcert_client.Client", named: str | Sequence[str], token: str | None
) -> "SolverRecord":
    """By its id, or by the URLs of its workers."""
    if isinstance(named, str) and named.isalnum():
        return client.solver(named)
    return client.add_solver(named, token=token)


def _submitted(job: "romcert_client.Job", target: Path, detach: bool) -> None:
    print(f"Job {job.id}", flush=True)
    if not detach:
        _follow(job, target)


def _follow(job: "romcert_client.Job", target: Path | None) -> None:
    try:
        record = job.finish(progress=True)
    except KeyboardInterrupt:
        ending = f" -o {shlex.quote(str(target))}" if target else ""
        follow = f"romcert jobs {job.id} --wait{ending}"
        sys.exit(printable(f"The job goes on. Follow it with `{follow}`, or --cancel it."))
    if record.model is None:
        print(printable(record.text))
        return
    model = job.wait()
    print(printable(model))
    if target is not None:
        model.save(target)
        print(f"Saved {target}")


def _model_path(path: Path) -> Path:
    """Refused now, and not after the solver's time is spent."""
    if path.suffix.lower() not in (".npz", ".json") or not path.absolute().parent.is_dir():
        raise InvalidInput(
            f"Cannot save a model as {path}: name a .npz or .json file in a folder that exists."
        )
    return path


def _require_id(id: str | None, *actions: object) -> None:
    if id is None and any(actions):
        raise InvalidInput("This option needs an id.")


def _list_jobs(found: "list[romcert_client.Job]") -> None:
    rows = [
        (j.id, j.name, j.kind, j.state, j.stage if j.state != "succeeded" else "", j.steps, j.model)
        for j in found
    ]
    _table(("id", "name", "kind", "state", "stage", "steps", "model"), rows)


def _table(header: tuple[str, ...], rows: Sequence[tuple[object, ...]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else " ".join(printable(cell).split()) for cell in row))
    # Wider than any row, so that an id is never cut, and names are not read as markup.
    Console(width=2**20, markup=False, emoji=False, highlight=False).print(table)
