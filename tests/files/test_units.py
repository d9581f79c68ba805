import subprocess
import sys
from contextlib import suppress
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import romcert
from romcert.files import units
from romcert.files.units import convert


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        *[(125, c, "K", 398.15) for c in ("°C", "degC", "deg C", "℃", "ºC", "C", "Celsius")],
        (300, "K", "°C", 26.85),
        (212, "°F", "°C", 100),
        (212, "F", "C", 100),
        (300, "°K", "K", 300),
        (2, "C", "mA s", 2000),
        (5, "mW", "W", 0.005),
        (5, "MW", "W", 5e6),
        (5, "µm", "mm", 0.005),
        (2, "W/cm2", "W/m²", 2e4),
        (2, "kW/m2K", "W/(m^2 °C)", 2000),
        (2, "W m-2 K-1", "W/m**2/K", 2),
        (3, "°C/min", "K/s", 0.05),
        (60, "l/min", "m3/s", 1e-3),
        (2, "kNm", "N·m", 2000),
        (50, "%", "-", 0.5),
        (180, "°", "rad", np.pi),
        (60, "rpm", "rad/s", 2 * np.pi),
        (7, "widgets", "widgets", 7),
        (7, "", "K", 7),
    ],
)
def test_units_are_converted(value, source, target, expected):
    assert convert(value, source, target) == pytest.approx(expected, rel=1e-13)


def test_a_typed_value_becomes_the_one_that_would_be_typed():
    tenths = np.arange(-500, 2000)
    kelvin = [float(f"{each * 10 + 27315}e-2") for each in tenths]
    assert convert(tenths / 10, "°C", "K").tolist() == kelvin
    assert convert(kelvin, "K", "°C").tolist() == (tenths / 10).tolist()


def test_a_difference_takes_no_offset():
    assert convert(9, "°F", "K", difference=True) == pytest.approx(5)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("W", "K"),
        ("rpm", "Hz"),
        ("barg", "Pa"),
        ("dBm", "W"),
        ("kw", "W"),
        ("1000 W", "W"),
        ("9**9**9", "W"),
        ("((min^9)^9)^9", "s"),
        ("__import__('os')", "W"),
        ("m" * 10**5, "m"),
    ],
    ids=lambda text: text[:20],
)
def test_what_has_no_sure_conversion_is_refused(source, target):
    with pytest.raises(romcert.InvalidInput, match="cannot be converted"):
        convert(1, source, target)


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"mKW°C%/()^*-9 0_é½", "dB", "degC", "nan", "Y"]), max_size=8))
def test_any_text_is_converted_or_refused(pieces):
    with suppress(romcert.InvalidInput):
        assert np.isfinite(convert(1, "".join(pieces), "K"))


def test_the_common_units_convert_as_by_pint(monkeypatch):
    pairs = [pair for kind in units.COMMON for pair in permutations(kind, 2)]
    ours = [convert([0, 1, 125.3], *pair).tolist() for pair in pairs]
    monkeypatch.setattr(units, "COMMON", ())
    assert ours == [convert([0, 1, 125.3], *pair).tolist() for pair in pairs]


def test_equal_and_common_units_do_not_load_pint():
    code = "from romcert.files.units import convert; convert(1, 'N', 'N'); convert(1, '°C', 'K'); "
    code += "import sys; assert 'pint' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
