"""Compares a script with its function as plain Python on NumPy."""

import copy
import warnings

import numpy as np

import nd4py as nd

ERRORS = (
    IndexError,
    ZeroDivisionError,
    OverflowError,
    NameError,
    AssertionError,
    TypeError,
    ValueError,
)
ULPS = 200  # for the engine's transcendental functions, and sums in another order


def run(function, args):
    """Return the kind of error or the result, and the arguments afterwards."""
    args = copy.deepcopy(args)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*args), args
        except nd.ScriptError:
            raise
        except ERRORS as error:
            return next(kind for kind in ERRORS if isinstance(error, kind)), args


def assert_same(got, wanted, ulps=ULPS):
    assert type(got) is type(wanted), f"got {got!r}, wanted {wanted!r}"
    if isinstance(wanted, tuple | list):
        assert len(got) == len(wanted)
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair, ulps)
    elif isinstance(wanted, float | complex | np.ndarray | np.generic):
        got, wanted = np.asarray(got), np.asarray(wanted)
        if wanted.dtype.kind in "fc":
            tolerance = ulps * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)
    else:
        assert got == wanted, f"got {got!r}, wanted {wanted!r}"


def assert_agrees(function, *args, ulps=ULPS):
    """The result or the kind of error, and what became of the arguments, must be Python's."""
    assert_same(run(nd.script(function), args), run(function, args), ulps)
