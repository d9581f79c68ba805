"""Subcommands that answer what no single run can, for linear models."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import romcert
from romcert.commands import InitialState, ModelFile, Values, output_option
from romcert.errors import InvalidInput
from romcert.processes import printable

if TYPE_CHECKING:
    from romcert.model.limit_checks import Limit

EXIT_CODES = {"holds": 0, "fails": 3, "undecided": 4}
"""1 is an error, and 2 a wrong command line."""
LISTED = 40
"""Lines of a frequency response to print."""

Limits = Annotated[
    list[str] | None,
    typer.Option(
        "--limit",
        help='Such as "125 degC" or "NAME > 0". Exits with 3 if one fails, or 4 if undecided.',
    ),
]
States = Annotated[bool, typer.Option("--states", help="Write states, not outputs.")]


def worst_case(
    model: ModelFile,
    of: Annotated[list[str] | None, typer.Option(help="A field or output. Default: all.")] = None,
    limit: Limits = None,
    narrowed: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", help="NAME=LOW..HIGH or NAME=VALUE. Default: the job's."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Default: the job's horizon.")] = None,
    initial_state: InitialState = None,
    parameter: Values = None,
    output: Annotated[
        Path | None, output_option(".csv: the input of the first answer. .json: all answers.")
    ] = None,
) -> None:
    """Find the extremes over all inputs in range.

    It needs the model of a linear solver.
    """
    from romcert.amounts import parameters_of, ranges_of
    from romcert.export import results
    from romcert.initial_states import read_state
    from romcert.model.peaks import Subject

    require_output(output, results.OF_EXTREMES, model, initial_state)
    loaded = romcert.load(model)
    asked = limits_of(loaded, limit)
    names = [each.subject.full_name for each in asked] + (of or [])
    everything = Subject.outputs(loaded)
    if loaded.certificate.spread(loaded).blocks:
        everything += Subject.fields(loaded)
    found = loaded.worst_case(
        names or [each.full_name for each in everything],
        input_range=ranges_of(loaded.system.inputs, narrowed, loaded.input_range)
        if narrowed
        else None,
        horizon=steps,
        initial_state=read_state(initial_state, loaded.system.fields) if initial_state else None,
        parameters=parameters_of(loaded.system.parameters, parameter),
    )
    print(f"Over {found.horizon:,} steps, with {found.ranges or 'no input'}.")
    if of or not asked:
        print(printable("\n".join(map(str, found.peaks))))
    if output is not None:
        lowest = bool(asked) and asked[0].lower
        results.write_extremes(found, output, lowest)
        which = f": the input that makes {found.names[0]} {'lowest' if lowest else 'highest'}."
        print(printable(f"Wrote {output}" + which * (output.suffix.lower() == ".csv")))
    conclude(found, asked)


def steady_state(
    model: ModelFile,
    held: Annotated[
        list[str] | None, typer.Option("--input", "-i", help="NAME=VALUE, for each input.")
    ] = None,
    limit: Limits = None,
    parameter: Values = None,
    output: Annotated[
        Path | None, output_option(".csv, .npy, .npz, .pvd (ParaView) or .png.")
    ] = None,
    states: States = False,
) -> None:
    """Find where a linear model settles under held inputs."""
    from romcert.amounts import parameters_of, values_of
    from romcert.export import results
    from romcert.model.peaks import Subject

    require_output(output, results.OF_RUNS, model)
    loaded = romcert.load(model)
    asked, inputs = limits_of(loaded, limit), values_of(loaded.system.inputs, held or [])
    run = loaded.steady_state(inputs, parameters=parameters_of(loaded.system.parameters, parameter))
    for each in Subject.outputs(loaded):
        print(printable(f"{each.quantity.name}: {run.peak(each.full_name).amount}"))
    for each in Subject.fields(loaded):
        print(*(printable(run.peak(each.full_name, lowest=low)) for low in (False, True)), sep="\n")
    if output is not None:
        results.write_run(run, output, states)
        print(f"Wrote {output}")
    conclude(run, asked)


def frequency_response(
    model: ModelFile,
    frequency: Annotated[
        list[float] | None,
        typer.Option("--frequency", "-f", help="In cycles per unit of time. Default: 200 of them."),
    ] = None,
    parameter: Values = None,
    output: Annotated[Path | None, output_option(".csv or .npz.")] = None,
) -> None:
    """Find the gain and phase of a linear model.

    From each input to each output.
    """
    import numpy as np

    from romcert.amounts import parameters_of
    from romcert.export import results

    require_output(output, results.OF_RESPONSES, model)
    loaded = romcert.load(model)
    values = parameters_of(loaded.system.parameters, parameter)
    found = loaded.frequency_response(frequency, parameters=values)
    gain, pairs = found.gain, [*np.ndindex(found.response.shape[1:])]
    # Of a whole sweep, the largest gains are what fits on a screen.
    places = [
        (row, *pair)
        for pair in pairs[: LISTED + 1]
        for row in (range(len(gain)) if frequency else [int(gain[:, *pair].argmax())])
    ]
    lines = [found.line(*place) for place in places[:LISTED]] + ["..."] * (len(places) > LISTED)
    print(printable("\n".join(["The largest gains:"] * (not frequency) + lines)))
    if output is not None:
        results.write_response(found, output)
    print(f"Wrote {output}" if output else "Save them with -o.")
    if found.note:
        print(printable(found.note), file=sys.stderr)


COMMANDS = (worst_case, steady_state, frequency_response)


def limits_of(model: "romcert.Model", texts: list[str] | None) -> "list[Limit]":
    """Before any work, so that a slip costs no time."""
    from romcert.model.limit_checks import Limit

    return [Limit.of(model, text) for text in texts or ()]


def conclude(found: "romcert.Run | romcert.Extremes", limits: "Iterable[Limit]") -> None:
    """Print the answer on each limit, and exit with the code of the worst."""
    checks = [found.check_limit(at.value, at.subject.full_name, lower=at.lower) for at in limits]
    for check in checks:
        print(printable(check))
    if found.note:
        print(printable(found.note), file=sys.stderr)
    for answer in "fails", "undecided":
        if any(check.answer == answer for check in checks):
            raise typer.Exit(EXIT_CODES[answer])


def require_output(output: Path | None, suffixes: Sequence[str], *sources: Path | None) -> None:
    if output is None:
        return
    if output.suffix.lower() not in suffixes:
        raise InvalidInput(f"This is written as {', '.join(suffixes)}, not {output.name!r}.")
    if any(source and source.resolve() == output.resolve() for source in sources):
        raise InvalidInput(f"{output} is read by this command. Write to another file.")
