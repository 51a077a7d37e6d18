import pytest

from tests.script.random_programs import check_program


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(x, marks=pytest.mark.slow) for x in range(30, 300))]
)
def test_a_random_program_agrees_with_python(seed):
    check_program(seed)
