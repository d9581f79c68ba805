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
    stage = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), stage, BarColumn(), TextColumn("{task.fields[detail]}")
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("queued", total=None, detail="")

    def show(job: JobRecord) -> None:
        stage, detail = job.stage or job.state, f"{job.steps:,} solver steps"
        if job.seconds_left:
            detail += f", about {timedelta(seconds=round(job.seconds_left))} left"
        bar.update(task, completed=job.steps, total=job.planned, description=stage, detail=detail)
        for news in (job.notice, None if console.is_terminal else stage):
            if news and news not in said:
                said.add(news)
                console.print(printable(news), markup=False, highlight=False)

    with bar:
        yield show
