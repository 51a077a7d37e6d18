"""The error of the transcendental functions in units of the last place, and their special values."""

import itertools

import mpmath
import numpy as np
import pytest
from support import HALVES, assert_close, assert_identical

import nd4py as nd

# The function, its exact form, its form in NumPy, and the greatest error allowed.
FUNCTIONS = {
    "exp": (nd.exp, mpmath.exp, np.exp, 2),
    "log": (nd.log, mpmath.log, np.log, 2),
    "log1p": (nd.log1p, mpmath.log1p, np.log1p, 2),
    "tanh": (nd.tanh, mpmath.tanh, np.tanh, 2),
    "sigmoid": (
        nd.nn.sigmoid,
        lambda x: 1 / (1 + mpmath.exp(-x)),
        lambda x: np.exp(-np.logaddexp(0, -x)),
        2.5,
    ),
    "softplus": (
        nd.nn.softplus,
        lambda x: mpmath.log1p(mpmath.exp(x)),
        lambda x: np.logaddexp(0, x),
        2.5,
    ),
}
both_floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def exponent_range(dtype):
    info = np.finfo(dtype)
    return np.log(float(info.smallest_subnormal)), np.log(float(info.max)) - 1e-4


def arguments(name, dtype, rng, count):
    """Values of every magnitude, evenly spread ones, and many where the formulas change."""
    low, high = exponent_range(dtype)
    sizes = np.exp(rng.uniform(low, high, count))
    near = rng.uniform(-1, 1, count)
    if name == "log":
        parts = sizes, 1 + near, 1 + near**9
    elif name == "log1p":
        parts = sizes, -sizes[sizes < 0.9], near, (1 + near) ** 8 / 256 - 0.9999
    else:
        parts = (
            np.copysign(sizes, near)[sizes < high],
            rng.uniform(low, high, count),
            near,
            near * 20,
        )
    return np.concatenate(parts).astype(dtype)


def pow_arguments(dtype, rng, count):
    """Pairs whose powers cover the whole range, from bases of any size and bases close to 1."""
    low, high = exponent_range(dtype)
    near = rng.uniform(0.5, 2, count)
    x = np.concatenate([np.exp(rng.uniform(low, high, count)), near, 1 + (near - 1) ** 5]).astype(
        dtype
    )
    x = x[x != 1]
    y = (rng.uniform(low, high - 0.01, x.size) / np.log(x.astype(float))).astype(dtype)
    whole = rng.integers(-60, 60, count)
    return np.concatenate([x, -near]).astype(dtype), np.concatenate([y, whole]).astype(dtype)


def worst_error(function, exact, *inputs):
    got = np.asarray(function(*inputs))
    assert got.dtype == inputs[0].dtype
    assert np.isfinite(got).all()
    with mpmath.workprec(100):
        want = [
            exact(*map(mpmath.mpf, row)) for row in zip(*(x.tolist() for x in inputs), strict=True)
        ]
        units = np.spacing(np.abs(np.array(want, float)).astype(got.dtype)).tolist()
        return float(max(abs(a - b) / u for a, b, u in zip(want, got.tolist(), units, strict=True)))


@both_floats
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_in_ulp(name, dtype, rng):
    function, exact, _, limit = FUNCTIONS[name]
    assert worst_error(function, exact, arguments(name, dtype, rng, 1000)) <= limit


@both_floats
def test_error_of_pow_in_ulp(dtype, rng):
    assert worst_error(nd.pow, mpmath.power, *pow_arguments(dtype, rng, 1500)) <= 2


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_16_bit_float_is_within_one_step(name, dtype):
    function, _, reference, _ = FUNCTIONS[name]
    x = np.arange(2**16, dtype=np.uint16).view(dtype.dtype)
    got, want = np.asarray(function(x)), reference(x.astype(float)).astype(x.dtype)
    assert (np.isnan(got) == np.isnan(want)).all()
    steps = got.view(np.uint16).astype(int) - want.view(np.uint16)
    assert np.abs(steps[~np.isnan(want)]).max() <= 1


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        0.5,
        1,
        2,
        3,
        2.0**info.nmant + 1,
        2.0 ** (info.nmant + 1),
        info.max,
        np.inf,
    ]
    return np.array([np.nan, *sizes, *(-float(size) for size in sizes)], dtype)


def assert_special(got, want):
    """Zeros, infinities and NaNs must be exact."""
    special = ~np.isfinite(want) | (want == 0)
    assert_identical(nd.asarray(np.asarray(got)[special]), want[special])
    np.testing.assert_array_max_ulp(np.asarray(got)[~special], want[~special], 3)


@both_floats
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values(name, dtype):
    function, _, reference, _ = FUNCTIONS[name]
    x = special_values(dtype)
    assert_special(function(x), reference(x.astype(float)).astype(dtype))


@both_floats
def test_special_values_of_pow(dtype):
    x, y = (grid.copy() for grid in np.meshgrid(special_values(dtype), special_values(dtype)))
    assert_special(nd.pow(x, y), np.power(x, y))


@both_floats
def test_special_values_of_exact_functions(dtype):
    x = special_values(dtype)
    for name in ["negative", "abs", "sign", "square", "sqrt", "isnan", "isfinite", "logical_not"]:
        assert_identical(getattr(nd, name)(x), getattr(np, name)(x))
    for name in [
        "add",
        "subtract",
        "multiply",
        "divide",
        "floor_divide",
        "remainder",
        "less",
        "less_equal",
        "equal",
        "not_equal",
    ]:
        assert_identical(getattr(nd, name)(x[:, None], x), getattr(np, name)(x[:, None], x))
    for name in ["maximum", "minimum"]:  # NumPy's sign for a pair of zeros depends on the CPU
        np.testing.assert_array_equal(
            getattr(nd, name)(x[:, None], x), getattr(np, name)(x[:, None], x)
        )


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_powers_at_zero_and_at_extremes(dtype):
    bases, powers = [0, 1j, -2, 1e15 + 1e15j], [0, 1, 2, -1, 0.5, 1.5 + 1j]
    for x, y in itertools.product(np.array(bases, dtype), np.array(powers, dtype)):
        if x != 0 or y.real >= 0:
            assert_close(
                nd.pow(x, y),
                (complex(x) ** complex(y) if x else dtype(y == 0)) * np.ones((), dtype),
                64,
            )


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_special_complex_values(dtype):
    parts = [0.0, -0.0, 1.0, -4.0, np.inf, -np.inf, np.nan]
    z = np.array([complex(real, imaginary) for real in parts for imaginary in parts], dtype)
    for name in ["negative", "abs", "sqrt", "exp", "log", "tanh"]:
        got, want = np.asarray(getattr(nd, name)(z)), getattr(np, name)(z)
        assert_special(got.real, want.real)
        assert_special(got.imag, want.imag)
    for name in ["isnan", "isfinite", "logical_not"]:
        assert_identical(getattr(nd, name)(z), getattr(np, name)(z))
    assert_identical(nd.subtract(z[:, None], z), z[:, None] - z)
    assert_identical(nd.where(True, z, 0), z)
    assert_identical(nd.pow(z, 1), z)
    assert_identical(nd.pow(np.finfo(dtype).max * dtype(1), 2), dtype(np.inf))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_quotients_and_magnitudes_do_not_overflow_on_the_way(dtype):
    for size in (np.finfo(dtype).max / 16, np.finfo(dtype).tiny):
        z = np.array([3 + 4j], dtype) * size
        assert_close(nd.divide(z, z.conj()), np.array([(-7 + 24j) / 25], dtype))
        assert_close(nd.abs(z), np.array([5 * size]))
