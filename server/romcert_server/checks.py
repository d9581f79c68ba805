"""`romcert check` and `romcert verify`, which talk to workers with no coordinator."""

from pathlib import Path
from typing import Annotated, Any

import typer

import romcert
from romcert.commands import (
    ColumnNames,
    Command,
    Hold,
    InitialState,
    ModelFile,
    Sheet,
    Values,
    WorkerToken,
)
from romcert.errors import InvalidInput
from romcert.processes import printable
from romcert_server import logs

Urls = Annotated[list[str], typer.Argument(help="A worker, or replicas of one solver.")]
Targets = Annotated[
    list[str], typer.Argument(help="A worker or its replicas, a job file, or both.")
]
Ranges = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LOW HIGH",
        help="Once for all inputs, or for each in turn, or by name as in 'cpu=0..12 W'. "
        "Default: the solver's, or -1 1.",
    ),
]


class TakesRanges(Command):
    """Typer has no lists of pairs, so the two ends of a range are handed to it as one text."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flag, rest, spelled = "--input-range", iter(args), []
        for word in rest:
            name, joined, text = word.partition("=")
            if name == flag:
                text = text if joined else next(rest, "")
                whole = ".." in text or "=" in text
                spelled += [flag, text if whole else f"{text} .. {next(rest, '')}"]
            else:
                spelled.append(word)
        return super().parse_args(ctx, spelled)


def check(
    targets: Targets,
    input_range: Ranges = None,
    parameter: Values = None,
    token: WorkerToken = None,
) -> None:
    """Test whether a solver can be learned. Exits with 1 if it is unfit."""
    from romcert.amounts import assigned
    from romcert.jobfile import JobFile
    from romcert_server import conformance
    from romcert_server.remote import RemoteWorker

    files = [Path(each) for each in targets if "://" not in each and each.lower().endswith(".toml")]
    if len(files) > 1:
        raise InvalidInput("Give one job file at a time.")
    job = JobFile.read(files[0]) if files else JobFile()
    urls = [each for each in targets if Path(each) not in files] or job.urls
    if not urls:
        raise InvalidInput(f"{files[0]} has no worker's URL as its `solver`. Give one after it.")
    workers = [RemoteWorker(url, token) for url in urls]
    spec = job.spec(files[0].parent, workers[0].connect()) if files else romcert.JobSpec()
    stated = {"parameters": spec.parameters | assigned(parameter)}
    ranged: dict[str, object] = {}
    if input_range and any("=" in each for each in input_range):
        ranged["input_range"] = assigned(input_range)
    elif input_range:
        ranged["input_range"] = input_range if input_range[1:] else input_range[0]
    report = conformance.check(workers, romcert.JobSpec.of(spec.to_tree() | stated | ranged))
    print(printable(report))
    raise typer.Exit(0 if report.fit else 1)


def verify(
    model: ModelFile,
    urls: Urls,
    inputs: Annotated[Path | None, typer.Option(help="Default: a fresh random signal.")] = None,
    column: ColumnNames = None,
    sheet: Sheet = None,
    hold: Hold = False,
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
    from romcert.amounts import parameters_of
    from romcert.files.options import read_signals
    from romcert.initial_states import read_state
    from romcert.learning.audit import run_audit
    from romcert.model.steady import refuse_time
    from romcert_server.pool import Pool
    from romcert_server.remote import RemoteWorker

    for file in (url for url in urls if "://" not in url and Path(url).is_file()):
        raise InvalidInput(
            f"{file} is a file. Give the URL that `romcert worker` prints, and a table by --inputs."
        )
    loaded = romcert.load(model)
    if loaded.system.steady:
        refuse_time(inputs=inputs)
    signal = None
    if inputs is not None:
        read = read_signals(inputs, loaded.system, column or (), sheet, hold=hold)
        signal = read.values
        if read.note:
            print(printable(read.note))
    start = None if initial_state is None else read_state(initial_state, loaded.system.fields)
    with Pool([RemoteWorker(url, token) for url in urls], on_wait=logs.tell_once) as pool:
        audit = run_audit(
            loaded,
            pool,
            signal,
            sample=sample,
            steps=steps,
            initial_state=start,
            parameters=parameters_of(loaded.system.parameters, parameter),
            seed=seed,
        )
    print(printable(audit))
    raise typer.Exit(0 if audit.passed else 1)
