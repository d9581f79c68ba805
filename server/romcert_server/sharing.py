"""Keep a data folder on a network disk to one machine at a time.

SQLite's processes agree through shared memory, so two machines would corrupt the database.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from romcert.errors import InvalidInput
from romcert.wire.presence import Machine, present, running

IN_USE = "in-use"


@contextmanager
def on_one_machine(data: Path) -> Iterator[None]:
    """Each shows itself before it looks, so of two that start at once, at most one goes on."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with present(data / IN_USE):
        refuse_other_machines(data)
        yield


def refuse_other_machines(data: Path) -> None:
    here = Machine.this()
    for path, machine in running(data / IN_USE).items():
        if (machine.boot or machine.host) != (here.boot or here.host):
            raise InvalidInput(
                f"A coordinator on {machine.host} is using the data in {data}, and a second "
                f"machine would corrupt it. Work there. If that one has crashed, delete {path}"
            )
