"""The short ways for small calls give what the general way gives."""

import operator

import numpy as np
import pytest

import nd4py as nd

OPERATORS = [operator.add, operator.sub, operator.truediv, operator.floordiv, operator.lt]


@pytest.mark.parametrize("function", OPERATORS)
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("size", [0, 1, 256, 257])
@pytest.mark.parametrize("number", [3, 2.5, True])
def test_a_python_number_on_either_side(function, dtype, size, number):
    x = (np.arange(size) % 7 + 1).astype(dtype)
    for got, want in (
        (function(nd.asarray(x), number), function(x, number)),
        (function(number, nd.asarray(x)), function(number, x)),
    ):
        np.testing.assert_array_equal(np.asarray(got), want, strict=True)


def test_bools_against_a_huge_integer():
    flags = nd.asarray([True, False])
    assert (flags / 2**70).tolist() == [2.0**-70, 0.0]
    assert (flags < 2**70).tolist() == [True, True]


def test_single_elements():
    x = nd.arange(6, dtype=nd.int8).reshape(2, 3).T
    before = x[-1, 0]
    x[-1, 0] = 9
    assert (before.item(), x[2, -2].item()) == (2, 9)
    with pytest.raises(IndexError, match="index 3 is out of range for axis 0 of size 3"):
        x[3, 0] = 1
    with pytest.raises(OverflowError, match="must fit int8, got 300"):
        x[0, 0] = 300
    with pytest.raises(ValueError, match="writable"):
        nd.broadcast_to(x, (3, 2))[0, 0] = 1
    assert x.tolist() == [[0, 3], [1, 4], [9, 5]]


def test_a_long_fused_program_that_fetches_ahead():
    a, b = np.random.default_rng(0).standard_normal((2, 300_001))
    got = nd.jit(lambda a, b: (a * b + a) * (b - 1) - a)(a, b)
    np.testing.assert_array_equal(np.asarray(got), (a * b + a) * (b - 1) - a)
