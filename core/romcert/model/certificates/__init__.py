"""What a model promises about its error. docs/certificates.md states and proves each bound."""

from romcert.model.certificates.base import Assumption, Certificate, Tracker, Uncertified
from romcert.model.certificates.linear import LinearCertificate
from romcert.model.certificates.statistical import StatisticalCertificate

__all__ = [
    "KINDS",
    "Assumption",
    "Certificate",
    "LinearCertificate",
    "StatisticalCertificate",
    "Tracker",
    "Uncertified",
]

KINDS: dict[str, type[Certificate]] = {
    "deterministic": LinearCertificate,
    "probabilistic": LinearCertificate,
    "statistical": StatisticalCertificate,
    "none": Uncertified,
}
