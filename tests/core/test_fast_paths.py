"""Each fast path gives the bits of the general one, which NumPy vouches for."""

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
