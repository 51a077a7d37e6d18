"""The error of the transcendental functions in units of the last place, and their special values."""

import itertools

import mpmath
import numpy as np
import pytest
from accuracy import FUNCTIONS, anywhere, error_by_mpmath, sample
from support import HALVES, assert_close, assert_identical, run_python

import nd4py as nd

BINARY = ["pow", "atan2", "hypot", "logaddexp"]
UNARY = [name for name in FUNCTIONS if name not in BINARY]
both_floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@both_floats
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_in_ulp(name, dtype, rng):
    function = FUNCTIONS[name]
    assert error_by_mpmath(function, sample(function, dtype, rng, 300)) <= function.limit


def test_error_in_ulp_without_fused_multiply_add():
    process = run_python(
        "import sys; sys.path.insert(0, 'tests/harness')\n"
        "from accuracy import *\n"
        "rng, floats = np.random.default_rng(1), (np.float32, np.float64)\n"
        "print([name for name, f in FUNCTIONS.items() for t in floats"
        " if not error_by_mpmath(f, sample(f, t, rng, 100)) <= f.limit])",
        ND4PY_ISA="baseline",
    )
    assert process.stdout == "[]\n", process.stderr


@both_floats
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_the_angles_closest_to_quarter_turns(name, dtype):
    with mpmath.workprec(120):
        # The denominators of the convergents of pi / 2 times a power of 2 come closest.
        turns = set()
        for shift in range(np.finfo(dtype).nmant - 20, np.finfo(dtype).nmant + 1):
            rest, before, now = mpmath.frac(mpmath.ldexp(mpmath.pi / 2, shift)), 0, 1
            while now < 2**20:
                turns.add(now)
                rest, before, now = mpmath.frac(1 / rest), now, int(1 / rest) * now + before
        x = np.array([float(k * mpmath.pi / 2) for k in turns], dtype)
    assert error_by_mpmath(FUNCTIONS[name], [x]) <= 2


@both_floats
@pytest.mark.parametrize("name", UNARY)
def test_a_result_depends_on_its_argument_alone(name, dtype, rng, threads):
    function = FUNCTIONS[name].ours
    x = rng.permutation(
        np.concatenate([special_values(dtype), *sample(FUNCTIONS[name], dtype, rng, 40)])
    )
    alone = np.tile([function(one).item() for one in x], 60).astype(dtype)
    many = nd.asarray(np.tile(x, 60))
    assert_identical(function(many), alone)
    assert_identical(function(many, out=many), alone)


@both_floats
def test_results_that_must_be_exact(dtype):
    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp).astype(dtype)
    assert_identical(nd.exp2(twos), np.ldexp(dtype(1), twos.astype(int)))
    assert_identical(nd.log2(nd.exp2(twos)), twos)
    tens = np.arange(int(np.log10(info.tiny)), int(np.log10(info.max)) + 1)
    assert_identical(nd.log10(np.array([f"1e{n}" for n in tens], dtype)), tens.astype(dtype))
    roots = np.arange(-200, 200, dtype=dtype)
    assert_identical(nd.cbrt(roots**3), roots)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("name", UNARY)
def test_every_16_bit_float_is_within_one_step(name, dtype):
    function, _, reference, *_ = FUNCTIONS[name]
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
@pytest.mark.parametrize("name", UNARY)
def test_special_values(name, dtype):
    function, _, reference, *_ = FUNCTIONS[name]
    x = special_values(dtype)
    if name == "lgamma":  # SciPy's overflows on subnormal numbers
        x = x[abs(x) != np.finfo(dtype).smallest_subnormal]
    assert_special(function(x), reference(x.astype(float)).astype(dtype))


@both_floats
@pytest.mark.parametrize("name", BINARY)
def test_special_pairs(name, dtype):
    x, y = (grid.copy() for grid in np.meshgrid(special_values(dtype), special_values(dtype)))
    assert_special(FUNCTIONS[name].ours(x, y), FUNCTIONS[name].reference(x, y))


@both_floats
def test_special_values_of_exact_functions(dtype):
    x = special_values(dtype)
    x = np.concatenate(
        [x, np.array([0.3, -0.3, 1.5, -1.5, 2.5, 2.0 ** np.finfo(dtype).nmant - 0.5], dtype)]
    )
    unary = "negative positive abs sign square sqrt reciprocal floor ceil trunc rint round signbit"
    for name in f"{unary} isnan isinf isfinite logical_not nan_to_num".split():
        assert_identical(getattr(nd, name)(x), getattr(np, name)(x))
    binary = "add subtract multiply divide remainder fmod copysign nextafter"
    for name in f"{binary} less less_equal equal not_equal".split():
        assert_identical(getattr(nd, name)(x[:, None], x), getattr(np, name)(x[:, None], x))
    infinite = np.isinf(x[:, None]) | np.isinf(x)  # where the standard differs from NumPy
    assert_identical(
        nd.floor_divide(x[:, None], x), np.where(infinite, x[:, None] / x, x[:, None] // x)
    )
    for name in [
        "maximum",
        "minimum",
        "fmax",
        "fmin",
    ]:  # NumPy's sign for a pair of zeros depends on the CPU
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
    circular = [
        f"{a}{name}{h}" for name in ("sin", "cos", "tan") for a in ("", "a") for h in ("", "h")
    ]
    for name in ["negative", "abs", "sqrt", "exp", "log", "log2", "log10", "rint", *circular]:
        got, want = np.asarray(getattr(nd, name)(z)), getattr(np, name)(z)
        assert_special(got.real, want.real)
        assert_special(got.imag, want.imag)
    for name in ["isnan", "isinf", "isfinite", "logical_not", "argmax", "argmin"]:
        for part in (z, z[~np.isnan(z)]):
            assert_identical(getattr(nd, name)(part), getattr(np, name)(part))
    assert nd.isnan(nd.max(z))
    for name in [
        "less",
        "less_equal",
        "greater",
        "greater_equal",
        "maximum",
        "minimum",
        "fmax",
        "fmin",
    ]:
        assert_identical(getattr(nd, name)(z[:, None], z), getattr(np, name)(z[:, None], z))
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
        assert_close(nd.sign(z), np.array([0.6 + 0.8j], dtype))


@pytest.mark.parametrize("name", ["log1p", "expm1"])
def test_tiny_complex_arguments_keep_their_digits(name):
    for z in (1e-20 + 3e-20j, -1e-9 + 1e-12j, 1e-8j):
        with mpmath.workprec(200):
            want = complex(getattr(mpmath, name)(z))
        got = getattr(nd, name)(z).item()
        np.testing.assert_allclose([got.real, got.imag], [want.real, want.imag], rtol=1e-15)


@both_floats
@pytest.mark.parametrize("name", ["exp", "log"])
def test_a_rare_neighbour_changes_no_bits(name, dtype, rng):
    """Blocks without one take a quicker path."""
    (x,) = anywhere(dtype, rng, 300)
    x = np.concatenate([x, np.array([0, -0.0, np.inf, -np.inf, np.nan, -86, 86, -700, 700], dtype)])
    function = getattr(nd, name)
    alone = function(np.repeat(x, 256))[::256]
    beside_nan = function(np.stack([x, np.full_like(x, np.nan)], 1))[:, 0]
    np.testing.assert_array_equal(alone, beside_nan)
