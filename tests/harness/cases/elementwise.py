"""The rows of the element-wise functions."""

import numpy as np
from opinfo import BITS, Call, OpInfo, RandomInput, binary, unary
from scipy import special
from support import ALL, COMPLEXES, FLOATS, HALVES, NUMBERS, REALS

import nd4py as nd

IDS = np.array([2, 0, 2, 2, 0])
ODD = np.array([np.nan, np.inf, -np.inf, -0.0, 2.0])


def odd(dtype):
    with np.errstate(invalid="ignore"):
        return ODD.astype(dtype)


def in_floats(function):
    """Give a function of doubles the result types of NumPy's own."""
    return lambda x, **settings: np.asarray(function(x.astype(float), **settings)).astype(
        np.sqrt(x).dtype
    )


def from_scipy(function, *inputs):
    """The last input has the type under test."""
    return OpInfo(
        lambda *xs: function(*(x.astype(float) for x in xs)).astype(xs[-1].dtype),
        Call(*inputs, only=FLOATS),
        takes=REALS,
    )


def reciprocal(x):
    return np.where(x == 0, 0, np.reciprocal(x)) if x.dtype.kind in "biu" else np.reciprocal(x)


def rough(oracle, *calls, **facts):
    """The row of a plain function that has no gradient."""
    for call in calls:
        call.smooth = False
    return OpInfo(oracle, *calls, **facts)


def as_array(function, *inputs, **settings):
    return nd.asarray(function(*inputs, **settings))


OPS = {
    "add": binary(np.add),
    "subtract": binary(np.subtract, NUMBERS),
    "multiply": binary(np.multiply),
    "divide": binary(np.divide, low=0.5),
    "floor_divide": binary(np.floor_divide, REALS),
    "remainder": OpInfo(
        np.remainder,
        Call(RandomInput(3, 37), RandomInput(3, 37, low=0.5)),
        Call(RandomInput(2, 1, 5), RandomInput(3, 1, high=-1)),
        takes=REALS,
    ),
    "pow": binary(np.power, low=0.25),
    "maximum": binary(np.maximum),
    "minimum": binary(np.minimum),
    "negative": unary(np.negative, NUMBERS),
    "abs": unary(np.abs),
    "sign": unary(np.sign, NUMBERS),
    "square": unary(np.square),
    "sqrt": unary(np.sqrt, low=0.25),
    "exp": unary(np.exp),
    "log": unary(np.log, low=0.25),
    "log1p": unary(np.log1p, low=-0.5),
    "tanh": unary(np.tanh),
    "positive": unary(np.positive, NUMBERS),
    "reciprocal": unary(reciprocal, low=0.5),
    "cbrt": unary(np.cbrt, REALS, low=0.25),
    "exp2": unary(np.exp2),
    "expm1": unary(np.expm1),
    "log2": unary(np.log2, low=0.25),
    "log10": unary(np.log10, low=0.25),
    "logaddexp": binary(np.logaddexp, REALS),
    "sin": unary(np.sin),
    "cos": unary(np.cos),
    "tan": unary(np.tan, low=-1.25, high=1.25),
    "asin": unary(np.arcsin, low=-0.9, high=0.9),
    "acos": unary(np.arccos, low=-0.9, high=0.9),
    "atan": unary(np.arctan),
    "atan2": binary(np.arctan2, REALS),
    "hypot": binary(np.hypot, REALS),
    "sinh": unary(np.sinh),
    "cosh": unary(np.cosh),
    "asinh": unary(np.arcsinh),
    "acosh": OpInfo(
        np.arccosh,
        Call(RandomInput(3, 37, low=1.25)),
        Call(RandomInput(9, high=-0.5), only=COMPLEXES),
    ),
    "atanh": unary(np.arctanh, low=-0.9, high=0.9),
    "erf": unary(in_floats(special.erf), REALS),
    "erfc": unary(in_floats(special.erfc), REALS),
    "lgamma": OpInfo(
        in_floats(special.gammaln),
        Call(RandomInput(3, 37, low=0.25)),
        Call(RandomInput(5, low=-1.8, high=-1.2), only=FLOATS),
        Call(RandomInput(0, 2)),
        takes=REALS,
    ),
    "digamma": from_scipy(special.digamma, RandomInput(7, low=1)),
    "polygamma": from_scipy(special.polygamma, np.int8([[0], [2]]), RandomInput(7, low=1)),
    "zeta": from_scipy(special.zeta, np.int8([[2], [3]]), RandomInput(7, low=1)),
    "igamma": from_scipy(special.gammainc, np.int8([[1], [3]]), RandomInput(7, low=1)),
    "igammac": from_scipy(special.gammaincc, np.int8([[1], [3]]), RandomInput(7, low=1)),
    "betainc": from_scipy(
        special.betainc, np.int8([[1], [3]]), np.int8(2), RandomInput(7, low=0.1, high=0.9)
    ),
    "bitcast": OpInfo(
        lambda x, dtype: (
            np.array(x)[..., None].view(dtype).reshape(x.shape + (x.itemsize,) * (x.itemsize > 1))
        ),
        *(
            Call(RandomInput(*shape), dtype=nd.uint8, only=set(ALL) - set(HALVES))
            for shape in [(3, 5), (), (0, 2)]
        ),
    ),
    "floor": unary(np.floor, REALS),
    "ceil": unary(np.ceil, REALS),
    "trunc": unary(np.trunc, REALS),
    "rint": unary(np.rint),
    "round": OpInfo(
        np.round,
        Call(RandomInput(3, 37)),
        Call(RandomInput(0, 2)),
        *(Call(RandomInput(37, low=-99, high=99), decimals=n, only=NUMBERS) for n in (1, -1)),
    ),
    "signbit": unary(np.signbit, REALS),
    "copysign": binary(np.copysign, REALS),
    "nextafter": binary(np.nextafter, REALS),
    "fmod": OpInfo(
        np.fmod,
        Call(RandomInput(3, 37), RandomInput(3, 37, low=0.5)),
        Call(RandomInput(2, 1, 5), RandomInput(3, 1, high=-1)),
        takes=REALS,
    ),
    "fmax": binary(np.fmax),
    "fmin": binary(np.fmin),
    "clip": OpInfo(
        lambda x, low, high: np.minimum(np.maximum(x, low), high),
        Call(RandomInput(3, 37), RandomInput(37, high=0), RandomInput(3, 1, low=-1)),
        Call(RandomInput(0, 2), RandomInput(), RandomInput()),
    ),
    "same_values": OpInfo(
        np.array_equal,
        Call(RandomInput(3), RandomInput(4), equal_nan=False),
        Call(odd, odd, equal_nan=True),
    ),
    "isinf": unary(np.isinf),
    "equal": binary(np.equal),
    "not_equal": binary(np.not_equal),
    "less": binary(np.less),
    "less_equal": binary(np.less_equal),
    "greater": binary(np.greater),
    "greater_equal": binary(np.greater_equal),
    "isnan": unary(np.isnan),
    "isfinite": unary(np.isfinite),
    "where": OpInfo(
        np.where,
        Call(IDS > 0, RandomInput(3, 5), RandomInput(3, 1)),
        Call(IDS, RandomInput(), RandomInput(5)),
    ),
    "logical_and": binary(np.logical_and),
    "logical_or": binary(np.logical_or),
    "logical_xor": binary(np.logical_xor),
    "logical_not": unary(np.logical_not),
    "bitwise_and": binary(np.bitwise_and, BITS, low=-100, high=100),
    "bitwise_or": binary(np.bitwise_or, BITS, low=-100, high=100),
    "bitwise_xor": binary(np.bitwise_xor, BITS, low=-100, high=100),
    "bitwise_invert": unary(np.invert, BITS),
    "bitwise_left_shift": binary(np.left_shift, BITS, low=-3, high=70),
    "bitwise_right_shift": binary(np.right_shift, BITS, low=-70, high=70),
}

FUNCTIONS = {
    "clip": OpInfo(
        lambda x, min=None, max=None: np.clip(x, min, max),
        Call(RandomInput(3, 5), min=1),
        Call(RandomInput(3, 5), max=2),
        Call(RandomInput(4), RandomInput(), RandomInput(4)),
        Call(RandomInput(4), only=NUMBERS),
    ),
    "deg2rad": unary(np.deg2rad, REALS),
    "rad2deg": unary(np.rad2deg, REALS),
    "angle": OpInfo(
        np.angle,
        Call(RandomInput(3, 5)),
        Call(RandomInput(4), deg=True, only=(*FLOATS, *COMPLEXES)),
    ),
    "isposinf": rough(np.isposinf, Call(odd), takes=REALS),
    "isneginf": rough(np.isneginf, Call(odd), takes=REALS),
    "nan_to_num": OpInfo(
        np.nan_to_num,
        Call(RandomInput(3, 5)),
        Call(odd, nan=1.0, posinf=2.0, neginf=-3.0, smooth=False),
    ),
    "isclose": rough(
        np.isclose,
        Call(RandomInput(3, 5), RandomInput(5), rtol=0.25, atol=0.5),
        Call(odd, odd),
        Call(odd, odd, equal_nan=True),
    ),
    "allclose": rough(
        np.allclose,
        Call(RandomInput(5), RandomInput(5), atol=9),
        Call(RandomInput(5), RandomInput(5)),
        through=as_array,
    ),
    "array_equal": rough(
        np.array_equal,
        Call(RandomInput(2), RandomInput(2, 1)),
        Call(odd, odd),
        Call(odd, odd, equal_nan=True),
        through=as_array,
    ),
}

# Near their zeros, these are differences of larger terms; log1p is so for complex numbers.
CANCELS = "log1p lgamma digamma"
