"""Which models have a long run, and which certificates bound it."""

from romcert.arrays import Parameters
from romcert.errors import InvalidInput
from romcert.model.certificates import Certificate, LinearCertificate
from romcert.model.linear_form import LinearForm
from romcert.model.surrogate import Surrogate

ONLY_RUNS = (
    "This has no bound: the certificate covers runs up to its horizon, and not what follows. "
    'A solver that restarts from any state can earn one, with route="reprojection".'
)
NO_DECAY = (
    "This has no bound: the queries do not prove that the solver settles. "
    "Learn with a longer `horizon`, and with no `growth` whose rate is 1."
)


def form_of(model: Surrogate, parameters: Parameters, wanted: str) -> LinearForm:
    if model.system.steady:
        raise InvalidInput(f"A steady model has no time, and so no {wanted}. Use `predict`.")
    form = LinearForm.of(model.dynamics, parameters)
    if form is None or model.frame.lift is not None:
        kind = model.dynamics.description if form is None else "lifted"
        raise InvalidInput(
            f"Only a linear model has one {wanted}, and this one is {kind}. "
            "Use `predict` on a long enough signal."
        )
    return form


def unproven(certificate: Certificate) -> str | None:
    if not isinstance(certificate, LinearCertificate):
        return certificate.promise if certificate.kind == "none" else ONLY_RUNS
    rich = certificate.rich
    return None if 2 * rich.relative_noise * rich.growth.total < 1 else NO_DECAY
