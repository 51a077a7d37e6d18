"""Exporting element-wise ops and draws."""

from __future__ import annotations

import functools
import math
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._core.kernels.lib import Elementwise
from nd4py._core.lazy_imports import import_lock
from nd4py._io.onnx.export.trace import ExportCall, exports
from nd4py._ops.elementwise.rounding import ceil, floor, rint
from nd4py._ops.elementwise.trigonometry import atan
from nd4py._prims.activations import weigh
from nd4py._prims.arithmetic import maximum, minimum, sign, sqrt
from nd4py._prims.dtypes import promote_operands
from nd4py._prims.exponentials import exp, log, log1p
from nd4py._prims.logic import isinf, isnan, where
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import find_extreme
from nd4py._prims.shape import broadcast_scalar_like, cast

_LOGICAL = {
    "add": "Or",
    "maximum": "Or",
    "multiply": "And",
    "minimum": "And",
    "bitwise_invert": "Not",
}
_LOGICAL |= {"bitwise_and": "And", "bitwise_or": "Or", "bitwise_xor": "Xor"}


def _log1p(_use: ExportCall, x: Array) -> Array:
    """The quotient undoes the rounding of `1 + x`."""
    rounded = 1 + x
    return where((rounded == 1) | (x == math.inf), x, log(rounded) * (x / (rounded - 1)))


def _expm1(_use: ExportCall, x: Array) -> Array:
    power = exp(x)
    return where(power == 1, x, where(abs(x) > 0.5, power - 1, (power - 1) * (x / log(power))))


def _is_negative(x: Array) -> Array:
    return (x < 0) | (1 / x < 0)


def _divide_integers(use: ExportCall, a: Array, b: Array) -> tuple[Array, Array]:
    """Return the quotient, rounded towards zero, and the rest. Runtimes fail for 0, and may for -1."""
    is_special = (b == 0) | (b == -1) if b.dtype.is_signed else b == 0
    divisor = where(is_special, 1, b)
    quotient = use("Div", a, divisor, dtype=a.dtype)
    return where(is_special, a * b, quotient), a - quotient * divisor


def _reciprocal(use: ExportCall, x: Array) -> Any:
    one = asarray(1, x.dtype)
    return one / x if x.dtype.is_fp_type else _divide_integers(use, one, x)[0]


def _fmod(use: ExportCall, a: Array, b: Array) -> Any:
    if a.dtype.is_fp_type:
        return use("Mod", a, b, fmod=1, dtype=a.dtype)
    return _divide_integers(use, a, b)[1]


def _is_off_by_one(rest: Array, b: Array) -> Array:
    """Return where rounding a quotient towards zero is not rounding it down."""
    return (rest != 0) & ((rest < 0) != (b < 0))


def _remainder(use: ExportCall, a: Array, b: Array) -> Any:
    rest = _fmod(use, a, b)
    return where(_is_off_by_one(rest, b), rest + b, rest)


def _floor_divide(use: ExportCall, a: Array, b: Array) -> Any:
    if not a.dtype.is_fp_type:
        quotient, rest = _divide_integers(use, a, b)
        return quotient - cast(_is_off_by_one(rest, b), a.dtype)
    rest = _fmod(use, a, b)
    whole = rint((a - rest) / b - cast(_is_off_by_one(rest, b), a.dtype))
    return where((b == 0) | isinf(a) | isinf(b), a / b, whole)


def _power(use: ExportCall, x: Array, exponent: Array) -> Any:
    """Runtimes take powers of integers through floats, so these are made by repeated squaring."""
    if x.dtype.is_fp_type:
        return use("Pow", x, exponent, dtype=x.dtype)
    bits = 8 * x.dtype.width - x.dtype.is_signed
    if isinstance(exponent, NDArray):
        bits = max(find_extreme(exponent, "max", 1).item(), 1).bit_length()
    result: Any = 1
    for bit in range(bits):
        result, x = result * where((exponent & (1 << bit)) != 0, x, 1), x * x
    return result


def _hypot(_use: ExportCall, a: Array, b: Array) -> Array:
    high, low = maximum(abs(a), abs(b)), minimum(abs(a), abs(b))
    ratio = low / where(high == 0, 1, high)
    return where(isinf(a) | isinf(b), math.inf, high * sqrt(1 + ratio * ratio))


def _cbrt(_use: ExportCall, x: Array) -> Array:
    """A step of Newton's method undoes the rounding of the exponent."""
    root = sign(x) * abs(x) ** (1 / 3)
    return where((x == 0) | isinf(x), x, root + (x / (root * root) - root) / 3)


@functools.cache
def _fit_erfc(degree: int) -> list[float]:
    """Return the coefficients of `(1 + 2x) exp(x²) erfc(x)` in `(x - 4) / (x + 4)`, the highest first."""
    with import_lock:
        import numpy

    angles = numpy.linspace(0, math.pi, 200)
    places = -1 + (1 + 22 / 30) * (1 + numpy.cos(angles)) / 2  # up to x = 26, where erfc ends
    # Rounded to float32, the points have exact squares.
    xs = (4 * (1 + places) / (1 - places)).astype("f").astype("d")
    ys = [(1 + 2 * x) * math.exp(x * x) * math.erfc(x) for x in xs]
    fit = numpy.polynomial.Chebyshev.fit((xs - 4) / (xs + 4), ys, degree)
    return list(map(float, fit.convert(kind=numpy.polynomial.Polynomial).coef[::-1]))


def _erfc(_use: ExportCall, x: Array) -> Array:
    """`1 - erf(x)` would have no digits in the tail."""
    size = minimum(abs(x), 28)
    place, coarse = (size - 4) / (size + 4), rint(size * 64) / 64  # whose square is exact
    first, *others = _fit_erfc(22 if x.dtype is DataType.DOUBLE else 9)
    series: Any = functools.reduce(lambda total, c: total * place + c, others, first)  # type: ignore[arg-type,return-value]
    tail = series / (1 + 2 * size) * exp((coarse - size) * (coarse + size)) * exp(-coarse * coarse)
    return where(x < 0, 2 - tail, tail)


def _where(use: ExportCall, condition: Array, a: Array, b: Array) -> Any:
    if isinstance(condition, NDArray) and condition.size == 1:
        chosen = a if condition.item() else b
        if chosen._dims == use.dims:
            return chosen
    if a.dtype is DataType.BOOL:  # onnxruntime has no Where for these
        return (condition & a) | (~condition & b)
    return use("Where", condition, a, b, dtype=a.dtype)


def _atan2(_use: ExportCall, y: Array, x: Array) -> Array:
    angle = atan(
        where(isinf(y) & isinf(x), sign(y) * sign(x), where((y == 0) & (x == 0), y, y / x))
    )
    return where(
        _is_negative(x), angle + cast(where(_is_negative(y), -math.pi, math.pi), y.dtype), angle
    )


def _shift(direction: str, use: ExportCall, x: Array, count: Array) -> Any:
    if x.dtype.is_signed:
        raise UnsupportedOpError("this op set shifts only unsigned integers")
    fits = count < 8 * x.dtype.width
    return where(fits, use("BitShift", x, where(fits, count, 0), direction=direction), 0)


def _decay(x: Array) -> Array:
    """With `abs`, a model that is imported again would have wrong gradients at 0."""
    return exp(where(x >= 0, -x, x))


def _sigmoid_from_decay(x: Array, decay: Array) -> Array:
    return where(x >= 0, 1, decay) / (1 + decay)


_FORMULAS: dict[str, Any] = {
    "positive": lambda _, x: x,
    "conj": lambda _, x: x,
    "square": lambda _, x: x * x,
    "divide": lambda use, a, b: use("Div", a, b, dtype=a.dtype),
    "not_equal": lambda _, a, b: ~(a == b),
    "isfinite": lambda _, x: abs(x) < math.inf if x.dtype.is_fp_type else x == x,
    "exp2": lambda _, x: 2.0**x,
    "log2": lambda _, x: log(x) / math.log(2),
    "log10": lambda _, x: log(x) / math.log(10),
    "log1p": _log1p,
    "expm1": _expm1,
    "cbrt": _cbrt,
    "pow": _power,
    "negative": lambda use, x: 0 - x if x.dtype.is_int_type else use("Neg", x, dtype=x.dtype),
    "trunc": lambda _, x: where(x < 0, ceil(x), floor(x)),
    "rint": lambda use, x: use("Round", x, dtype=x.dtype),
    "signbit": lambda _, x: _is_negative(x),
    "copysign": lambda _, a, b: where(_is_negative(b), -abs(a), abs(a)),
    "fmod": _fmod,
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "where": _where,
    "clip": lambda _, x, low, high: minimum(maximum(x, low), high),
    "fmax": lambda _, a, b: where(isnan(b) | (a > b), a, b),
    "fmin": lambda _, a, b: where(isnan(b) | (a < b), a, b),
    "logaddexp": lambda _, a, b: where(
        a == b, a + math.log(2), maximum(a, b) + log1p(exp(-abs(a - b)))
    ),
    "hypot": _hypot,
    "atan2": _atan2,
    "erfc": _erfc,
    "bitwise_left_shift": functools.partial(_shift, "LEFT"),
    "bitwise_right_shift": functools.partial(_shift, "RIGHT"),
    # The parts of losses and activations.
    "gate": lambda _, x, share: where((share == 0) & ~isnan(x), 0, x * share),
    "decay": lambda _, x: _decay(x),
    # onnxruntime's own has no correct digit below 1e-7, and then gives 0.
    "sigmoid": lambda _, x: _sigmoid_from_decay(x, _decay(x)),
    "logistic_loss": lambda _, x, y, decay: weigh(where(x >= 0, 1 - y, -y), x) + log1p(decay),
    "weigh": lambda _, weight, x: where(weight == 0, 0, weight * x),
    "shift_logit": lambda _, x, greatest: where(x == math.inf, 0, x - greatest),
    "reciprocal": _reciprocal,
    "relu": lambda use, x: use("Relu", x, dtype=x.dtype) if x.dtype.is_fp_type else maximum(x, 0),
    "sigmoid_from_decay": lambda _, x, decay: _sigmoid_from_decay(x, decay),
}


@exports(Elementwise)
def _elementwise(use: ExportCall, *inputs: Array) -> Any:
    opdef, found = use.opdef, use.opdef.kernel.find_loop([x.dtype for x in inputs])  # type: ignore[union-attr]
    operands = list(map(cast, inputs, found[2])) if found else promote_operands(opdef.name, *inputs)
    dtype = found[3] if found else use.dtype
    if opdef.name in _LOGICAL and all(x.dtype is DataType.BOOL for x in inputs):
        return use(_LOGICAL[opdef.name], *inputs)
    if opdef.name in ("isnan", "isinf") and not inputs[0].dtype.is_fp_type:
        return broadcast_scalar_like(inputs[0], False, DataType.BOOL)
    if opdef.name in ("floor", "ceil", "trunc", "rint") and not operands[0].dtype.is_fp_type:
        return operands[0]
    if opdef.name == "abs" and operands[0].dtype is DataType.BOOL:
        return operands[0]
    if opdef.name in _FORMULAS:
        return _FORMULAS[opdef.name](use, *operands)
    if opdef.onnx is None:
        raise UnsupportedOpError
    return use(opdef.onnx.names[0], *operands, dtype=dtype)


@exports(
    "astype",
    "real",
    "stop_gradient",
    "require",
    "require_shape",
    "require_index",
    "require_fit",
    "after",
)
def _same_values(_use: ExportCall, x: Array, *_others: Any, **_attributes: Any) -> Array:
    """The exporter casts it. ONNX has no op that checks, so checks are dropped."""
    return x


@exports("random_uniform", "random_normal")
def _draw(use: ExportCall, _key: Array, like: Array, *, dtype: DataType) -> Any:
    op_type = "RandomUniformLike" if use.opdef.name == "random_uniform" else "RandomNormalLike"
    (result,) = use.graph.add_node(op_type, [broadcast_scalar_like(like, 0, dtype)], use.specs)
    return result
