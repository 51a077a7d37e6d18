"""A share of the damaged SavedModels."""

import fuzzing

from tests.fuzz import bad_saved_models


def test_damaged_saved_models():
    outcomes, faults = fuzzing.run(bad_saved_models.trial, range(400))
    assert not faults
    assert min(outcomes["works"], outcomes["FormatError"]) > 20
    assert not outcomes["MemoryError"]
