"""The job spec: one set of options for `romcert.learn`, the SDK, the HTTP API and job files."""

from romcert.spec.flat import JobSpec
from romcert.spec.keywords import Options, takes_options

__all__ = ["JobSpec", "Options", "takes_options"]
