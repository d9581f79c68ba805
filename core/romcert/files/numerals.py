"""How programs spell a real number, and a fast way to check the spelling of a large file."""

import re

DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
"""A pattern for a number as C prints it, without its sign."""

_LETTER = re.compile(r"[dDqQ](?<=[0-9.].)(?=[-+]?[0-9])")
# An exponent of three digits pushes its letter out: 1.000000-100. Without the point, as in 5-100,
# these are two integers that touch.
_NO_LETTER = re.compile(r"\.[0-9]*(?=[-+][0-9]{3}(?![\w.]))")
_AS_ZEROS = str.maketrans("123456789", "0" * 9)


def with_c_exponents(text: str) -> str:
    """`text` with Fortran's 1.0D+02, 1.0Q+02 and 1.0+102 spelled with an e."""
    return _NO_LETTER.sub(r"\g<0>e", _LETTER.sub("e", text))


def shapes(text: str, end: str = "\n") -> list[str]:
    """The lines with every digit as 0. A million lines have few shapes: check each only once."""
    return text.translate(_AS_ZEROS).split(end)
