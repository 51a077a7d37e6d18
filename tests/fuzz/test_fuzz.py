"""A share of the generated bad calls and damaged files."""

import fuzzing
import pytest

from tests.fuzz import bad_calls, bad_files


def split_seeds(quick, total):
    slow = pytest.param(range(quick, total), marks=pytest.mark.slow)
    return pytest.mark.parametrize("seeds", [range(quick), slow], ids=["first", "rest"])


@split_seeds(1000, 10_000)
def test_bad_calls(seeds):
    outcomes, faults = fuzzing.run(bad_calls.trial, seeds)
    assert not faults
    assert min(outcomes["result"], outcomes["ShapeError"]) > len(seeds) / 10


@split_seeds(900, 3000)
def test_damaged_files(seeds):
    outcomes, faults = fuzzing.run(bad_files.trial, seeds)
    assert not faults
    for kind in ("ndg", "onnx", "tensorflow", "nd4j", "nd4j_array"):
        assert min(outcomes[f"{kind} works"], outcomes[f"{kind} FormatError"]) > len(seeds) / 300
