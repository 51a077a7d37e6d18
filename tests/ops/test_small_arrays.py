"""The fast paths for eager arrays, beside NumPy and beside the compositions that traces take."""

import itertools

import numpy as np
import pytest
from support import (
    ALL,
    LAYOUTS,
    assert_close,
    assert_identical,
    assert_same,
    copy_to_layout,
    random,
)

import nd4py as nd

DTYPES = (nd.bool, nd.uint8, nd.int64, nd.float16, nd.float32, nd.float64, nd.complex128)
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, 1.000001, -2.5, 1e38]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check(function, *values, layouts=("c", "reversed"), compare=assert_same):
    """Check `function(xp, *arrays)` against NumPy, and to the bit against its trace."""
    with np.errstate(all="ignore"):
        want = function(np, *values)
    traced = nd.jit(lambda *arrays: function(nd, *arrays))
    for layout in layouts:
        arrays = [copy_to_layout(x, layout) for x in values]
        results = function(nd, *arrays), want, traced(*arrays)
        parts = results if isinstance(want, tuple) else [[result] for result in results]
        for got, expected, composed in zip(*parts, strict=True):
            if compare:
                compare(got, expected)
            assert_identical(got, composed)


def test_keys_that_mix_arrays_and_slices(rng):
    x = random(rng, (3, 3, 3), nd.float32)
    entries = [slice(None), slice(2, 0, -1), None, ..., -1, True, [0, 2], [], np.array([[1], [-3]])]
    entries += [np.array([True, False, True]), np.array([True, False]), np.eye(3) > 0, [3]]
    arrays = [copy_to_layout(x, layout) for layout in LAYOUTS]
    for turn, key in enumerate(k for n in (1, 2, 3) for k in itertools.product(entries, repeat=n)):
        ours = tuple(nd.asarray(k) if isinstance(k, np.ndarray) else k for k in key)
        if any(isinstance(k, list) and not k for k in key) and len(key) > 1:
            continue  # NumPy checks no index once a result is empty
        try:
            want = x[key]
        except IndexError:
            with pytest.raises(IndexError, match=r"^index: "):
                arrays[turn % 4][ours]
        else:
            assert_same(arrays[turn % 4][ours], want)


def test_a_gather_is_a_new_array(rng):
    x = nd.asarray(random(rng, (3, 4), nd.float64))
    x.setflags(write=False)
    part = x[1:, [0, 1]]
    part[...] = 9
    assert not (x == 9).any()
    check(lambda _, x, j: x[1:, j], np.asarray(x), np.array([3, -1, 0]), layouts=LAYOUTS)


@pytest.mark.parametrize("dtype", [nd.bool, nd.uint8, nd.int16, nd.int64])
@pytest.mark.parametrize("length", [0, 1, 17, 9000])
def test_bincount(rng, dtype, length):
    ids, weights = random(rng, length, dtype, 0, 9), random(rng, length, nd.float32)
    check(lambda xp, x: (xp.bincount(x), xp.bincount(x, minlength=12)), ids)
    if length:
        check(lambda xp, x, w: xp.bincount(x, w), ids, weights)


@pytest.mark.parametrize("dtype", DTYPES)
def test_repeat_tile_and_pad(rng, dtype):
    x, counts = random(rng, (3, 4), dtype), np.array([2, 0, 1, 3], np.uint8)
    check(lambda xp, x, n: (xp.repeat(x, n, 1), xp.repeat(x, 2), xp.repeat(x, 0, 0)), x, counts)
    check(lambda xp, x: (xp.tile(x, (2, 1, 3)), xp.tile(x, 17), xp.tile(x, 0)), x, layouts=LAYOUTS)
    modes = "constant", "edge", "reflect", "symmetric", "wrap"
    check(lambda xp, x: tuple(xp.pad(x, ((0, 2), (7, 1)), mode) for mode in modes), x)
    for layout in LAYOUTS:
        for result in (
            nd.tile(copy_to_layout(x, layout), 2),
            nd.repeat(copy_to_layout(x, layout), 2, 0),
        ):
            assert result.flags.writeable


def test_eye_and_diag(rng):
    for rows, columns, k, order in itertools.product(range(4), range(4), range(-5, 6), "CF"):
        got = nd.eye(rows, columns, k, nd.int8, order)
        assert_same(got, np.eye(rows, columns, k, np.int8))
        assert got.flags.f_contiguous if order == "F" else got.flags.c_contiguous
    assert not nd.eye(2, k=-(10**30)).any()
    for dtype, length in itertools.product(DTYPES, (0, 1, 3)):
        check(lambda xp, x: tuple(xp.diag(x, k) for k in (-2, 0, 1)), random(rng, length, dtype))


@pytest.mark.parametrize("ends", [(0, 1), (2.5, -7), (3, 3), (-1e308, 1e308), (0, np.inf)])
def test_linspace_of_numbers_is_that_of_arrays(ends):
    for num, endpoint in itertools.product((0, 1, 2, 7), (False, True)):
        got = nd.linspace(*ends, num, endpoint, True)
        want = nd.linspace(*(nd.asarray(float(end)) for end in ends), num, endpoint, True)
        assert_identical(got[0], want[0])
        assert_identical(got[1], want[1])


@pytest.mark.parametrize("points", [1, 2, 6])
def test_interp(rng, points):
    knots = np.sort(rng.integers(-3, 4, points))
    x = np.concatenate([SPECIAL, knots, rng.uniform(-4, 4, 9001)])
    for dtype in nd.int8, nd.float32, nd.complex128:
        values = random(rng, points, dtype)
        check(lambda xp, *a: xp.interp(*a), x[1:], knots, values, compare=assert_close)
    for _ in range(4):
        values = rng.choice(SPECIAL, points)
        check(lambda xp, *a: (xp.interp(*a), xp.interp(*a, 7, 8)), x, knots, values, compare=None)
    check(lambda xp, *a: xp.interp(*a), np.zeros((0, 2)), knots, knots)
    assert hash(nd.interp(9, knots, knots)) == hash(knots[-1])  # only scalars have one


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("tolerances", [(), (0, 0), (0.5, 1), (-1.0, 0.0)])
def test_isclose(rng, dtype, tolerances):
    for shape in (), (0,), (9, 9), (20_001,):
        a, b = (np.asarray(rng.choice(SPECIAL, shape), dtype) for _ in range(2))

        def compare(xp, a, b):
            pairs = (a, b), (a, 1.0), (np.inf, b), (a, np.inf)
            results = (xp.isclose(*pair, *tolerances) for pair in pairs)
            return *results, xp.isclose(a, b, *tolerances, equal_nan=True)

        check(compare, a, b, layouts=("c", "f"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_isclose_casts_and_broadcasts(rng, dtype):
    table, row = random(rng, (3000, 3), dtype), random(rng, 3, dtype)
    for other in row, table[:, :1], row[:1], row.reshape(3, 1, 1):
        check(
            lambda xp, a, b: (xp.isclose(a, b, 0, 1), xp.isclose(b, a, 0.25, 0)),
            table,
            other,
            compare=None if dtype is nd.float16 else assert_same,  # NumPy rounds each step
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_einsum(rng, dtype):
    cases = "ij,jk->ik ij,kj->ki ij,j ij,ij->i i,i i,j->ji ...j,jk ij->ji ij->j ij-> ii ij,jk->i ,i"
    for subscripts in cases.split():
        terms = subscripts.partition("->")[0].replace("...", "ab").split(",")
        values = [np.round(random(rng, (3,) * len(term), nd.float64)) for term in terms]
        values = [np.asarray(abs(x)).astype(dtype.dtype) for x in values]
        check(lambda xp, *arrays, s=subscripts: xp.einsum(s, *arrays), *values, compare=None)
        assert_same(nd.einsum(subscripts, *map(nd.asarray, values)), np.einsum(subscripts, *values))


def test_einsum_broadcasts_and_views(rng):
    for shapes in ((1, 3), (2, 3)), ((2, 1), (2, 3)), ((0, 3), (0, 3)), ((2, 0), (2, 0)):
        values = (random(rng, shape, nd.int64) for shape in shapes)
        check(lambda xp, a, b: xp.einsum("ij,ij->i", a, b), *values)
    x = nd.zeros((2, 3))
    nd.einsum("ij->ji", x)[2, 1] = 1
    assert x[1, 2] == 1


@pytest.mark.parametrize("dtype", [nd.int8, nd.float16, nd.float32, nd.float64])
def test_one_quantile_is_that_of_a_list(rng, dtype):
    x = random(rng, (3, 6), dtype)
    if dtype.is_fp_type:
        x[0, 1], x[1, :2] = np.nan, np.inf
    methods = "linear", "midpoint", "averaged_inverted_cdf", "hazen", "median_unbiased"
    for method, q, axis in itertools.product(methods, (0, 0.3, 0.5, 1), (None, 0, 1)):
        got = nd.quantile(x, q, axis, method=method)
        finite = np.nan_to_num(x, nan=1, posinf=2)
        ours = nd.quantile(finite, q, axis, method=method)
        assert_identical(ours, nd.nanquantile(finite, q, axis, method=method))
        assert_same(nd.isnan(got), np.isnan(x).any(axis))
    check(lambda xp, x: xp.median(x, 1, keepdims=True), x, compare=assert_close)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(0,), (1,), (4, 5)])
def test_unique(rng, dtype, shape):
    x = random(rng, shape, nd.int8, 0, 4).astype(dtype.dtype)
    if dtype.kind in "fc":
        x[x == 1] = np.nan
    check(lambda xp, x: xp.unique(x, True, True, True), x)


def test_digitize(rng):
    x = np.array(SPECIAL)
    for bins, right in itertools.product(([-1, 0, 1], [1, 1, 0], [2]), (False, True)):
        check(lambda xp, x, bins, right=right: xp.digitize(x, bins, right), x, np.array(bins))
        check(lambda xp, x, bins=bins, right=right: xp.digitize(x, bins, right), x)
        assert nd.digitize(0.5, bins, right) == np.digitize(0.5, bins, right)


def test_promotion():
    for a, b in itertools.product(ALL, (*ALL, True, 1, 2**63, 1.5, 1j)):
        other = nd.zeros(1, b) if isinstance(b, nd.DataType) else type(b)(1)
        assert nd.result_type(a, b) is nd.where(True, nd.zeros(1, a), other).dtype


def test_captured_arrays_are_read_again():
    ids, table = nd.asarray([0, 1, 1]), nd.asarray([0.0, 1.0, 2.0])

    def compute(x):
        parts = nd.bincount(ids, minlength=3), nd.repeat(table, ids)[:1], table[None, ids][0]
        more = nd.interp(0.5, table, table * table), nd.isclose(table, 1.0), nd.diag(table)[1]
        return x + sum(parts) + sum(more) + nd.einsum("i,i", table, table)

    compiled = nd.jit(compute)
    for _ in range(2):
        assert_same(compiled(nd.zeros(3)), compute(nd.zeros(3)))
        ids[0], table[1] = 2, 0.25


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "bincount: x must not be negative", lambda v: nd.bincount(v - 1)),
        (ValueError, "bincount: x must not be neg", lambda v: nd.bincount(~v.astype(nd.uint64))),
        (ValueError, "bincount: weights must have", lambda v: nd.bincount(v, v[1:])),
        (ValueError, "bincount: minlength must be at", lambda v: nd.bincount(v, minlength=-1)),
        (ValueError, "repeat: repeats must be at least 0", lambda v: nd.repeat(v, v - 1)),
        (ValueError, "repeat: repeats must broadcast", lambda v: nd.repeat(v, v[1:])),
        (ValueError, "interp: fp must have the shape", lambda v: nd.interp(v, v, v[1:])),
        (ValueError, "interp: the number of points", lambda v: nd.interp(v, v[:0], v[:0])),
        (ValueError, "isclose: ", lambda v: nd.isclose(v, v[1:])),
        (ValueError, "einsum: the axes labelled 'i'", lambda v: nd.einsum("i,i", v, v[1:])),
        (ValueError, r"einsum: operand 0 .* shape \(3,\)", lambda v: nd.einsum("ij", v)),
        (ValueError, "einsum: 'i,i' needs 2 operands", lambda v: nd.einsum("i,i", v)),
        (ValueError, "quantile: q must be from 0 to 1", lambda v: nd.quantile(v, 1.5)),
    ],
)
def test_errors(error, message, call):
    with pytest.raises(error, match=message):
        call(nd.arange(3))


def test_einsum_keeps_a_path_for_each_shape(rng):
    cases = "ij,jk,kl ii,ij,j->j iji->j bij,bjk,bk->bi ij,ij->ij ab,ab->a i,j,k->kji abc,cd,e->db iij,jkk"
    for subscripts, _ in itertools.product(cases.split(), range(4)):
        sizes = dict(zip("abcdeijkl", rng.integers(0, 5, 9), strict=True), a=rng.choice([2, 400]))
        terms = subscripts.partition("->")[0].split(",")
        values = [rng.integers(-3, 4, [sizes[k] for k in term]) * (1 + 2j) for term in terms]
        assert_same(nd.einsum(subscripts, *map(nd.asarray, values)), np.einsum(subscripts, *values))
    x = nd.zeros((2, 2))
    nd.einsum("ii->i", x)[:] = 1
    assert_same(x, np.eye(2))
