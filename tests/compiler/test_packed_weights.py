"""Products with a constant matrix, which plans pack once."""

import gc

import numpy as np
import pytest

import nd4py as nd
from nd4py._compiler import prepack


def steps(function, *arguments):
    return [step.op for step in function.plan(*arguments).steps]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rows", [(), (0,), (1,), (7,), (36,), (37,), (3, 50), (200,)])
@pytest.mark.parametrize(("k", "n"), [(1, 8), (5, 17), (256, 64), (300, 331), (515, 520)])
def test_the_bits_are_those_of_the_eager_product(dtype, rows, k, n):
    rng = np.random.default_rng(0)
    x, w, b = (nd.array(rng.normal(size=s).astype(dtype)) for s in ((*rows, k), (k, n), (n,)))
    assert np.array_equal(nd.jit(lambda x: x @ w)(x), x @ w)
    assert np.array_equal(nd.jit(lambda x, b: b + x @ w)(x, b[::-1]), x @ w + b[::-1])


def test_operands_of_any_layout():
    rng = np.random.default_rng(1)
    x, w = nd.asarray(rng.normal(size=(4, 70, 90))), nd.array(rng.normal(size=(50, 140)))
    got = nd.jit(lambda x: x.mT[:, ::2] @ w.T[::-2])(x)
    np.testing.assert_allclose(got, np.asarray(x.mT[:, ::2]) @ np.asarray(w.T[::-2]), atol=1e-12)


def test_a_bias_joins_a_product_that_nothing_else_reads():
    x, w, b = nd.ones((2, 3)), nd.ones((3, 200)), nd.ones(200)
    assert steps(nd.jit(lambda x: x @ w + b), x) == ["matmul"]
    both = nd.jit(lambda x: ((y := x @ w) + b, y))
    assert steps(both, x) == ["matmul", "add"]
    assert [y[0, 0].item() for y in both(x)] == [4, 3]


def test_plans_share_the_panels_and_free_them():
    w = nd.ones((64, 64))
    gc.collect()
    before = len(prepack._panels)
    function = nd.jit(lambda x: x @ w)
    for rows in (2, 3, 4):
        function(nd.ones((rows, 64)))
    assert len(prepack._panels) == before + 1
    del function
    gc.collect()
    assert len(prepack._panels) == before
