import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asrbench.report import numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (numbers.timing(0.031234), "0.031"),
        (numbers.timing(0.0999), "0.10"),
        (numbers.timing(0.0000123), "0.000012"),
        (numbers.timing(1234.5), "1,200"),
        (numbers.timing(0.031234, (0.028, 0.0356)), "0.031 (0.028-0.036)"),
        (numbers.timing(0.031234, (0.0311, 0.0314)), "0.0312 (0.0311-0.0314)"),
        (numbers.timing(429.3, (429.3, 429.3)), "430"),
        (numbers.timing(None), "n/a"),
        (numbers.rate(12.345, 73), "12"),
        (numbers.rate(7.344, 3935, (6.21, 8.57)), "7.3 (6.2-8.6)"),
        (numbers.rate(17.44, 287, (2.0, 40.1)), "17 (2-40)"),
        (numbers.rate(3.654, 52_576, (3.41, 3.92)), "3.65 (3.41-3.92)"),
        (numbers.rate(0.0, 500), "0.0"),
        (numbers.word_ms(-3.2), "0"),
        (numbers.word_ms(-44, (-81, 12)), "-40 (-80 to 10)"),
        (numbers.ms(703.4), "703"),
        (numbers.p95("510 (500-520)", rough=True), "510* (500-520)"),
        (numbers.p95("n/a", rough=True), "n/a"),
        (numbers.mib(None), "n/a"),
    ],
)
def test_digits_follow_the_evidence(text, expected):
    assert text == expected


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(1e-9, 1e9))
def test_rounding_stays_within_half_a_digit_and_has_no_exponent(value):
    text = numbers.significant(value)
    assert "e" not in text
    assert float(text.replace(",", "")) == pytest.approx(value, rel=0.05)
