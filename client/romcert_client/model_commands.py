"""Subcommands that work on a model file."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import romcert
from romcert.commands import InitialState, ModelFile, Values, output_option
from romcert.errors import InvalidInput
from romcert.processes import printable

if TYPE_CHECKING:
    from romcert.arrays import Floats

Inputs = Annotated[
    Path | None,
    typer.Argument(help="A table, .npy or .npz: one row a step or, if steady, a parameter set."),
]


def predict(
    model: ModelFile,
    inputs: Inputs = None,
    output: Annotated[Path | None, output_option(".csv, .npy or .npz.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="For a model with no input.")] = None,
    column: Annotated[list[str] | None, typer.Option(help="A column of the table to use.")] = None,
    initial_state: InitialState = None,
    parameter: Values = None,
    states: Annotated[bool, typer.Option("--states", help="Write states, not outputs.")] = False,
    bound: Annotated[bool, typer.Option(help="Compute the error bound.")] = True,
) -> None:
    """Run a model on an input signal, or a steady one on sets of parameters."""
    gc.disable()  # the run is short, and most of it is imports
    from romcert.files.options import named_values, read_inputs, read_state
    from romcert.model.steady import refuse_time
    from romcert_client import results

    if output is not None:
        results.require_known(output)
        _keep_sources(output, model, inputs, initial_state)
    loaded = romcert.load(model)
    system, values = loaded.system, named_values(parameter)
    sets = None
    if system.steady:
        refuse_time(steps=steps, initial_state=initial_state)
        sets = _parameter_sets(loaded, inputs, values, column or [])
        run = loaded.predict(parameters=sets, bound=bound)
    elif (inputs is None) == (steps is None) or (steps and loaded.input_size):
        raise InvalidInput("Give a file of inputs or, for a model with no input, --steps.")
    else:
        run = loaded.predict(
            read_inputs(inputs, system.inputs, system.dt, column or ()) if inputs else steps or 0,
            initial_state=read_state(initial_state) if initial_state else None,
            parameters=values,
            bound=bound,
        )
    if output is not None:
        results.write_run(run, output, states, sets)
    bounds = run.error_bound
    largest = "" if bounds is None else f" Largest error bound: {bounds.max():.4g}."
    where = f"Wrote {output}" if output else "Save them with -o."
    extent = (
        f"{len(run.reduced)} parameter set(s)" if system.steady else f"{len(run.times) - 1} steps"
    )
    print(f"{extent}.{largest} {where}")
    if run.note:
        print(printable(run.note), file=sys.stderr)


def show(model: ModelFile) -> None:
    """Print what a model is, and what its certificate promises."""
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
) -> None:
    """Write a model for another tool. A .mat file needs a value for each parameter."""
    from romcert.export import export
    from romcert.files.options import named_values

    note = export(romcert.load(model), output, named_values(parameter))
    print(f"Wrote {output}", note or "", sep="\n" if note else "")


COMMANDS = (predict, show, report, export)


def _parameter_sets(
    model: "romcert.Model", table: Path | None, given: dict[str, float], columns: list[str]
) -> "dict[str, Floats]":
    """The values of each parameter in each set. The table holds those that are not `given`."""
    from romcert.files.options import read_parameters
    from romcert.model.steady import parameter_sets

    parameters = model.dynamics.parameters
    pairs = zip(model.system.parameters, parameters, strict=True)
    free = [label for label, each in pairs if each.low < each.high and each.name not in given]
    listed = read_parameters(table, free, columns) if table else {}
    sets = parameter_sets(parameters, {**given, **listed}).reshape(-1, len(parameters))
    return {each.name: column for each, column in zip(parameters, sets.T, strict=True)}


def _keep_sources(output: Path, *sources: Path | None) -> None:
    if any(source and source.resolve() == output.resolve() for source in sources):
        raise InvalidInput(f"{output} is read by this command. Write to another file.")
