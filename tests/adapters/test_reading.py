"""No number in a program's output is cut short, or lands in another's place."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import romcert
from romcert_solvers.adapters.reading import Reading
from tests.support.programs import require

T = [300.5, -2e-100, 0.25]
PROGRAM = """program outputs
    real(8) :: t(3) = [300.5d0, -2d-100, 0.25d0]
    open (1, file='counted', form='unformatted')
    write (1) 7, t
    open (2, file='flagged', form='unformatted')
    write (2) t, 7
    open (3, file='history', form='unformatted')
    write (3) 'title'
    write (3) t
    write (3) 1
    write (3) 2 * t
    write (3) 2
    open (4, file='stream', form='unformatted', access='stream')
    write (4) 1d0, t
    open (7, file='commas', decimal='comma')
    write (7, '(I3, ES25.16)') (i, t(i), i = 1, 3)
    open (8, file='exponents')
    write (8, '(3D24.17)') t
    open (9, file='namelist')
    call listed(t)
    end
    subroutine listed(t)
    real(8) :: t(3)
    namelist /state/ t
    write (9, state)
    end"""


def read(path, size=3, **options):
    return [values for values, _ in Reading(path=path.name, **options).blocks(path, size)]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    require("gfortran")
    folder = tmp_path_factory.mktemp("fortran")
    (folder / "outputs.f90").write_text(PROGRAM)
    subprocess.run(["gfortran", "outputs.f90"], cwd=folder, check=True)
    subprocess.run(["./a.out"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    ("name", "options", "cause", "remedy", "wanted"),
    [
        ("counted", {"format": "records"}, "28 bytes.* take 24", {"margins": [4, 0]}, [T]),
        ("flagged", {"format": "records"}, "28 bytes.* take 24", {"margins": [0, 4]}, [T]),
        ("history", {"format": "records", "skip": 1}, "4 bytes", {"stride": 2},
         [T, np.multiply(2, T)]),
        ("stream", {"format": "raw", "block": "first"}, "4 values", {"skip": 8}, [T]),
        ("counted", {"format": "raw", "block": "first"}, "36 bytes",
         {"format": "records", "margins": [4, 0]}, [T]),
        ("commas", {"columns": [2]}, "comma may mark decimals", {"decimal": ","}, [T]),
    ],
)  # fmt: skip
def test_gfortran_output_is_refused_until_described(outputs, name, options, cause, remedy, wanted):
    with pytest.raises(romcert.SolverError, match=cause):
        read(outputs / name, **options)
    assert_array_equal(read(outputs / name, **options | remedy), wanted)


def test_gfortran_exponents(outputs):
    assert_array_equal(read(outputs / "exponents"), [T])
    assert_array_equal(read(outputs / "exponents", widths=[24] * 3), [T])
    assert_array_equal(read(outputs / "namelist", format="namelist", variable="t"), [T])


@pytest.mark.parametrize("change", [-9, -4, -1, 1, 4, 6])
def test_records_with_bytes_missing_or_added_at_the_end(outputs, tmp_path, change):
    whole = (outputs / "counted").read_bytes()
    (tmp_path / "out").write_bytes((whole * 2)[: len(whole) + change])
    with pytest.raises(romcert.SolverError, match="cut short, has stray bytes"):
        read(tmp_path / "out", format="records", margins=[4, 0], block="first")


@pytest.mark.parametrize(
    ("text", "options", "wanted"),
    [
        ("1.0Q+01-2.0-100-3.0+100", {}, [10, -2e-100, -3e100]),
        ("5-100-200", {}, [5, -100, -200]),
        ("1.5-100.5-2.", {}, [1.5, -100.5, -2]),
        ("0,0,20", {}, [0, 0, 20]),
        ("1,20\n3", {}, [1, 20, 3]),
        ("1,20\n2,20\n3,21", {"columns": [2]}, [20, 20, 21]),
        ("1, 2.5,\n2, 3,\n3, 4e1,", {"columns": [2]}, [2.5, 3, 40]),
        ("1 2*7.\n2 8. 0.\n3 2*9.", {"columns": [2]}, [7, 8, 9]),
        ("1,5;-2,5D1;,5", {"decimal": ","}, [1.5, -25, 0.5]),
        ("t=0,5\n1,5 2,5 3,5", {"decimal": ",", "anchor": "t=(?P<time>.*)"}, [1.5, 2.5, 3.5]),
        ("1,5 2", {"decimal": "."}, [1, 5, 2]),
        ("1.02.0\n3.0", {"widths": [3, 3]}, [1, 2, 3]),
    ],
)
def test_text_that_has_one_meaning(tmp_path, text, options, wanted):
    (tmp_path / "out").write_text(text)
    assert_array_equal(read(tmp_path / "out", **options), [wanted])


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1.0_8 2.0_8 3.0_8", {}, "'1.0_8', which is not a number"),
        ("1 2 3.0D+00K", {}, r"'3.0D\+00K', which is not a number"),
        ("0*5 1 2 3", {}, "not a number"),
        ("1.5-10\n" * 3, {"columns": [1]}, "'1.5-10'"),
        ("2024-01-02 5.0\n" * 3, {"columns": [2]}, "'2024-01-02'"),
        ("300,5\n301,5\n302,5", {"block": "last"}, "comma may mark"),
        ("1;300,5\n" * 3, {"columns": [2]}, "comma may mark"),
        ("1 1,234.5\n" * 3, {"columns": [2]}, "comma may mark"),
        ("1.234,5 2 3", {"decimal": ","}, "holds a point"),
        ("1.0,,3.0\n" * 3, {"columns": [2]}, "empty cell"),
        (",2.0,3.0\n" * 3, {"columns": [2]}, "empty cell"),
        ("1 7. 0.\n2 8.\n3 9. 0. 0.", {"columns": [2]}, "3 columns: see '2 8.'"),
        ("1.0   3.0\n" * 3, {"widths": [3, 3, 3], "columns": [2]}, "blank field"),
        ("12.5 13.5", {"widths": [3, 6]}, "'5 13.5' is not one number"),
        ("3\n7. 8. 9.", {"block": "first"}, "4 values"),
    ],
)
def test_text_that_would_be_misread_is_refused(tmp_path, text, options, cause):
    (tmp_path / "out").write_text(text)
    with pytest.raises(romcert.SolverError, match=cause):
        read(tmp_path / "out", **options)


@pytest.mark.parametrize("order", ["C", "F"])
def test_each_step_of_an_array_is_ordered_like_a_single_one(tmp_path, order):
    np.save(tmp_path / "out.npy", steps := np.arange(24.0).reshape(4, 2, 3))
    found = read(tmp_path / "out.npy", 6, format="npy", order=order)
    assert_array_equal(found, [step.ravel(order) for step in steps])


def test_an_array_with_a_step_in_each_column_is_refused(tmp_path):
    np.save(tmp_path / "out.npy", np.arange(6.0).reshape(3, 2))
    with pytest.raises(romcert.SolverError, match="one step in each row"):
        read(tmp_path / "out.npy", format="npy")


@pytest.mark.parametrize("chunk", [8, 40, 104, 2**24])
def test_a_long_output_is_read_in_pieces(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr("romcert_solvers.adapters.reading.CHUNK", chunk)
    states, path = np.random.default_rng(0).random((9, 5)), tmp_path / "out"
    rows = ["\n".join(map(repr, state)) for state in states.tolist()]
    anchored = "".join(f"STEP\n  TIME {k}\n1 2\n{text}\nend\n" for k, text in enumerate(rows))
    for content, options in (
        (f"7 7\n7\n{anchored}".encode(), {"anchor": r"^STEP\s+TIME (?P<time>\d)", "skip": 1}),
        ("\r\nstate\r\n".join(["7\n" * 30, *rows]).encode(), {"skip": 30}),
        (b"abc" + states.tobytes(), {"format": "raw", "skip": 3}),
    ):
        path.write_bytes(content)
        assert_array_equal(read(path, 5, **options), states)
        assert_array_equal(read(path, 5, **options, block="last", stride=3), states[[6]])
