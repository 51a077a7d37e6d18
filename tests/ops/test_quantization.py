"""Grouped weights, and exact products of 8-bit integers."""

import itertools

import numpy as np
import pytest

import nd4py as nd
from nd4py._ops.quantization import grouped_matmul, integer_matmul


def expand(codes, scales, biases, bits):
    codes = (np.asarray(codes)[..., None] >> np.arange(0, 8, bits)) & (2**bits - 1)
    groups = codes.reshape(*scales.shape, -1) * np.asarray(scales, float)[..., None]
    return (groups + np.asarray(biases)[..., None]).reshape(*scales.shape[:-1], -1)


@pytest.mark.parametrize(("bits", "group"), list(itertools.product((2, 4, 8), (4, 16, 32, 96))))
def test_weights_come_back_within_half_a_step(bits, group):
    w = np.random.default_rng(0).normal(size=(2, 3, 3 * group)).astype(np.float32)
    w[0, 0] = 7
    codes, scales, biases = nd.quantize(w, bits, group)
    assert (codes.dtype, codes.shape) == (nd.uint8, (2, 3, 3 * group * bits // 8))
    assert (scales.dtype, scales.shape, biases.shape) == (nd.float32, (2, 3, 3), (2, 3, 3))
    back = np.asarray(nd.dequantize(codes, scales, biases, bits))
    np.testing.assert_allclose(back, expand(codes, scales, biases, bits), atol=1e-6)
    assert (abs(back - w) <= np.repeat(scales, group, -1) * 0.5001).all()


@pytest.mark.parametrize(
    ("bits", "group"), list(itertools.product((2, 4, 8), (12, 16, 32, 64, 96)))
)
@pytest.mark.parametrize("rows", [(), (1,), (2, 3), (7,), (400,)])
def test_a_product_is_that_with_the_expanded_weights(bits, group, rows):
    rng = np.random.default_rng(0)
    for groups, outputs in ((1, 1), (3, 70), (10, 7)):
        weights = nd.quantize(
            rng.normal(size=(outputs, groups * group)).astype(np.float32), bits, group
        )
        x = rng.normal(size=(*rows, 2 * groups * group)).astype(np.float32)[..., ::2]
        got = nd.quantized_matmul(x, *weights, bits)
        assert got.dtype is nd.float32
        np.testing.assert_allclose(got, x @ expand(*weights, bits).T, atol=2e-4)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize(
    ("dtype", "bits", "centre"), [("uint8", 4, 8), ("uint8", 8, 128), ("int8", 8, 0)]
)
def test_codes_around_a_centre(rows, dtype, bits, centre):
    rng = np.random.default_rng(0)
    codes, scales = rng.integers(0, 256, (9, 48)).astype(dtype), rng.random((9, 3), np.float32)
    x = rng.normal(size=(rows, 48 * 8 // bits)).astype(np.float32)
    whole = expand(codes, scales, -centre * scales.astype(float), bits)
    whole = codes * np.repeat(scales, 16, 1) if dtype == "int8" else whole
    got = grouped_matmul(x, codes, scales, scales, bits, centre, False)
    np.testing.assert_allclose(got, x.astype(float) @ whole.T, atol=2.0**bits * 2e-5)


@pytest.mark.parametrize("factor", [1e-36, 1e35, np.inf, np.nan])
def test_extreme_rows_keep_their_digits(factor):
    weights = nd.quantize(np.random.default_rng(0).random((5, 64), np.float32) + 1, 4, 32)
    x = np.full((1, 64), factor, np.float32)
    np.testing.assert_allclose(
        nd.quantized_matmul(x, *weights, 4), x @ expand(*weights, 4).T, rtol=1e-5
    )


def test_other_types_transformations_and_files(tmp_path):
    rng = np.random.default_rng(0)
    codes, scales, biases = weights = nd.quantize(rng.normal(size=(5, 8)), 4, 4)
    x, whole = rng.normal(size=(3, 8)), expand(*weights, 4)
    np.testing.assert_allclose(
        nd.vmap(lambda x: nd.quantized_matmul(x, *weights, 4))(x), x @ whole.T
    )
    assert nd.quantized_matmul(nd.asarray(x, nd.bfloat16), *weights, 4).dtype is nd.bfloat16
    losses = [
        lambda x, *p: (nd.quantized_matmul(x, codes, *p, 4) ** 2).sum(),
        lambda x, *p: ((x @ nd.dequantize(codes, *p, 4).T) ** 2).sum(),
    ]
    for got, want in zip(*(nd.grad(f, (0, 1, 2))(x, scales, biases) for f in losses), strict=True):
        np.testing.assert_allclose(got, want)
    sd = nd.SameDiff()
    nd.quantized_matmul(sd.placeholder("x", nd.float64, (None, 8)), *weights, 4).rename("y")
    sd.save(tmp_path / "g.ndg")
    np.testing.assert_allclose(
        nd.SameDiff.load(tmp_path / "g.ndg").output({"x": x}, "y")["y"], x @ whole.T
    )


WEIGHTS = nd.quantize(nd.ones((2, 8)), 4, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nd.quantize(nd.ones((2, 8)), 3, 4), "quantize: bits must be 2, 4 or 8, got 3"),
        (lambda: nd.quantize(nd.ones((2, 8))), "group_size must divide the 8 columns.*got 64"),
        (lambda: nd.quantize(nd.ones((2, 9)), 4, 3), "must fill whole bytes"),
        (lambda: nd.quantize([[1.0, nd.nan]], 4, 2), "an infinity or a NaN, got 1"),
        (lambda: nd.quantize([[1, 2]], 4, 2), "w must be floats, got int64"),
        (lambda: nd.dequantize(*WEIGHTS, 4, 8), r"scales must have shape \(2, 1\), got \(2, 2\)"),
        (lambda: nd.quantized_matmul(nd.ones(16), *WEIGHTS, 4), "x must have 8 columns"),
        (lambda: nd.quantized_matmul(nd.ones(8), *WEIGHTS, bits=8), "x must have 4 columns"),
        (
            lambda: nd.quantized_matmul(nd.ones(8), nd.ones((2, 4)), *WEIGHTS[1:], 4),
            "w must be the uint8",
        ),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(("left", "right"), list(itertools.product(("uint8", "int8"), repeat=2)))
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (1, 1, 64),
        (2, 37, 65),
        (5, 16, 127),
        (8, 24, 128),
        (13, 50, 200),
        (41, 9, 67),
        (400, 3, 1000),
        (3, 3, 9),
    ],
)
def test_integer_products_are_exact(left, right, m, n, k):
    rng = np.random.default_rng(0)

    def draw(dtype, *shape, extreme=False):
        limits = np.iinfo(dtype)
        ends = rng.choice([limits.min, limits.max], shape)
        return np.asarray(
            ends if extreme else rng.integers(limits.min, limits.max + 1, shape), dtype
        )

    for extreme, zeros in itertools.product((False, True), (((), ()), ((m, 1), (n,)))):
        a, b = draw(left, 2, m, k, extreme=extreme), draw(right, n, k, extreme=extreme).T
        a_zero, b_zero = draw(left, *zeros[0]), draw(right, *zeros[1])
        want = (a.astype(int) - a_zero) @ (b.astype(int) - b_zero)
        for layout in (b, b.copy(order="C")):
            got = integer_matmul(a, layout, a_zero, b_zero)
            assert got.dtype is nd.int32
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(("a_order", "b_order"), list(itertools.product("CF", repeat=2)))
@pytest.mark.parametrize(
    ("m", "n", "k"), [(48, 48, 48), (49, 130, 51), (301, 67, 1025), (50, 50, 8301)]
)
def test_products_of_bfloat16_are_summed_in_float32(a_order, b_order, m, n, k):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-100, 100, (m, k)), rng.integers(-10, 10, (k, n))
    left, right = (
        nd.asarray(a, nd.bfloat16, order=a_order),
        nd.asarray(b, nd.bfloat16, order=b_order),
    )
    for got, want in (
        (left @ right, a @ b),
        (left[1:, 1:] @ right[1:], a[1:, 1:] @ b[1:]),
        (right.T @ right, b.T @ b),
        (nd.stack([left, -left]) @ nd.stack([right, right]), np.stack([a @ b, -a @ b])),
    ):
        assert nd.array_equal(got, nd.asarray(want, nd.float32).astype(nd.bfloat16))


@pytest.mark.parametrize(("small", "other"), [(-130, 100), (-65, -65), (-56, -56)])
def test_products_of_bfloat16_keep_subnormal_terms_and_sums(small, other):
    a, b = nd.zeros((2, 64, 64), nd.bfloat16), nd.zeros((2, 64, 64), nd.bfloat16)
    a[1, 63, 63], b[1, 63, 5] = 2.0**small, 2.0**other
    assert float((a @ b)[1, 63, 5]) == float((b.mT @ a.mT)[1, 5, 63]) == 2.0 ** (small + other)


def test_an_infinity_spoils_only_its_own_sums_of_bfloat16():
    a, b = nd.ones((50, 51), nd.bfloat16), nd.ones((51, 50), nd.bfloat16)
    a[3, 50], a[4, 0], b[50, 7] = np.inf, -np.inf, np.nan
    want = np.full((50, 50), 51.0)
    want[3], want[4], want[:, 7] = np.inf, -np.inf, np.nan
    np.testing.assert_array_equal((a @ b).astype(nd.float32), want)


@pytest.mark.parametrize("dtype", [nd.float16, nd.bfloat16])
@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 5, 16), (4, 1030, 576), (2, 7, 9008), (3, 9, 100), (20, 300, 64)]
)
def test_weights_of_16_bits_are_widened_as_they_are_read(dtype, m, n, k):
    rng = nd.random.default_rng(0)
    x, w = rng.normal(size=(m, k)).astype(nd.float32), rng.normal(size=(n, k)).astype(dtype)
    want = x.astype(nd.float64) @ w.astype(nd.float64).T
    compiled = nd.jit(lambda x, w: x @ w.astype(nd.float32).T)
    assert [step.op for step in compiled.plan(x, w).steps] == ["transpose", "matmul"]
    for got in (x @ w.T, compiled(x, w)):
        np.testing.assert_allclose(got, want, atol=2e-4)
