"""Subcommands that work on a model file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import romcert
from romcert.commands import (
    ColumnNames,
    Hold,
    InitialState,
    ModelFile,
    Sheet,
    Values,
    output_option,
)
from romcert.errors import InvalidInput
from romcert.processes import printable
from romcert_client import answer_commands
from romcert_client.answer_commands import Limits, States, conclude, limits_of, require_output

if TYPE_CHECKING:
    from romcert.arrays import Floats

PEAKS = 12
"""As many as fit on a screen beside the rest."""
Inputs = Annotated[
    Path | None,
    typer.Argument(help="A table, .npy or .npz: one row a step or, if steady, a parameter set."),
]


def predict(
    model: ModelFile,
    inputs: Inputs = None,
    output: Annotated[
        Path | None, output_option(".csv, .npy, .npz, .pvd (ParaView) or .png.")
    ] = None,
    limit: Limits = None,
    steps: Annotated[int | None, typer.Option(min=1, help="For a model with no input.")] = None,
    column: ColumnNames = None,
    sheet: Sheet = None,
    hold: Hold = False,
    initial_state: InitialState = None,
    history: Annotated[
        Path | None,
        typer.Option(help="The states up to the start, the oldest first, and their inputs."),
    ] = None,
    parameter: Values = None,
    states: States = False,
    bound: Annotated[bool, typer.Option(help="Compute the error bound.")] = True,
) -> None:
    """Run a model on a load history or on parameter sets."""
    from romcert.amounts import parameters_of
    from romcert.export import paraview, results
    from romcert.initial_states import read_state
    from romcert.model.steady import refuse_time
    from romcert_client.histories import read_history

    require_output(output, results.OF_RUNS, model, inputs, initial_state, history)
    if limit and not bound:
        raise InvalidInput("A limit is decided by the bound. Leave out --no-bound.")
    loaded = romcert.load(model)
    system, asked = loaded.system, limits_of(loaded, limit)
    values = parameters_of(system.parameters, parameter)
    if output is not None and output.suffix.lower() == ".pvd":
        paraview.mesh_of(system)
    sets = None
    if system.steady:
        refuse_time(steps=steps, initial_state=initial_state, history=history)
        sets = _parameter_sets(loaded, inputs, values, column or [], sheet)
        run = loaded.predict(parameters=sets, bound=bound)
    else:
        run = loaded.predict(
            _signal(system, inputs, steps, column or [], sheet, hold),
            initial_state=read_state(initial_state, system.fields) if initial_state else None,
            history=read_history(history, loaded) if history else None,
            parameters=values,
            bound=bound,
        )
    if output is not None:
        results.write_run(run, output, states, sets)
    print(_extent(run), f"Wrote {output}" if output else "Save them with -o.")
    if not (output or asked):
        _print_peaks(run)
    conclude(run, asked)


def show(model: ModelFile) -> None:
    """Print what a model is, and what its bound promises."""
    print(printable(romcert.load(model)))


def report(
    model: ModelFile, output: Annotated[Path | None, output_option("Default: MODEL.html.")] = None
) -> None:
    """Write a model's page as one HTML file."""
    if output is not None and output.suffix.lower() != ".html":
        raise InvalidInput(f"A report is written as .html, not as {output.name!r}.")
    export(model, output or model.with_suffix(".html"))


def export(
    model: ModelFile,
    output: Annotated[Path, typer.Argument(help="Its suffix names the form, such as .fmu.")],
    parameter: Values = None,
    fmi: Annotated[int | None, typer.Option(help="For an FMU: 2, the default, or 3.")] = None,
) -> None:
    """Write a model for another tool. A .mat file needs a value for each parameter."""
    from romcert.amounts import parameters_of
    from romcert.export import export

    loaded = romcert.load(model)
    note = export(loaded, output, parameters_of(loaded.system.parameters, parameter), fmi=fmi)
    print(f"Wrote {output}", note or "", sep="\n" if note else "")


COMMANDS = (predict, *answer_commands.COMMANDS, show, report, export)


def _extent(run: "romcert.Run") -> str:
    text = f"{len(run.reduced)} parameter set(s)." if run.steady else f"{len(run.times) - 1} steps."
    if run.error_bound is None:
        return text
    return f"{text} Largest error bound of the whole state: {run.error_bound.max():.4g}."


def _print_peaks(run: "romcert.Run") -> None:
    """So that a prediction that is asked nothing still says something."""
    from romcert.model.peaks import Subject

    for each in (Subject.fields(run.model) + Subject.outputs(run.model))[:PEAKS]:
        print(printable(run.peak(each.full_name)))


def _signal(
    system: "romcert.System",
    table: Path | None,
    steps: int | None,
    columns: list[str],
    sheet: str | None,
    hold: bool,
) -> "Floats | int":
    """The table's, or else the deck's own. A model with no input takes its number of steps."""
    from romcert.files.options import read_signals

    if table and not steps:
        signal = read_signals(table, system, columns, sheet, hold=hold)
        if signal.note:
            print(printable(signal.note))
        return signal.values
    if steps and not (table or system.inputs):
        return steps
    if not system.inputs and (table or system.own_inputs is None):
        raise InvalidInput("This model has no input. Give --steps, and no file of inputs.")
    if steps:
        raise InvalidInput("--steps is for a model with no input. The table sets the run's length.")
    if system.own_inputs is None:
        columns = [each.label for each in system.inputs[:20]]
        raise InvalidInput(f"Give a file of inputs: a table of time, {', '.join(columns)}.")
    print("The inputs are the deck's own loads.")
    return system.own_inputs


def _parameter_sets(
    model: "romcert.Model",
    table: Path | None,
    given: dict[str, float],
    columns: list[str],
    sheet: str | None,
) -> "dict[str, Floats]":
    """The values of each parameter in each set. The table holds those that are not `given`."""
    from romcert.export.results import sets_of
    from romcert.files.options import read_parameters

    pairs = zip(model.system.parameters, model.dynamics.parameters, strict=True)
    free = [label for label, each in pairs if each.low < each.high and each.name not in given]
    listed = read_parameters(table, free, columns, sheet) if table else {}
    return sets_of(model, {**given, **listed})
