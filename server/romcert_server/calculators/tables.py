"""A calculator's work on uploaded tables."""

from pathlib import Path

from romcert.errors import InvalidInput
from romcert.files.signal_tables import UPLOAD_BYTES, parse_signal
from romcert.limits import within
from romcert.system import System
from romcert.wire.api import TableOptions
from romcert.wire.info import SolverInfo
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Parcel, Result


def for_model(path: Path, file: Parcel, options: TableOptions) -> Result:
    return _signal(loaded(path).system, file, options)


def for_solver(info: SolverInfo, file: Parcel, options: TableOptions) -> Result:
    return _signal(info.system, file, options)


def _signal(system: System, file: Parcel, options: TableOptions) -> Result:
    if not system.inputs:
        raise InvalidInput("There are no inputs that the table could be for.")
    within(UPLOAD_BYTES, file.size, f"The size of {options.name} in bytes")
    signal = parse_signal(
        options.name, file.read(), system, options.column, sheet=options.sheet, hold=options.hold
    )
    return Result.of_tree({"inputs": signal.values, "note": signal.note})
