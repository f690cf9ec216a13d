import pytest

from differential import run_case


@pytest.mark.parametrize("first", range(0, 800, 100))
def test_against_brute_force(first):
    for number in range(first, first + 100):
        run_case(number)
