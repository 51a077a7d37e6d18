"""ND4J's element-wise ops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._nd4j.op_table.operands import call_tensorflow, choose, decode
from nd4py._nd4j.op_table.registry import (
    BArg,
    DArg,
    IArg,
    TArg,
    define_binary,
    define_unary,
    defines,
)
from nd4py._ops.elementwise.activations import (
    elu,
    hard_sigmoid,
    hard_tanh,
    leaky_relu,
    log_sigmoid,
    mish,
    relu6,
    selu,
    silu,
    softsign,
)
from nd4py._ops.elementwise.bitwise import (
    bitcast,
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_rotate,
    bitwise_xor,
)
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import ceil, floor, fmod, rint, trunc
from nd4py._ops.elementwise.special import (
    betainc,
    digamma,
    erf,
    erfc,
    igamma,
    igammac,
    lgamma,
    polygamma,
    zeta,
)
from nd4py._ops.elementwise.trigonometry import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    sin,
    sinh,
    tan,
    tanh,
)
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._ops.searching import where
from nd4py._prims.activations import relu, sigmoid, softplus
from nd4py._prims.arithmetic import (
    add,
    divide,
    floor_divide,
    maximum,
    minimum,
    multiply,
    negative,
    reciprocal,
    remainder,
    sign,
    sqrt,
    square,
    subtract,
)
from nd4py._prims.creation import arange
from nd4py._prims.dtypes import int64
from nd4py._prims.exponentials import exp, expm1, log, log1p
from nd4py._prims.logic import (
    equal,
    greater,
    greater_equal,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
)
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, stop_gradient
from nd4py.nn._layers import crelu, rational_tanh


def _divide(x: Array, y: Array) -> Array:
    """Integers stay integers, and round toward zero."""
    if x.dtype.is_int_type and y.dtype.is_int_type:
        return (x - fmod(x, y)) // y
    return x / y


def _divide_or_zero(x: Array, y: Array) -> Array:
    return where(y == 0, 0, _divide(x, where(y == 0, 1, y)))


def _round(x: Array) -> Array:
    """Halves go away from zero, as in C."""
    if not x.dtype.is_fp_type:
        return x
    whole = trunc(x)
    return where(abs(x - whole) >= 0.5, whole + sign(x), whole)


def _precise_gelu(x: Array) -> Array:
    """ND4J cubes the coefficient too, and its users' weights were trained with that."""
    return x / 2 * (1 + tanh(math.sqrt(2 / math.pi) * (x + (0.044715 * x) ** 3)))


define_unary(
    {
        "abs": abs, "acos": acos, "acosh": acosh, "asin": asin, "asinh": asinh, "atan": atan,
        "atanh": atanh, "ceil": ceil, "cos": cos, "cosh": cosh, "digamma": digamma, "erf": erf,
        "erfc": erfc, "exp": exp, "expm1": expm1, "floor Floor": floor, "isfinite": isfinite,
        "isinf": isinf, "isnan": isnan, "lgamma": lgamma, "log": log, "log1p Log1p": log1p,
        "logsigmoid": log_sigmoid, "mish": mish, "neg": negative, "rint": rint, "round": _round,
        "selu": selu, "sigmoid": sigmoid, "sign": sign, "sin": sin, "sinh": sinh,
        "softplus": softplus, "softsign": softsign, "sqrt": sqrt, "square": square, "swish": silu,
        "tan": tan, "tanh": tanh, "stop_gradient": stop_gradient, "Reciprocal": reciprocal,
        "boolean_not": logical_not, "toggle_bits": bitwise_invert, "crelu": crelu,
        "hardtanh": hard_tanh, "precise_gelu": _precise_gelu,
        "rational_tanh rationaltanh": rational_tanh,
    }
)  # fmt: skip
define_unary(
    {
        "identity": lambda x: x,
        "cube": lambda x: x * x * x,
        "rsqrt": lambda x: 1 / sqrt(x),
        "oneminus": lambda x: 1 - x,
        "timesoneminus": lambda x: x * (1 - x),
        "gelu": lambda x: x * sigmoid(1.702 * x),
        "hard_sigmoid hardsigmoid": lambda x: hard_sigmoid(x, 0.2),
        "rectified_tanh rectifiedtanh": lambda x: relu(tanh(x)),
        "hardtanhderivative": lambda x: cast(abs(x) <= 1, x.dtype),
        "sigmoidderivative": lambda x: sigmoid(x) * sigmoid(-x),
        "softsignderivative": lambda x: 1 / square(1 + abs(x)),
        "tanhderivative": lambda x: 1 - square(tanh(x)),
    }
)
define_binary(
    {
        "add": add, "subtract sub": subtract, "multiply": multiply, "divide": _divide,
        "realdiv": divide, "divide_no_nan": _divide_or_zero, "floordiv": floor_divide,
        "floormod mod": remainder, "fmod": fmod, "Pow": lambda x, y: x**y, "tf_atan2": atan2,
        "maximum": maximum, "minimum": minimum, "equals": equal, "not_equals": not_equal,
        "less": less, "less_equal": less_equal, "greater": greater, "greater_equal": greater_equal,
        "bitwise_and": bitwise_and, "bitwise_or": bitwise_or, "bitwise_xor": bitwise_xor,
        "shift_bits": bitwise_left_shift, "rshift_bits": bitwise_right_shift,
        "igamma": igamma, "igammac": igammac, "polygamma": polygamma, "zeta": zeta,
    }
)  # fmt: skip
define_binary(
    {
        "reversedivide": lambda x, y: _divide(y, x),
        "reversesubtract": lambda x, y: y - x,
        "squaredsubtract squareddifference": lambda x, y: square(x - y),
        "truncatediv": lambda x, y: trunc(_divide(trunc(x), trunc(y))),
        "assign": lambda x, y: cast(broadcast_arrays(x, y)[1], x.dtype),
        "log_x": lambda x, base: log(x) / log(base),
        "replace_nans": lambda x, y: where(isnan(x), y, x),
        "cyclic_shift_bits": lambda x, y: bitwise_rotate(x, y),
        "cyclic_rshift_bits": lambda x, y: bitwise_rotate(x, 8 * x.dtype.width - y),
        "sigmoid_bp": lambda x, grad: grad * sigmoid(x) * sigmoid(-x),
        "tanh_bp": lambda x, grad: grad * (1 - square(tanh(x))),
    }
)


def _define_logic(name: str, function: Callable[[Array, Array], Array]) -> None:
    @defines(name)
    def combine(x: Array, y: Array, *, false: TArg = 0.0) -> Array:
        return function(x != false, y != false)


_define_logic("boolean_and", logical_and)
_define_logic("boolean_or", logical_or)
_define_logic("boolean_xor", logical_xor)


@defines("identity_n", outputs=-1)
def _identities(*arrays: Array) -> tuple[Array, ...]:
    return arrays


@defines("noop")
def _do_nothing() -> Array:
    return asarray(True)


@defines("Assert")
def _assert(condition: Array) -> Array:
    return call_tensorflow("Assert", condition)


@defines("betainc")
def _betainc(a: Array, b: Array, x: Array) -> Array:
    return betainc(a, b, x)


@defines("bits_hamming_distance")
def _bits_hamming_distance(x: Array, y: Array) -> Array:
    bits = arange(8 * x.dtype.width, dtype=x.dtype)
    return cast(bitwise_right_shift(bitwise_xor(x, y)[..., None], bits) & 1, int64).sum()


@defines("relu")
def _relu(x: Array, *, cutoff: TArg = 0.0) -> Array:
    return cast(maximum(x, cutoff), x.dtype) if cutoff else relu(x)


@defines("relu6")
def _relu6(x: Array, *, cutoff: TArg = 0.0) -> Array:
    return cast(clip(x, cutoff, 6), x.dtype) if cutoff else relu6(x)


@defines("elu")
def _elu(x: Array, *, alpha: TArg = 1.0) -> Array:
    return elu(x, alpha)


@defines("lrelu leakyrelu")
def _leaky_relu(x: Array, *, alpha: TArg = 0.01) -> Array:
    return leaky_relu(x, alpha)


@defines("leakyreluderivative")
def _leaky_relu_derivative(x: Array, *, alpha: TArg = 0.01) -> Array:
    return where(x >= 0, asarray(1, x.dtype), asarray(alpha, x.dtype))


@defines("thresholdedrelu")
def _thresholded_relu(x: Array, *, cutoff: TArg = 0.0) -> Array:
    return where(x > cutoff, x, 0)


@defines("step")
def _step(x: Array, *, cutoff: TArg = 0.0) -> Array:
    return cast(x > cutoff, x.dtype)


@defines("clipbyvalue ClipByValue")
def _clip_by_value(
    x: Array,
    low: Array | None = None,
    high: Array | None = None,
    *,
    least: TArg | None = None,
    most: TArg | None = None,
) -> Array:
    return cast(
        clip(x, choose("the lower bound", least, low), choose("the upper bound", most, high)),
        x.dtype,
    )


@defines("cast")
def _cast(x: Array, *, code: IArg | None = None, dtype: DArg | None = None) -> Array:
    return cast(x, dtype or DataType.from_int(choose("the type", code)))


@defines("mergeadd mergesum add_n accumulate_n")
def _merge_add(*arrays: Array) -> Array:
    return functools.reduce(add, arrays)


@defines("mergeavg")
def _merge_average(*arrays: Array) -> Array:
    return _merge_add(*arrays) / len(arrays)


@defines("mergemax")
def _merge_max(*arrays: Array) -> Array:
    return functools.reduce(maximum, arrays)


@defines("mergemaxindex")
def _merge_max_index(*arrays: Array, code: IArg = 9) -> Array:
    return cast(stack(arrays).argmax(0), DataType.from_int(code))


@defines("bitcast")
def _bitcast(x: Array, *, code: IArg) -> Array:
    return bitcast(x, DataType.from_int(code))


def _define_fake_quantisation(name: str, op_type: str) -> None:
    @defines(name)
    def quantise(
        x: Array,
        low_input: Array | None = None,
        high_input: Array | None = None,
        *,
        bits: IArg = 8,
        low: TArg | None = None,
        high: TArg | None = None,
        is_narrow: BArg = False,
    ) -> Array:
        bits = decode("the number of bits", bits, {n: n for n in range(2, 17)})
        bounds = (
            choose("the lower bound", low_input, low),
            choose("the upper bound", high_input, high),
        )
        least, most = (cast(as_operand(bound, name), x.dtype) for bound in bounds)
        return call_tensorflow(op_type, x, least, most, num_bits=bits, narrow_range=is_narrow)


_define_fake_quantisation("fake_quant_with_min_max_vars", "FakeQuantWithMinMaxVars")
_define_fake_quantisation(
    "fake_quant_with_min_max_vars_per_channel", "FakeQuantWithMinMaxVarsPerChannel"
)
