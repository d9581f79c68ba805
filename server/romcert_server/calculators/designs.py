"""A calculator's work on one design of a parametric model."""

from pathlib import Path

from romcert.files import documents
from romcert.spec import JobSpec
from romcert.wire.api import NewCertification
from romcert_server.calculators import jobs
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Parcel, Result


def certifying_job(path: Path, asked: NewCertification) -> Result:
    """As `jobs.read` gives it."""
    from romcert.learning import job_at  # the coordinator itself has no use for SciPy

    spec = JobSpec.of(job_at(loaded(path), asked.parameters))
    return jobs.read(Parcel(documents.to_npz({"solver": asked.solver, "spec": spec.to_tree()})))
