"""Kernels at sizes that cross their tile, piece and thread thresholds.

Whole numbers add up exactly in any order, so most results must equal NumPy's to the bit.
"""

import itertools
import operator

import numpy as np
import oracles
import pytest
from support import ALL, INTEGERS, LAYOUTS, REALS, assert_close, assert_same, copy_to_layout, random

import nd4py as nd

every_layout = pytest.mark.parametrize("layout", LAYOUTS)


def whole(rng, shape, dtype, high=4):
    values = rng.integers(-high, high + 1, shape, dtype=np.int32)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-high, high + 1, shape)
    return np.asarray(values).astype(dtype)


def axis_sets(rank):
    return [axes for n in range(rank + 1) for axes in itertools.combinations(range(rank), n)]


@pytest.mark.parametrize("size", [1, 7, 255, 256, 257, 1023, 1025, 16385, 32769, 1_000_003])
def test_elementwise_lengths(size, rng):
    for dtype in (np.int8, np.float16, np.float32, np.complex128):
        x, y = whole(rng, size, dtype), whole(rng, size, dtype)
        a, b = nd.asarray(x), nd.asarray(y)
        assert_same(a * b, x * y)
        assert_same(3 - a[::-1], 3 - x[::-1])
        assert_same(nd.where(a == b, 1, b), np.where(x == y, 1, y))


@every_layout
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((301, 1031), (1031,)),
        ((30011, 3), (30011, 1)),
        ((517, 1), (1, 263)),
        ((37, 41, 43), (37, 1, 43)),
        ((3, 70001), (3, 70001)),
        ((5, 3, 7, 2, 129), (3, 1, 2, 1)),
    ],
)
def test_elementwise_broadcasts(left, right, layout, rng):
    for one, other in [("f4", "f4"), ("i1", "f8"), ("u2", "i4")]:
        x, y = whole(rng, left, one), whole(rng, right, other)
        assert_same(copy_to_layout(x, layout) - nd.asarray(y), x - y)
        assert_same(copy_to_layout(y, layout) < copy_to_layout(x, "f"), y < x)
        out = copy_to_layout(np.zeros_like(x * y), layout)
        assert_same(nd.multiply(x, y, out=out), x * y)


def test_an_elements_result_does_not_depend_on_its_place(rng):
    for dtype, function in itertools.product(
        ("f4", "f8"), (nd.exp, nd.log, nd.tanh, nd.nn.softplus)
    ):
        x = nd.asarray(rng.uniform(0.1, 5, 67).astype(dtype))
        assert_same(function(x), nd.stack([function(item) for item in x]))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap_at_their_limits(dtype):
    info = np.iinfo(dtype.dtype)
    x = np.array([info.min, info.min + 1, info.max - 1, info.max, 0, 1, 2, 7], dtype.dtype)
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        for apply in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod):
            assert_same(apply(nd.asarray(x)[:, None], nd.asarray(x)), apply(x[:, None], x))
        for name in ("abs", "negative", "sign", "square", "sum", "max", "argmin"):
            assert_same(getattr(nd, name)(x), getattr(np, name)(x))
        assert_same(nd.pow(x[:, None], x[x >= 0]), x[:, None] ** x[x >= 0])


@every_layout
@pytest.mark.parametrize(
    "shape",
    [
        (300_007,),
        (4099, 67),
        (33, 4099),
        (20011, 3),
        (3, 20011),
        (131, 1031),
        (9, 131, 31),
        (5, 67, 3, 65),
        (70, 1, 70),
    ],
    ids=str,
)
def test_reductions_over_every_axis_set(shape, layout, rng):
    for dtype in ("f4", "i2"):
        x = whole(rng, shape, dtype, high=50)
        if dtype == "f4":
            x.flat[rng.integers(0, x.size, 3)] = np.nan
        a = copy_to_layout(x, layout)
        for axes in axis_sets(x.ndim):
            for name in ("sum", "max", "min", "all"):
                assert_same(getattr(a, name)(axes), getattr(x, name)(axes))
            assert_close(a.mean(axes), x.mean(axes), 1)
            kept = [axis for axis in range(x.ndim) if axis not in axes]
            merged = x.transpose(*kept, *axes).reshape(*(shape[axis] for axis in kept), -1)
            assert_same(a.argmax(axes), merged.argmax(-1))
            assert_same(a.argmin(axes), merged.argmin(-1))


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_long_reductions_of_every_dtype(dtype, rng):
    x = random(rng, (131, 301), dtype, -100, 100)
    wide = x.astype(float) if dtype.is_fp_type else x
    for axis in (None, 0, 1):
        assert_same(nd.argmax(x, axis), wide.argmax(axis))
        assert_same(nd.min(x, axis), wide.min(axis).astype(x.dtype))
        total = wide.sum(axis)
        assert_close(
            nd.sum(x, axis), total.astype(x.dtype) if dtype.is_fp_type else total, 64, cancels=True
        )


def test_reductions_of_broadcast_views(rng):
    x = np.broadcast_to(whole(rng, (70, 1, 5), "f8"), (3, 70, 130, 5))
    for axes in axis_sets(4):
        assert_same(nd.sum(x, axes), x.sum(axes))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "shape", [(1_000_003,), (333_337, 3), (15013, 67), (101, 103, 97)], ids=str
)
def test_float32_sums_are_accurate_along_every_axis(shape, order, rng):
    # Equal terms round the same way each time: a running sum of these is off by up to 1%.
    for x in (np.full(shape, 0.1, np.float32), rng.random(shape, np.float32)):
        x = np.asarray(x, order=order)
        for axes in axis_sets(x.ndim)[1:]:
            np.testing.assert_allclose(nd.sum(x, axes), x.sum(axes, dtype=float), rtol=1e-6)


def test_reductions_with_a_dtype_cast_each_element_first():
    x = np.full(1000, 0.6)
    assert_same(nd.sum(x, dtype=nd.int8), np.int8(0))
    assert_same(nd.sum([1 + 2.0**-12, -1], dtype=nd.float32), np.float32(2.0**-12))
    assert_same(nd.mean(nd.full(100_000, 100, nd.float16)), np.float16(100))


def test_the_mean_of_nothing_is_nan():
    assert_same(nd.mean(nd.zeros((0, 2)), 0), np.full(2, np.nan))
    mean = nd.mean(nd.zeros(0, nd.complex64)).item()
    assert np.isnan([mean.real, mean.imag]).all()


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
def test_matmul_edges(dtype, rng):
    for m, k, n in itertools.product(
        [1, 2, 5, 6, 7, 13, 32],
        [1, 3, 8, 17, 64, 67],
        [1, 2, 3, 4, 8, 15, 16, 17, 24, 32, 33, 48, 65],
    ):
        x, y = whole(rng, (m, k), dtype), whole(rng, (k, n), dtype)
        for one, other in itertools.product("CF", repeat=2):
            assert_same(nd.matmul(x.copy(one), y.copy(other)), x @ y)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((197, 531), (531, 263)),
        ((1031, 9), (9, 7)),
        ((5, 9), (9, 4111)),
        ((7, 20011), (20011, 5)),
        ((100_003,), (100_003,)),
        ((517, 263), (263,)),
        ((263,), (263, 517)),
        ((3, 9001), (9001,)),
        ((3, 9001), (9001, 3)),
        ((529, 300), (300, 2)),
        ((40, 9001), (9001, 4)),
        ((3, 70, 65), (3, 65, 3)),
        ((2, 300), (300, 529)),
        ((5, 2, 70), (5, 70, 33)),
        ((9001,), (2, 9001, 3)),
        ((67, 5, 9), (9, 11)),
        ((67, 1, 9), (9,)),
        ((13, 9), (67, 9, 11)),
        ((3, 1, 50, 70), (4, 70, 131)),
        ((2, 3, 9001), (2, 9001, 2)),
        ((131, 8200), (8200, 131)),
    ],
    ids=str,
)
def test_matmul_shapes(left, right, rng):
    for turn, dtype in enumerate(["f4", "f8", "i4", "c8"]):
        x, y = whole(rng, left, dtype), whole(rng, right, dtype)
        wide = complex if dtype == "c8" else float
        want = (x.astype(wide) @ y.astype(wide)).astype(dtype)
        for place, layout in enumerate(LAYOUTS if x.size < 10**6 else ["c"]):
            assert_same(
                copy_to_layout(x, layout) @ copy_to_layout(y, LAYOUTS[(place + turn) % 4]), want
            )


def test_matmul_of_broadcast_views_and_special_values(rng):
    x, y = whole(rng, (1, 40), "f4"), whole(rng, (40, 1), "f4")
    x, y = np.broadcast_to(x, (3, 20, 40)), np.broadcast_to(y, (40, 30))
    assert_same(nd.matmul(x, y), x @ y)
    x, y = whole(rng, (7, 19), "f4"), whole(rng, (19, 21), "f4")
    x[2, 18], y[0, 20] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        assert_same(nd.matmul(x, y), (x[:, :, None] * y).sum(1))
    for dtype in ("i1", "u2", "u4", "i8", "u8", "?"):
        x, y = (rng.integers(0, 2**63, shape).astype(dtype) for shape in [(9, 256), (256, 7)])
        assert_same(nd.matmul(x, y), x @ y)


def test_long_float32_products_are_accurate(rng):
    x = rng.random((2, 1_000_003), np.float32)
    np.testing.assert_allclose(nd.matmul(x, x.T), x.astype(float) @ x.T.astype(float), rtol=2e-6)
    np.testing.assert_allclose(nd.matmul(x[0], x[1]), x[0].astype(float) @ x[1], rtol=2e-6)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(517, 263), (3, 20011), (37, 33, 35), (2, 9, 3, 130)], ids=str)
def test_transposing_copies(shape, dtype, rng):
    x = whole(rng, shape, dtype, 100)
    for axes in itertools.permutations(range(x.ndim)):
        view = nd.transpose(x, axes)
        assert_same(view.copy(), x.transpose(axes))
        assert_same(
            nd.asarray(view[::-1], nd.complex128, "C"), x.transpose(axes)[::-1].astype(complex)
        )


@every_layout
@pytest.mark.parametrize("shape", [(1009,), (211, 3), (53, 5), (41, 17), (7, 53, 67)], ids=str)
def test_take_and_its_gradient(shape, layout, rng):
    for axis, dtype in itertools.product([None, *range(len(shape))], ["u1", "f2", "f4", "f8"]):
        x = whole(rng, shape, dtype, 100)
        size = np.size(x, axis)
        indices = rng.integers(-size, size, 60_000 * size // x.size)
        a, taken = copy_to_layout(x, layout), x.take(indices, axis)
        assert_same(a.take(copy_to_layout(indices, layout), axis), taken)
        if dtype != "u1":
            weights = whole(rng, taken.shape, dtype)
            grad = nd.grad(lambda a, *rest: (a.take(*rest[:2]) * rest[2]).sum())(
                a, indices, axis, weights
            )
            assert_same(grad, oracles.untake(weights, indices, x, axis))


def test_the_gradient_of_an_index_that_repeats_often_is_accurate():
    grad = nd.grad(lambda x: (x.take(nd.zeros(10**6, nd.int32)) * 0.1).sum())(
        nd.ones(2, nd.float32)
    )
    assert_close(grad, np.array([1e5, 0], np.float32), 1)


@pytest.mark.parametrize("axis", [0, 1, 2, None])
def test_concat(axis, rng):
    parts = []
    for dtype, size in zip(
        [t for t in ALL if t is not nd.bfloat16], itertools.cycle([1, 0, 37, 3])
    ):
        shape = [size if place == axis else 29 for place in range(3)]
        parts.append(random(rng, shape, dtype))
    for chosen in (parts, parts[:5], [parts[2]] * 11):
        arrays = [copy_to_layout(x, layout) for x, layout in zip(chosen, itertools.cycle(LAYOUTS))]
        assert_same(nd.concat(arrays, axis), np.concatenate(chosen, axis))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_pass_that_outgrows_the_caches(compiled):
    """Its results go straight to memory, in whole cache lines but for the ends."""
    x = np.arange(2**21 + 3, dtype=float)
    a, b, out = nd.asarray(x), nd.asarray(x + 1), nd.full(x.size + 2, -1.0)
    if compiled:
        out[1:-1] = nd.jit(lambda a, b: abs(a) * b)(a, b)
    else:
        nd.multiply(a, b, out=out[1:-1])
    assert_same(out, np.concatenate([[-1], x * (x + 1), [-1]]))
