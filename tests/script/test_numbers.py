"""Each operator and conversion, at the edges of each type."""

import itertools
import math
import operator

import numpy as np
import pytest

import nd4py as nd
from tests.script.agreement import assert_agrees, assert_same, run

INTEGERS = [0, 1, -1, 2, -7, 63, 64, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [
    0.0,
    -0.0,
    1.0,
    -2.5,
    0.5,
    3.0,
    2.0**53,
    2.0**63,
    1e308,
    5e-324,
    math.inf,
    -math.inf,
    math.nan,
]
NUMBERS = [True, False, *INTEGERS, *FLOATS]
BINARY = "add sub mul truediv floordiv mod and_ or_ xor lshift rshift pow lt le eq ne gt ge".split()  # noqa: SIM905
DTYPES = "bool int8 uint8 int32 int64 uint64 float16 float32 float64 complex64 complex128".split()  # noqa: SIM905


def call_as_int64(function, *args):
    result, _ = run(function, args)
    return OverflowError if type(result) is int and not -(2**63) <= result < 2**63 else result


@pytest.mark.parametrize("name", BINARY)
def test_operators_on_python_numbers(name):
    function = getattr(operator, name)
    compiled = nd.script(lambda x, y: function(x, y))
    for x, y in itertools.product(NUMBERS, repeat=2):
        if name in ("pow", "lshift") and type(y) is int and y > 64:
            continue  # Python would fill the memory
        wanted = call_as_int64(function, x, y)
        if name == "truediv" and y:
            wanted = float(x) / float(y)  # as in NumPy, large integers are rounded first
        got = run(compiled, (x, y))[0]
        assert repr(got) == repr(ValueError if type(wanted) is complex else wanted), (x, y)


@pytest.mark.parametrize(
    "function",
    [
        *(int, float, bool, round, abs, operator.neg, operator.invert),
        *(
            math.floor,
            math.ceil,
            math.sqrt,
            math.exp,
            math.log,
            math.log1p,
            math.sin,
            math.atanh,
            math.isnan,
        ),
    ],
)
def test_functions_of_a_python_number(function):
    compiled = nd.script(lambda x: function(x))
    for x in NUMBERS[2:]:
        assert repr(run(compiled, (x,))[0]) == repr(call_as_int64(function, x)), x


def make_edges(dtype):
    if dtype == "bool":
        return np.array([True, False])
    if "int" in dtype:
        limits = np.iinfo(dtype)
        return np.array(
            [0, 1, 2, 7, 9, 65, limits.max, limits.min, *([-1, -7] if limits.min else [])], dtype
        )
    values = [0.0, -0.0, 1.0, -2.5, 7.0, 0.1]
    return np.array(
        [*values, *([1j, 2 - 3j] if "complex" in dtype else [np.inf, -np.inf, np.nan])], dtype
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_operators_on_scalars_and_arrays_are_the_librarys(dtype):
    x = make_edges(dtype)
    x, y = nd.asarray(np.repeat(x, len(x))), nd.asarray(np.tile(x, len(x)))
    for name in [*BINARY[:13], "eq", "maximum", "minimum"]:
        function = getattr(operator, name, None) or getattr(nd, name)

        def both(x, y, function=function):
            whole = function(x, y)
            each = np.empty_like(whole)
            for i in range(len(x)):
                each[i] = function(x[i], y[i])
            return whole, each

        wanted, got = run(function, (x, y))[0], run(nd.script(both), (x, y))[0]
        if isinstance(wanted, type):
            assert got is wanted, name
        else:
            assert_same(
                [np.asarray(z) for z in got], [np.asarray(wanted)] * 2, 2 * ("complex" in dtype)
            )


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    targets = tuple(np.dtype(x) for x in DTYPES if "complex" in x or "complex" not in source)
    x = make_edges(source)
    x = x[np.isfinite(x) & (x.real >= 0)] if "float" in source else x
    assert_agrees(lambda x: [x.astype(t).astype(np.complex128) for t in targets], x)


def test_signed_and_unsigned_integers_compare_exactly():
    x, y = np.array([-1, 2**63 - 1, 5]), np.array([2**64 - 1, 2**63, 5], np.uint64)
    assert_agrees(lambda x, y: (x < y, y <= x, x == y, x[1] < y[1]), x, y)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "uint64", "float32", "bool"])
@pytest.mark.parametrize("number", [3, -1, 300, 2**53 + 1, 0.1, True])
def test_a_python_number_beside_an_array_is_weak(dtype, number):
    x = np.array([0, 1, 3, 2**53]).astype(dtype)
    for function in (
        lambda x, y: x + y,
        lambda x, y: x / y,
        lambda x, y: x < y,
        lambda x, y: x[1] * y,
    ):
        assert_agrees(function, x, number)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_with_cheap_exponents(dtype):
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        0.3,
        1,
        7,
        info.max**0.67,
        info.max,
        np.inf,
        np.nan,
    ]
    x = np.array([*sizes, *np.negative(sizes), *np.random.default_rng(0).uniform(0, 9, 999)], dtype)
    found = nd.script(lambda x: (x**3, x**1.5, x**0.5, x**-0.5, x**-1, x**-1.5))(x)
    for got, exponent in zip(found, (3, 1.5, 0.5, -0.5, -1, -1.5), strict=True):
        with np.errstate(all="ignore"):
            wanted = np.power(x.astype(np.longdouble), np.full(len(x), exponent)).astype(dtype)
        np.testing.assert_allclose(got, wanted, 2 * info.eps, info.smallest_subnormal, strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
@pytest.mark.parametrize(
    "value", [np.int16(300), np.int16(-1), np.uint64(2**63 + 1), np.float32(200.5)]
)
def test_a_scalar_that_an_array_may_not_hold(dtype, value):
    def assign(x, value, way):
        if way == 2:
            x[x == 0] = value
        elif way:
            x[:] = value
        else:
            x[0] = value

    for way in range(3):
        assert_agrees(assign, np.zeros(2, dtype), value, way)
