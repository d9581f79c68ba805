"""A Matrix Market file is read right, or refused with the cause."""

import gzip

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from scipy import sparse

import romcert
from romcert.files.arrays import read_array

SPARSE, DENSE = "coordinate real general", "array real general"


@pytest.fixture
def read(tmp_path):
    def read(kind, body):
        (path := tmp_path / "a.mtx").write_bytes(f"%%MatrixMarket matrix {kind}\n{body}".encode())
        return read_array(path)

    return read


@pytest.mark.parametrize(
    ("text", "value"),
    [("-0.6D+02", -60), ("6.d1", 60), ("2.5Q-01", 0.25), ("1.0-100", 1e-100), ("-.5+101", -5e100),
     ("+1.5E+01", 15), ("7", 7), ("1.5 % W/K", 1.5), ("1.5 \r\n\r\n", 1.5)],
)  # fmt: skip
def test_values_as_programs_print_them(read, text, value):
    assert_array_equal(read(SPARSE, f"1 2 2\n1 1 3\n 1\t2  {text}"), [[3, value]])
    assert_array_equal(read(DENSE, f"1 2\n3\n{text}"), [[3, value]])


@pytest.mark.parametrize(
    ("kind", "body", "matrix"),
    [
        ("coordinate real symmetric", "2 2 2\n1 1 4\n2 1 5\n", [[4, 5], [5, 0]]),
        ("coordinate real symmetric", "3 3 2\n1 2 4\n3 1 5\n", [[0, 4, 5], [4, 0, 0], [5, 0, 0]]),
        ("coordinate real skew-symmetric", "2 2 1\n2 1 5\n", [[0, -5], [5, 0]]),
        ("coordinate integer general", "% é\n\n1 1 2\n1 1 4\n% more\n \n1 1 -1\n", [[3]]),
        (f"{SPARSE} from the solver", "1 2 0\n", [[0, 0]]),
        (DENSE, "2 2\n1\n2\n3\n4\n", [[1, 3], [2, 4]]),
        ("array real symmetric", "2 2\n1\n2\n3\n", [[1, 2], [2, 3]]),
        ("ARRAY REAL SKEW-SYMMETRIC", "2 2\n2\n", [[0, -2], [2, 0]]),
    ],
)
def test_each_layout(read, kind, body, matrix):
    assert_array_equal(read(kind, body), matrix)


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        (SPARSE, "1 1 1\n1 1 1,5\n", "line 3 is '1 1 1,5'.*decimal points"),
        *[(SPARSE, f"1 1 1\n1 1 {junk}\n", "not a finite number")
          for junk in ("1.5kg", "1.5E", "1.5D+", "1.2.3", "1.5-10", "0x10", "1_0", "5%", "NaN")],
        (SPARSE, "1 1 1\n1 1 1.5 2.5\n", "one value"),
        (SPARSE, "1 1 1\n1 1\n", "one value"),
        (SPARSE, "2 2 1\n1 1.5 2\n", "digits alone"),
        (SPARSE, "% note\n2 2 1\n0 1 2\n", "Line 4.*out of bounds"),
        (SPARSE, "2 2 2\n1 1 1\n", "lists 1 entries.* 2"),
        (SPARSE, "2 2 1\n1 1 1\n2 2 1\n", "lists 2 entries.* 1"),
        (SPARSE, "2 2.5 1\n1 1 1\n", "line 2 .* rows, columns, entries"),
        (SPARSE, "", "it ends"),
        (DENSE, "2 1\n1 2\n3 4\n", "one value on each line"),
        ("array real symmetric", "2 2\n1\n2\n", "lists 2 entries.* 3"),
        ("array real symmetric", "2 3\n1\n2\n3\n", "not square"),
        ("coordinate real symmetric", "2 2 2\n1 2 5\n2 1 5\n", r"both \(1, 2\) and \(2, 1\)"),
        ("coordinate integer general", "1 1 1\n1 1 1.5\n", "not an integer"),
        ("coordinate complex general", "1 1 1\n1 1 1 2\n", "complex"),
        ("coordinate pattern general", "1 1 1\n1 1\n", "no values"),
        ("coordinate real", "1 1 1\n1 1 1\n", "not a banner"),
    ],
)  # fmt: skip
def test_what_would_be_misread_is_refused(read, kind, body, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        read(kind, body)


def test_a_long_file_is_checked_to_its_last_line(tmp_path):
    matrix = sparse.coo_array(np.random.default_rng(0).standard_normal((200, 200)) * 1e-9)
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
    text, packed = (tmp_path / "a.mtx").read_bytes(), tmp_path / "a.mtx.gz"
    half = len(text) // 2
    packed.write_bytes(gzip.compress(text[:half] + text[half:].upper().replace(b"E", b"D"), 1))
    assert_array_equal(read_array(packed), matrix.toarray())

    packed.write_bytes(gzip.compress(text.rstrip() + b"x", 1))
    with pytest.raises(romcert.InvalidInput, match=f"line {len(text.splitlines())} "):
        read_array(packed)
