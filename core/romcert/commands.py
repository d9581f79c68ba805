"""What the subcommands of `romcert` share, whichever package holds them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperOption

F = TypeVar("F", bound=Callable[..., Any])
ModelFile = Annotated[Path, typer.Argument(help="A model file.")]
InitialState = Annotated[Path | None, typer.Option(help='A file, or one value: "25 degC".')]
Values = Annotated[list[str] | None, typer.Option("--parameter", "-p", help="NAME=VALUE.")]
ColumnNames = Annotated[
    list[str] | None, typer.Option("--column", help="The table's column for each input, in turn.")
]
Sheet = Annotated[str | None, typer.Option(help="Of a workbook with several.")]
Hold = Annotated[bool, typer.Option("--hold", help="Take a table's rows as levels, not ramps.")]
WorkerToken = Annotated[str | None, typer.Option(envvar="ROMCERT_WORKER_TOKEN")]
Child = Annotated[bool, typer.Option(hidden=True, help="Stop with the parent process.")]


class Command(TyperCommand):
    """Refuses an option that takes one value and is given twice. Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option in given:
            single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if single and given.count(option) > 1:
                ctx.fail(f"{option.opts[0]} takes one value, but is given more than once.")
        return super().parse_args(ctx, args)


class _App(typer.Typer):
    def command(self, *args: Any, **options: Any) -> Callable[[F], F]:
        options.setdefault("cls", Command)
        return super().command(*args, **options)


def plain_app(**options: Any) -> typer.Typer:
    """Without rich's formatting, whose import would double the time of `--help`."""
    return _App(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **options
    )


def output_option(help: str) -> Any:
    return typer.Option("--output", "-o", help=help)
