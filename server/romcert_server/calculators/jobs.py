"""A calculator's work on jobs, and on the solvers that they are for."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from romcert.arrays import as_signal
from romcert.files import documents
from romcert.spec import JobSpec
from romcert.wire.api import AuditSpec, NewJob
from romcert.wire.info import SolverInfo
from romcert_server.calculators.parcels import Parcel, Result

Stored = tuple[SolverInfo, bytes]
"""A solver's info, as the store holds it."""
SHOWN_VALUES = 200
"""In one array of a job's settings: enough for a range of each of a hundred inputs."""


def read(body: Parcel) -> Result:
    """Its options as they are stored. The digest is the same whether it came as JSON or as NPZ."""
    new = NewJob.parsed(body.tree(), "job")
    facts, options = {"solver": new.solver, "kind": new.kind}, new.options.to_tree()
    digest = hashlib.sha256(documents.to_npz(facts | {"spec": options})).hexdigest()
    more = {"digest": digest, "name": new.spec.name, "model": new.audit and new.audit.model}
    return Result(documents.to_npz(options), facts=facts | more)


def vet(options: Parcel, solver: Stored | None, checking: bool) -> Result:
    """Refuse a job that cannot work. The content is its options in numbers, if they were not."""
    from romcert.learning import validate_job  # the coordinator itself has no use for SciPy

    info = solver and _joined(*solver)
    spec = (given := JobSpec.of(options.tree())).in_numbers(info)
    problem, _ = validate_job(info, spec, checking=checking)
    content = b"" if spec is given else documents.to_npz(spec.to_tree())
    return Result(content, facts={"name": problem.name})


def vet_audit(options: Parcel, input_size: int) -> Result:
    if (inputs := AuditSpec.parsed(options.tree(), "audit").inputs) is not None:
        as_signal(inputs, "inputs", input_size)
    return Result()


def as_json(path: Path) -> Result:
    return Result.of_tree(Parcel(path).tree())


def settings(path: Path) -> Result:
    return Result.of_tree(_abridged(Parcel(path).tree()))


def outline(solver: Stored) -> Result:
    info = _joined(*solver)
    labels = info.system.labels()
    found = {
        "inputs": labels["inputs"],
        "outputs": [] if info.outputs is None else labels["outputs"],
    }
    return Result.of_tree(found | {"own_inputs": info.own_inputs})


def _joined(light: SolverInfo, heavy: bytes) -> SolverInfo:
    return light.joined(documents.from_npz(heavy))


def _abridged(node: Any) -> Any:
    if isinstance(node, np.ndarray) and node.size > SHOWN_VALUES:
        return {"omitted": node.shape}
    if isinstance(node, Mapping):
        return {name: _abridged(child) for name, child in node.items()}
    return [*map(_abridged, node)] if isinstance(node, list) else node
