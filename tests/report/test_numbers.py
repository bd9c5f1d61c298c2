import pytest

from mvatool.report.numbers import percent, with_error


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.83671, 0.00483, "0.8367 ± 0.0048"),
        (1383.4, 45.2, "1,383 ± 45"),
        (-0.00001, 0.012, "0.000 ± 0.012"),
        (3.21e-9, 4.5e-10, "(3.21 ± 0.45)e-9"),
        (7.654e12, 3.2e10, "(7.654 ± 0.032)e12"),
        (1.0, 0.0, "1"),
        (None, None, "-"),
    ],
)
def test_values_are_rounded_to_two_digits_of_their_error(value, error, text):
    assert with_error(value, error) == text


def test_a_small_fraction_is_not_shown_as_none():
    assert [percent(share) for share in (0, 1e-5, 0.074)] == ["0.0%", "<0.1%", "7.4%"]
