"""Exporting element-wise ops, reductions, products and orderings."""

from __future__ import annotations

import functools
import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._core.kernels.lib import Elementwise, Reduction
from nd4py.formats._onnx.export_shapes import sizes
from nd4py.formats._onnx.exporter import Use, exports
from nd4py.formats._onnx.table import either
from nd4py.ops import _reductions
from nd4py.ops._activations import weigh
from nd4py.ops._arithmetic import maximum, minimum, sign, sqrt
from nd4py.ops._dimensions import as_rows, copied, sized, sizes_of
from nd4py.ops._exponentials import exp, log, log1p
from nd4py.ops._logic import isnan, where
from nd4py.ops._record import Array
from nd4py.ops._rounding import ceil, floor
from nd4py.ops._rounding import fmod as truncated_rest
from nd4py.ops._shapes import cast, filled_like, reshape_like
from nd4py.ops._special import erf
from nd4py.ops._trigonometry import atan
from nd4py.ops._types import promoted

_LOGICAL = {
    "add": "Or",
    "maximum": "Or",
    "multiply": "And",
    "minimum": "And",
    "bitwise_invert": "Not",
}
_LOGICAL |= {"bitwise_and": "And", "bitwise_or": "Or", "bitwise_xor": "Xor"}


def _log1p(_use: Use, x: Array) -> Array:
    """The quotient undoes the rounding of `1 + x`."""
    rounded = 1 + x
    return where((rounded == 1) | (x == math.inf), x, log(rounded) * (x / (rounded - 1)))


def _expm1(_use: Use, x: Array) -> Array:
    power = exp(x)
    return where(power == 1, x, where(abs(x) > 0.5, power - 1, (power - 1) * (x / log(power))))


def _is_negative(x: Array) -> Array:
    return (x < 0) | (1 / x < 0)


def _remainder(use: Use, a: Array, b: Array) -> Any:
    if not a.dtype.is_fp_type:
        return use("Mod", a, b)
    rest = truncated_rest(a, b)
    return where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


def _floor_divide(use: Use, a: Array, b: Array) -> Any:
    return (
        use("Round", (a - a % b) / b, dtype=a.dtype)
        if a.dtype.is_fp_type
        else use("Div", a - a % b, b)
    )


def _where(use: Use, condition: Array, a: Array, b: Array) -> Any:
    if a.dtype is DataType.BOOL:  # onnxruntime has no Where for these
        return (condition & a) | (~condition & b)
    return use("Where", condition, a, b, dtype=a.dtype)


def _atan2(_use: Use, y: Array, x: Array) -> Array:
    angle = where(y == 0, y, atan(y / x))
    return where(
        _is_negative(x), angle + cast(where(_is_negative(y), -math.pi, math.pi), y.dtype), angle
    )


def _shift(direction: str, use: Use, x: Array, count: Array) -> Any:
    if x.dtype.is_signed:
        raise UnsupportedOpError("this op set shifts only unsigned integers")
    return use("BitShift", x, count, direction=direction)


_FORMULAS: dict[str, Any] = {
    "positive": lambda _, x: x,
    "conj": lambda _, x: x,
    "square": lambda _, x: x * x,
    "divide": lambda use, a, b: use("Div", a, b, dtype=a.dtype),
    "not_equal": lambda _, a, b: ~(a == b),
    "isfinite": lambda _, x: x - x == 0,
    "exp2": lambda _, x: 2.0**x,
    "log2": lambda _, x: log(x) / math.log(2),
    "log10": lambda _, x: log(x) / math.log(10),
    "log1p": _log1p,
    "expm1": _expm1,
    "cbrt": lambda _, x: sign(x) * abs(x) ** (1 / 3),
    "trunc": lambda _, x: where(x < 0, ceil(x), floor(x)),
    "rint": lambda use, x: use("Round", x, dtype=x.dtype),
    "signbit": lambda _, x: _is_negative(x),
    "copysign": lambda _, a, b: where(_is_negative(b), -abs(a), abs(a)),
    "fmod": lambda use, a, b: use("Mod", a, b, fmod=1, dtype=a.dtype),
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "where": _where,
    "clip": lambda _, x, low, high: minimum(maximum(x, low), high),
    "fmax": lambda _, a, b: where(isnan(b) | (a > b), a, b),
    "fmin": lambda _, a, b: where(isnan(b) | (a < b), a, b),
    "logaddexp": lambda _, a, b: where(
        a == b, a + math.log(2), maximum(a, b) + log1p(exp(-abs(a - b)))
    ),
    "hypot": lambda _, a, b: cast(
        sqrt(cast(a, DataType.DOUBLE) ** 2 + cast(b, DataType.DOUBLE) ** 2), a.dtype
    ),
    "atan2": _atan2,
    "erfc": lambda _, x: 1 - erf(x),
    "bitwise_left_shift": functools.partial(_shift, "LEFT"),
    "bitwise_right_shift": functools.partial(_shift, "RIGHT"),
    # The parts of losses and activations.
    "gate": lambda _, x, share: where(share == 0, 0, x * share),
    "decay": lambda _, x: exp(-abs(x)),
    "logistic_loss": lambda _, x, y, decay: weigh(where(x >= 0, 1 - y, -y), x) + log1p(decay),
    "weigh": lambda _, weight, x: where(weight == 0, 0, weight * x),
    "shift_logit": lambda _, x, greatest: where(x == math.inf, 0, x - greatest),
    "reciprocal": lambda use, x: use("Div", asarray(1, x.dtype), x, dtype=x.dtype),
    "relu": lambda use, x: use("Relu", x, dtype=x.dtype) if x.dtype.is_fp_type else maximum(x, 0),
    "sigmoid_from_decay": lambda _, x, decay: where(x >= 0, 1, decay) / (1 + decay),
}


@exports(Elementwise)
def _elementwise(use: Use, *inputs: Array) -> Any:
    record, found = use.record, use.record.kernel.loop_for([x.dtype for x in inputs])  # type: ignore[union-attr]
    operands = list(map(cast, inputs, found[2])) if found else promoted(record.name, *inputs)
    dtype = found[3] if found else use.dtype
    if record.name in _LOGICAL and all(x.dtype is DataType.BOOL for x in inputs):
        return use(_LOGICAL[record.name], *inputs)
    if record.name in ("isnan", "isinf") and not inputs[0].dtype.is_fp_type:
        return filled_like(inputs[0], False, DataType.BOOL)
    if record.name in ("floor", "ceil", "trunc", "rint") and not operands[0].dtype.is_fp_type:
        return operands[0]
    if record.name in _FORMULAS:
        return _FORMULAS[record.name](use, *operands)
    if record.onnx is None:
        raise UnsupportedOpError
    if record.name.startswith(("less", "greater")) and operands[0].dtype is DataType.BOOL:
        operands = [cast(x, DataType.INT) for x in operands]
    return use(record.onnx.names[0], *operands, dtype=dtype)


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
def _same_values(_use: Use, x: Array, *_others: Any, **_settings: Any) -> Array:
    """The exporter casts it. ONNX has no op that checks, so checks are dropped."""
    return x


def _signed(x: Array) -> Array:
    """Return `x` in a type that runtimes reduce and compare."""
    if x.dtype.is_fp_type:
        return cast(x, _reductions.working_dtype(x.dtype))
    return cast(
        x, DataType.INT if x.dtype.width < 4 else x.dtype if x.dtype.is_signed else DataType.LONG
    )


@exports(Reduction)
def _reduction(use: Use, x: Array, *, axis: Any, keepdims: bool, **_: Any) -> Any:
    name, axes = (
        use.record.name,
        sorted(a % x.ndim for a in (range(x.ndim) if axis is None else axis)),
    )
    if name in ("any", "all"):
        hits = _reductions.sum((x != 0) if name == "any" else (x == 0), axes, keepdims=keepdims)
        return hits > 0 if name == "any" else hits == 0
    if name.startswith("arg"):
        rows = _signed(as_rows(x, axes))
        found = use.step(use.op_type, [rows], use.dtype, rows.ndim - 1, axis=-1, keepdims=0)
        kept = [1 if a in axes else n for a, n in enumerate(sizes_of(x))]
        return reshape_like(found, sized(kept)) if keepdims else found
    x = _signed(
        x
        if x.dtype.is_fp_type and use.dtype.is_fp_type and use.dtype.width <= x.dtype.width
        else cast(x, use.dtype)
    )
    op_type = use.op_type
    return use(op_type, x, asarray(axes), keepdims=int(keepdims), dtype=x.dtype) if axes else x


@exports("sum_like")
def _sum_like(use: Use, x: Array, like: Array) -> Any:
    added = x.ndim - like.ndim
    x = _reductions.sum(x, range(added), x.dtype)
    ones = [axis for axis, n in enumerate(like._dims) if n == 1]
    x = _reductions.sum(x, ones, x.dtype, keepdims=True)
    for axis, n in enumerate(sizes(use, like)):
        if like._dims[axis] < 0 and like._dims[axis] != x._dims[axis]:  # it may yet be 1
            x = either(
                n == 1,
                functools.partial(_reductions.sum, x, axis, x.dtype, keepdims=True),
                functools.partial(copied, x),
            )
    return x


@exports("softmax", "log_softmax")
def _softmax(use: Use, x: Array, *, axis: int) -> Any:
    return use(use.op_type, cast(x, use.dtype), axis=axis)


@exports("matmul")
def _product(use: Use, a: Array, b: Array) -> Any:
    a, b = (
        x if x.dtype.is_fp_type else _signed(x) for x in (cast(a, use.dtype), cast(b, use.dtype))
    )
    return use("MatMul", a, b, dtype=a.dtype)


@exports("cumulative_sum")
def _running_sum(use: Use, x: Array, *, axis: int, **_: Any) -> Any:
    x = _signed(cast(x, use.dtype))
    return use("CumSum", x, asarray(axis), dtype=x.dtype)


@exports("sort", "argsort")
def _sorted(use: Use, x: Array, *, descending: bool, head: int | None = None, **_: Any) -> Any:
    count, x = sizes(use, x)[-1] if head is None else head, _signed(x)
    if head == 0:  # which TopK refuses
        return filled_like(x[..., :0], 0, use.dtype)
    specs = [(x.dtype, use.dims), (DataType.LONG, use.dims)]
    found = use.graph.node(
        "TopK", [x, asarray(count, DataType.LONG)[None]], specs, largest=int(descending)
    )
    return found[use.record.name == "argsort"]


@exports("det")
def _determinant(use: Use, x: Array, **_: Any) -> Any:
    return use("Det", x)


@exports("random_uniform", "random_normal")
def _draw(use: Use, _key: Array, like: Array, *, dtype: DataType) -> Any:
    op_type = "RandomUniformLike" if use.record.name == "random_uniform" else "RandomNormalLike"
    (result,) = use.graph.node(op_type, [filled_like(like, 0, dtype)], use.specs)
    return result
