"""What a model promises about its error. docs/certificates.md states and proves each bound."""

from romcert.model.certificates.base import Assumption, Bounds, Certificate, Uncertified
from romcert.model.certificates.linear import LinearCertificate
from romcert.model.certificates.statistical import StatisticalCertificate

__all__ = [
    "KINDS",
    "Assumption",
    "Bounds",
    "Certificate",
    "LinearCertificate",
    "StatisticalCertificate",
    "Uncertified",
]

KINDS: dict[str, type[Certificate]] = {
    "deterministic": LinearCertificate,
    "probabilistic": LinearCertificate,
    "statistical": StatisticalCertificate,
    "none": Uncertified,
}
