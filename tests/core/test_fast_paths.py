"""Each fast path gives the bits of the general one, which NumPy vouches for."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import nd4py as nd

RNG = np.random.default_rng(7)
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 1e-42, -3e38, 0.1]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_same(got, want):
    got, want = np.asarray(got), np.asarray(want)
    np.testing.assert_array_equal(got, want, strict=True)
    if want.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got) & (got == 0), np.signbit(want) & (want == 0))


def integers(dtype, n):
    info = np.iinfo(dtype)
    edges = np.array([info.min, info.min + 1, info.max - 1, info.max, 0, 1, 2, 3, 7], dtype)
    spread = RNG.integers(info.min, info.max, n, dtype) >> RNG.integers(0, info.bits, n, dtype)
    return np.concatenate([edges, -edges, spread])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_by_one_number_and_by_many(dtype):
    a = integers(dtype, 600)
    for b in (a[:150, None], *a[:150, None]):
        assert_same(nd.asarray(a) // nd.asarray(b), a // b)
        assert_same(nd.asarray(a) % nd.asarray(b), a % b)
    assert_same(abs(nd.asarray(a)), abs(a))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_shifts_by_one_count(dtype):
    a = integers(dtype, 5000)
    for count in (0, 1, 7, 8, 15, 16, 63, 64, 100):
        assert_same(nd.asarray(a) >> count, a >> count)
        assert_same(nd.asarray(a) << count, a << count)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_shifted_strided_and_reversed_copies(dtype):
    a = RNG.integers(0, 99, 300_003).astype(dtype)
    x = nd.asarray(a, copy=True)
    assert_same(nd.roll(x, 3), np.roll(a, 3))
    for step in (2, 3, -1, -2):
        assert_same(x[1::step].copy(), a[1::step])
    assert_same(x.reshape(3, -1) + x[:3, None], a.reshape(3, -1) + a[:3, None])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers(dtype):
    a = integers(dtype, 1200)
    for exponent in (0, 1, 2, 3, 6, 11, 127):
        x = nd.asarray(a.copy())
        x **= exponent
        assert_same(x, a**exponent)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_float_remainders_are_exact(dtype):
    b = (RNG.normal(size=4096) * 10.0 ** RNG.integers(-40, 25, 4096)).astype(dtype)
    for most in (4, 10**6, 10**12):
        near = b * RNG.integers(-most, most, 4096).astype(dtype)
        for a in (near, np.nextafter(near, 0), np.nextafter(near, np.inf), near * np.float32(0.3)):
            assert_same(nd.asarray(a) % nd.asarray(b), a % b)
            assert_same(nd.asarray(a) // nd.asarray(b), a // b)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("exponent", [2, 0.5, -1])
def test_a_power_does_not_depend_on_its_neighbours(dtype, exponent):
    x = np.concatenate([SPECIAL, RNG.normal(size=700)]).astype(dtype)
    mixed = nd.asarray(x[:, None]) ** nd.asarray([exponent, 3], dtype)
    assert_same(nd.asarray(x) ** exponent, mixed[:, 0])
    assert_same(mixed[10:, 0], x[10:] ** exponent)
    assert (nd.asarray([-0.0, -np.inf], dtype) ** 0.5).tolist() == [0.0, np.inf]


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_products_and_sizes(dtype):
    z = RNG.normal(size=3000).view("complex128").astype(dtype)
    w = z[::-1].copy()
    want = (z.real * w.real - z.imag * w.imag) + 1j * (z.real * w.imag + z.imag * w.real)
    z[700] = complex(np.inf, np.nan)
    got = np.asarray(nd.asarray(z) * nd.asarray(w))
    assert np.isinf(got[700])
    assert_same(np.delete(got, 700), np.delete(want, 700))
    limits = np.finfo(dtype)
    for unit in (limits.smallest_subnormal, 1, 2.0 ** (limits.maxexp - 3)):
        assert abs(nd.asarray(complex(3 * unit, -4 * unit), dtype)).item() == 5 * unit
    assert abs(nd.asarray(z))[700].item() == np.inf


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize(("k", "n"), [(1, 40), (7, 33), (256, 64), (600, 2100)])
def test_one_row_has_the_bits_of_a_row_among_many(dtype, k, n):
    a, b = (nd.asarray((RNG.normal(size=s) * 9).astype(dtype)) for s in ((8, k), (k, n)))
    assert_same(a[3] @ b, (a @ b)[3])
    assert_same(a[3, ::-1] @ b[::-1], (a[:, ::-1] @ b[::-1])[3])


@pytest.mark.parametrize("n", [2, 8, 9, 500, 5000])
@pytest.mark.parametrize("span", [1, 5, 2047, 2048, 2049])
def test_argsort_of_few_sorted_and_narrow_keys(n, span):
    keys = RNG.integers(-3, span - 3, n)
    for x in (keys, np.sort(keys), keys.astype("float32"), keys + (2**63 - span)):
        assert_same(nd.argsort(x), np.argsort(x, stable=True))
        assert_same(nd.argsort(x, descending=True), np.argsort(-x, stable=True))
        assert_same(nd.top_k(x, 2).indices, np.argsort(-x, stable=True)[:2])


@pytest.mark.parametrize("side", ["left", "right"])
def test_searches_for_and_among_nans(side):
    table, values = np.sort(SPECIAL * 2), np.array(SPECIAL * 3)
    for end in range(len(table) + 1):
        assert_same(
            nd.searchsorted(table[:end], values, side), table[:end].searchsorted(values, side)
        )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_isin_by_table(dtype):
    values = integers(dtype, 600)
    for members in (values[4:9], values[:2], values[2:4], values[:30], -values[5:9]):
        assert_same(nd.isin(values, members), [x in members.tolist() for x in values.tolist()])


def test_counts_of_bools_whatever_their_bytes():
    flags = RNG.integers(0, 256, (5, 9001), "uint8") * (RNG.random((5, 9001)) < 0.9)
    x = nd.asarray(flags.view(bool))
    for part in (slice(None), slice(241), slice(16)):
        assert_same(nd.sum(x[:, part].copy(), 1), np.count_nonzero(flags[:, part], 1))


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32", "float64"])
def test_nan_extremes_in_one_pass(dtype):
    x = np.where(RNG.random((70, 300)) < 0.5, np.nan, RNG.normal(size=(70, 300))).astype(dtype)
    x[3], x[:, 5] = np.nan, np.nan
    for name in ("nanmax", "nanmin"):
        for axis in (None, 0, 1):
            got = getattr(nd, name)(x, axis).astype(nd.float64)
            assert_same(got, getattr(np, name)(x.astype("float64"), axis))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("n", [64, 129, 1000, 9001])
def test_extremes_wherever_they_and_nans_lie(dtype, n):
    places = np.unique(np.concatenate([[0, n - 1], RNG.integers(0, n, 40)]))
    for value in (np.nan, np.inf, -np.inf, 9, -9):
        x = RNG.normal(size=(len(places), n)).astype(dtype)
        x[::3, n // 2] = -value
        x[range(len(places)), places] = value
        for name in ("max", "min", "argmax", "argmin"):
            for view in (x, x[:, ::-1]):
                assert_same(getattr(nd, name)(view, 1), getattr(np, name)(view, 1))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_every_byte_divided_by_every_other(dtype):
    x = np.arange(256).astype(dtype)
    for divisor in range(1, np.iinfo(dtype).max + 1):
        assert_same(nd.asarray(x) // divisor, x // divisor)
        assert_same(nd.asarray(x) % divisor, x % divisor)


@pytest.mark.parametrize("source", [*INTEGERS[4:], "float32", "float64"])
def test_narrow_results_keep_their_order(source):
    x = integers(source, 100) if "int" in source else RNG.uniform(0, 127, 109).astype(source)
    a = nd.asarray(x)
    for target in ["bool", *INTEGERS]:
        assert_same(a.astype(target), x.astype(target))
    assert_same(a < a[::-1].copy(), x < x[::-1])


def test_comparisons_of_bools_whatever_their_bytes():
    x, y = RNG.integers(0, 4, (2, 100), np.uint8)
    a, b = (nd.asarray(z).view(nd.bool) for z in (x, y))
    for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
        assert_same(getattr(nd, name)(a, b), getattr(np, name)(x != 0, y != 0))
    assert_same(abs(a).view(nd.uint8), (x != 0).view(np.uint8))


@pytest.mark.parametrize("n", [16, 23, 128, 300])
def test_searches_of_bools_stop_at_the_right_place(n):
    x = np.eye(n + 1, n, dtype=np.uint8) * 2
    for rows in (x, 2 - x):
        a, truths = nd.asarray(rows).view(nd.bool), rows != 0
        for name, axis in itertools.product("any all max min argmax argmin".split(), (1, None)):  # noqa: SIM905
            assert_same(getattr(nd, name)(a, axis), getattr(np, name)(truths, axis))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("exponent", [1.5, -7.25, 3, 300, -1e20])
def test_a_power_of_positive_numbers_has_the_general_bits(dtype, exponent):
    x = np.concatenate([[1, 2, 1e-30, 1e30], RNG.uniform(0.5, 1.5, 200)]).astype(dtype)
    mixed = nd.asarray(x[:, None]) ** nd.asarray([exponent, 4], dtype)
    assert_same(nd.asarray(x) ** exponent, mixed[:, 0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_clip_is_a_minimum_of_a_maximum(dtype):
    x, low, high = (z.ravel() for z in np.meshgrid(*[np.array(SPECIAL, dtype)] * 3))
    a, b, c = map(nd.asarray, (x, low, high))
    assert_same(nd.clip(a, b, c), nd.minimum(nd.maximum(a, b), c))


def test_sizes_of_complex_numbers_of_any_scale():
    z = RNG.normal(size=4000).view(complex) * 10.0 ** RNG.integers(-305, 305, 2000)
    z[:1000].imag *= 10.0 ** RNG.integers(-20, 1, 1000)
    want = np.hypot(z.real.astype(np.longdouble), z.imag)
    np.testing.assert_allclose(np.asarray(abs(nd.asarray(z))), want, rtol=2.3e-16)
    edges = [complex(x, y) for x in SPECIAL for y in (np.nan, np.inf, 0.0)]
    assert_same(abs(nd.asarray(edges)), np.abs(edges))
    assert_same(nd.asarray(z) ** 2, nd.asarray(z) * nd.asarray(z))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "bfloat16"])
@pytest.mark.parametrize(("m", "k"), [(128, 9000), (131, 40), (530, 300)])
def test_a_matrix_times_its_transpose(dtype, m, k):
    a = nd.asarray(RNG.normal(size=(m, k)) * 3).astype(dtype)
    for x in (a, a.copy("F")):
        assert nd.array_equal(x @ x.T, x @ x.T.copy("K"))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, "float16", "int8", "bool"])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 700, 900), (900, 700, 1), (3, 9000, 5), (8, 600, 300), (400, 800, 330)]
)
def test_products_that_cast_a_block_at_a_time(dtype, m, k, n):
    x, y = (RNG.random(shape) < 0.05 for shape in ((m, k), (k, n)))
    want = (x.astype(np.float32) @ y.astype(np.float32)).astype(dtype).astype(np.float32)
    for first, second in itertools.product("CF", repeat=2):
        a, b = nd.asarray(x, dtype, first), nd.asarray(y, dtype, second)
        assert_same((a @ b).astype(nd.float32), want)
        assert_same((a[0] @ b).astype(nd.float32), want[0])
        assert_same((a @ b[:, 0].copy()).astype(nd.float32), want[:, 0])
        assert_same((a[::2, ::-1] @ b[::-1, ::2]).astype(nd.float32), want[::2, ::2])


def test_a_product_with_overlapping_columns_of_a_narrow_type():
    x, y = np.arange(300, dtype=np.int16).reshape(3, 100), np.arange(102, dtype=np.int16) % 7
    windows = np.lib.stride_tricks.sliding_window_view(y, 3)
    assert_same(nd.asarray(x[:1]) @ nd.asarray(windows), x[:1] @ windows)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_searches_in_an_evenly_spaced_table(dtype):
    table = np.linspace(-1, 2, 90, dtype=dtype)
    x = np.concatenate([table, np.nextafter(table, -9), SPECIAL, RNG.normal(size=300)], dtype=dtype)
    for _ in range(2):
        want = np.searchsorted(table, x, "right")
        assert_same(nd.searchsorted(nd.asarray(table), nd.asarray(x), "right"), want)
        table[2:9] = table[2]


def test_long_counts_repeats_and_medians():
    k, v = RNG.integers(0, 7, 20_001), RNG.normal(size=20_001)
    assert_same(nd.bincount(nd.asarray(k), nd.asarray(v)), np.bincount(k, v))
    assert_same(nd.repeat(nd.asarray(v), nd.asarray(k)), np.repeat(v, k))
    rows = v[1:].reshape(4, -1).copy()
    rows[1, 7] = np.nan
    assert_same(nd.median(nd.asarray(rows), 1), np.median(rows, 1))
    assert_same(nd.grad(nd.median)(nd.asarray(v)), (v == np.median(v)).astype(float))
    k[-1] = -1
    for function in (nd.bincount, lambda counts: nd.repeat(v, counts)):
        with pytest.raises(ValueError, match="-1"):
            function(nd.asarray(k))
