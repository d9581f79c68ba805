"""What the subcommands of `romcert` share, whichever package holds them."""

from pathlib import Path
from typing import Annotated, Any

import typer

ModelFile = Annotated[Path, typer.Argument(help="A model file.")]
InitialState = Annotated[Path | None, typer.Option(help="A file, or one value.")]
Values = Annotated[list[str] | None, typer.Option("--parameter", "-p", help="NAME=VALUE.")]
WorkerToken = Annotated[str | None, typer.Option(envvar="ROMCERT_WORKER_TOKEN")]
Child = Annotated[bool, typer.Option(hidden=True, help="Stop with the parent process.")]


def plain_app(**options: Any) -> typer.Typer:
    """Without rich's formatting, whose import would double the time of `--help`."""
    return typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **options
    )


def output_option(help: str) -> Any:
    return typer.Option("--output", "-o", help=help)
