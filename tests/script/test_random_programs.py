import pytest

from tests.script.random_programs import check_derivatives, check_program


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(x, marks=pytest.mark.slow) for x in range(30, 300))]
)
def test_a_random_program_agrees_with_python(seed):
    check_program(seed)


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in range(6, 66, 6))]
)
def test_the_derivatives_of_random_programs(first):
    assert sum(check_derivatives(seed) for seed in range(first, first + 6))
