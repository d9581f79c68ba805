"""A job's progress in a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from romcert.processes import printable
from romcert.wire.api import JobRecord


@contextmanager
def progress_bar() -> Iterator[Callable[[JobRecord], None]]:
    """A bar on standard error or, where that is no terminal, a line for each stage."""
    console, said = Console(stderr=True), set[str]()
    columns = [TextColumn(f"{{task.fields[{name}]}}", markup=False) for name in ("stage", "detail")]
    bar = Progress(
        SpinnerColumn(),
        columns[0],
        BarColumn(),
        columns[1],
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=None, stage="queued", detail="")

    def show(job: JobRecord) -> None:
        stage, left = job.stage or job.state, ""
        if job.seconds_left:
            left = f", about {timedelta(seconds=round(job.seconds_left))} left"
        bar.update(
            task,
            completed=job.steps,
            total=job.planned,
            stage=stage,
            detail=f"{job.steps:,} solver steps{left}",
        )
        for news in (job.notice, None if console.is_terminal else stage):
            if news and news not in said:
                said.add(news)
                console.print(printable(news), markup=False, highlight=False)

    with bar:
        yield show
