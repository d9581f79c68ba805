"""What a model promises about its error. docs/proofs.md states and proves each bound."""

from romcert.model.certificates.base import Assumption, Certificate, Tracker, Uncertified
from romcert.model.certificates.linear import LinearCertificate
from romcert.model.certificates.parametric import ParametricCertificate
from romcert.model.certificates.statistical import StatisticalCertificate
from romcert.model.certificates.steady import SteadyCertificate
from romcert.model.certificates.superposition import SuperpositionCertificate

__all__ = [
    "KINDS",
    "Assumption",
    "Certificate",
    "LinearCertificate",
    "StatisticalCertificate",
    "SteadyCertificate",
    "SuperpositionCertificate",
    "Tracker",
    "Uncertified",
]

KINDS: dict[str, type[Certificate]] = {
    "deterministic": LinearCertificate,
    "probabilistic": LinearCertificate,
    "statistical": StatisticalCertificate,
    "steady": SteadyCertificate,
    "superposition": SuperpositionCertificate,
    "parametric": ParametricCertificate,
    "none": Uncertified,
}
