"""Gradients where finite differences cannot judge: kinks, ties, zeros and mixed types."""

import math

import numpy as np
import pytest
from support import FLOATS, assert_same

import nd4py as nd

nan, inf = math.nan, math.inf


@pytest.mark.parametrize(
    ("function", "x", "want"),
    [
        (nd.abs, [-2, 0, 2], [-1, 0, 1]),
        (nd.nn.relu, [-2, 0, 2], [0, 0, 1]),
        (lambda x: nd.maximum(x, 1), [0, 1, 2, nan], [0, 0.5, 1, 1]),
        (lambda x: nd.minimum(1, x), [0, 1, 2, nan], [1, 0.5, 0, 1]),
        (lambda x: nd.maximum(x, x), [1, nan], [1, 1]),
        (nd.max, [3, 1, 3], [0.5, 0, 0.5]),
        (nd.min, [3, nan, 1], [0, 1, 0]),
        (lambda x: x**0, [0, 2], [0, 0]),
        (lambda x: x**2, [0, -3], [0, -6]),
        (lambda x: x ** nd.asarray([0, 1, 2], nd.uint8), [0, 0, 0], [0, 1, 0]),
        (lambda x: 0**x, [1, 2], [0, 0]),
        (nd.sqrt, [0, 4], [inf, 0.25]),
        (nd.tanh, [-inf, 0, inf], [0, 1, 0]),
        (nd.nn.sigmoid, [-inf, 0, inf], [0, 0.25, 0]),
        (nd.nn.softplus, [-inf, 0, inf], [0, 0.5, 1]),
        (lambda x: nd.nn.log_softmax(x)[0], [0, 0, -inf], [0.5, -0.5, 0]),
        (lambda x: x * nd.stop_gradient(x) + nd.sign(x) + x // 1, [3], [3]),
        (lambda x: x * nd.asarray([[1, 2], [3, 4]]), [1, 1], [4, 6]),
        (lambda x: nd.concat([x, nd.ones(1)]), [1], [1]),
    ],
)
def test_gradient(function, x, want):
    gradient = nd.grad(lambda x: function(x).sum())
    for dtype in FLOATS:
        for run in (gradient, nd.jit(gradient)):
            assert_same(run(nd.asarray(x, dtype)), np.array(want, dtype.dtype))


def test_gradients_of_complex_numbers_follow_jax():
    assert nd.grad(lambda x: nd.abs(x * 1j))(2.0) == 1
    assert nd.grad(lambda z: z.real**2 + z.imag**2)(3 + 4j) == 6 - 8j


def test_sigmoid_cross_entropy_is_smooth_at_zero():
    def loss(p):
        return nd.loss.sigmoid_cross_entropy(0.25, p)

    derivatives = []
    for _ in range(4):
        loss = nd.grad(loss)
        derivatives.append(loss(0.0).item())
    assert derivatives == [0.25, 0.25, 0.0, -0.125]
