"""A quick share of the generated bad calls and damaged files."""

import bad_calls
import bad_files
import mutating


def test_bad_calls():
    outcomes, faults = mutating.run(bad_calls.trial, range(10_000))
    assert not faults
    assert min(outcomes["result"], outcomes["ShapeError"]) > 1000


def test_damaged_files():
    outcomes, faults = mutating.run(bad_files.trial, range(3000))
    assert not faults
    for kind in ("ndg", "onnx", "tensorflow"):
        assert min(outcomes[f"{kind} works"], outcomes[f"{kind} FormatError"]) > 10
