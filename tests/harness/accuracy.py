"""Measures errors in units of the last place. As a script, it prints the table in accuracy.md."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np
from scipy import special

import nd4py as nd


def exponent_range(dtype):
    info = np.finfo(dtype)
    return np.log(float(info.smallest_subnormal)), np.log(float(info.max)) - 1e-4


def sizes(dtype, rng, count):
    return np.exp(rng.uniform(*exponent_range(dtype), count))


def anywhere(dtype, rng, count):
    """Values of every magnitude, and many where the formulas change."""
    near = rng.uniform(-1, 1, count)
    spread = rng.uniform(-1, 1, count) * -exponent_range(dtype)[0] * 1.5
    parts = np.copysign(sizes(dtype, rng, count), near), spread, near, near * 3, near * 28
    return (np.concatenate([*parts, 1 + near**9, near**9 - 1]).astype(dtype),)


def angles(dtype, rng, count):
    """Also the floats closest to multiples of pi / 2, where the reduction cancels most."""
    turns = np.rint(2 ** rng.uniform(0, 24, count)).astype(np.longdouble)
    multiples = (turns * np.arccos(np.longdouble(0))).astype(dtype)
    spread = (2 ** rng.uniform(0, 21, count)).astype(dtype)
    return (np.concatenate([*anywhere(dtype, rng, count), multiples, spread]),)


def pairs(dtype, rng, count):
    (x,) = anywhere(dtype, rng, count // 2)
    beside = (x * rng.uniform(-3, 3, x.size)).astype(dtype)
    return np.concatenate([x, x]), np.concatenate([rng.permutation(x), beside])


def positive_pairs(dtype, rng, count):
    return tuple(map(np.abs, pairs(dtype, rng, count)))


def powers(dtype, rng, count):
    """Pairs whose powers cover the whole range, from bases of any size and bases close to 1."""
    low, high = exponent_range(dtype)
    near = rng.uniform(0.5, 2, count)
    x = np.concatenate([sizes(dtype, rng, count), near, 1 + (near - 1) ** 5]).astype(dtype)
    x = x[x != 1]
    y = rng.uniform(low, high - 0.01, x.size) / np.log(x.astype(float))
    whole = rng.integers(-60, 60, count)
    return np.concatenate([x, -near]).astype(dtype), np.concatenate([y, whole]).astype(dtype)


class Function(NamedTuple):
    ours: Callable
    exact: Callable
    reference: Callable  # for arrays
    limit: float = 2  # the greatest error allowed
    arguments: Callable = anywhere


def make_function(name, *more, **facts):
    return Function(getattr(nd, name), getattr(mpmath, name), getattr(np, name), *more, **facts)


def lgamma(x):
    return np.where(np.isinf(x), np.inf, special.gammaln(x))


def erfc(x):
    return mpmath.erfc(min(max(x, -30), 30))  # mpmath overflows on huge arguments


def sigmoid(x):
    return np.where(x < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x)))


# fmt: off
FUNCTIONS = {
    **{name: make_function(name) for name in ["exp", "log", "log1p", "tanh", "sinh", "cosh", "atan", "acos"]},
    **{name: make_function(name, 2.5) for name in ["expm1", "log10", "asin", "asinh", "acosh", "atanh"]},
    "exp2": Function(nd.exp2, lambda x: 2**x, np.exp2),
    "log2": Function(nd.log2, lambda x: mpmath.log(x, 2), np.log2, 2.5),
    "cbrt": Function(nd.cbrt, lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), np.cbrt),
    "sin": make_function("sin", arguments=angles),
    "cos": make_function("cos", arguments=angles),
    "tan": make_function("tan", 4, angles),
    "pow": Function(nd.pow, mpmath.power, np.power, arguments=powers),
    "atan2": Function(nd.atan2, mpmath.atan2, np.atan2, 2.5, pairs),
    "hypot": make_function("hypot", arguments=pairs),
    "logaddexp": Function(
        nd.logaddexp, lambda a, b: max(a, b) + mpmath.log1p(mpmath.exp(-abs(a - b))), np.logaddexp, 2, positive_pairs
    ),
    "erf": Function(nd.erf, mpmath.erf, special.erf),
    "erfc": Function(nd.erfc, erfc, special.erfc, 4),
    "lgamma": Function(nd.lgamma, lambda x: mpmath.loggamma(x).real, lgamma, 5),
    "sigmoid": Function(nd.nn.sigmoid, lambda x: 1 / (1 + mpmath.exp(-x)), sigmoid, 2.5),
    "softplus": Function(nd.nn.softplus, lambda x: mpmath.log1p(mpmath.exp(x)), lambda x: np.logaddexp(0, x), 2.5),
}
# fmt: on


def sample(function, dtype, rng, count):
    """Return arguments at which the result is finite."""
    with np.errstate(all="ignore"):
        inputs = function.arguments(dtype, rng, count)
        results = function.reference(*(x.astype(float) for x in inputs)).astype(dtype)
    keep = np.isfinite([results, *inputs]).all(0) & (np.array(inputs) != 0).all(0)
    return [x[keep] for x in inputs]


def unit(values, dtype):
    """Return the unit of the last place of `dtype` at each of these wider values."""
    info = np.finfo(dtype)
    exponents = np.where(values == 0, info.minexp, np.frexp(values)[1] - 1)
    return np.ldexp(1.0, np.maximum(exponents, info.minexp) - info.nmant)


def error_by_mpmath(function, inputs):
    got = np.asarray(function.ours(*inputs))
    assert got.dtype == inputs[0].dtype
    assert np.isfinite(got).all()
    with mpmath.workprec(120):
        rows = zip(*(x.tolist() for x in inputs), strict=True)
        want = [function.exact(*map(mpmath.mpf, row)) for row in rows]
        units = unit(np.array(want, float), got.dtype).tolist()
        return float(max(abs(a - b) / u for a, b, u in zip(want, got.tolist(), units, strict=True)))


def error_by_wider_floats(function, inputs):
    got = np.asarray(function.ours(*inputs))
    wide = np.float64 if got.dtype == np.float32 else np.longdouble
    with np.errstate(all="ignore"):
        want = function.reference(*(x.astype(wide) for x in inputs))
        return float((np.abs(got - want) / unit(want, got.dtype)).max())


def measure(name, dtype):
    function, rng = FUNCTIONS[name], np.random.default_rng(0)
    if dtype is np.float64 and name in ("erf", "erfc", "lgamma"):  # SciPy has no wider float
        return error_by_mpmath(function, sample(function, dtype, rng, 8000))
    return error_by_wider_floats(function, sample(function, dtype, rng, 300_000))


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(FUNCTIONS):
        errors = [math.ceil(measure(name, t) * 100) / 100 for t in (np.float32, np.float64)]
        print(f"| `{name}` | {errors[0]:.2f} | {errors[1]:.2f} |")
