"""From what `romcert worker` is given to a solver."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from romcert.errors import InvalidInput
from romcert.files.toml import read_toml
from romcert.schema import validating
from romcert.solver import Solver
from romcert_solvers.adapters import KINDS, adapter_of
from romcert_solvers.adapters.base import Kind


def open_solver(target: str | Path, options: dict[str, Any], resources: ExitStack) -> Solver:
    """`options` override a TOML file's. What the solver holds open ends with `resources`."""
    adapter, folder = read_adapter(target, options)
    with validating(f"worker {target}"):
        return adapter.open(folder, resources)


def read_adapter(target: str | Path, options: dict[str, Any]) -> tuple[Kind, Path]:
    """The worker's options, and the folder that its paths start from."""
    path, folder = Path(target), Path.cwd()
    if path.suffix.lower() == ".toml":
        table, folder = read_toml(path), path.absolute().parent
        table.setdefault("name", path.stem)
    elif path.suffix.lower() in (".mat", ".npz"):
        table = {"kind": "matrices", "file": str(path), "name": path.stem}
    elif ":" in str(target):
        table = {"kind": "python", "function": str(target)}
    else:
        likely = "openfoam" if path.is_dir() else "calculix" if path.suffix == ".inp" else "KIND"
        raise InvalidInput(
            f"{target} is no TOML file, .mat or .npz file, or MODULE:NAME. "
            f"Name it in a worker file, which `romcert init {likely}` writes."
        )
    kind = table.pop("kind", None)
    if not isinstance(kind, str) or kind not in KINDS:
        raise InvalidInput(f"{target} needs a `kind` at its top: one of {', '.join(KINDS)}.")
    return adapter_of(kind).parsed(table | options, f"worker {target}"), folder
