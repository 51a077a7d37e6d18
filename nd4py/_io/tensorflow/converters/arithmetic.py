"""Element-wise ops, casts and checks."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._io.importer.const_eval import try_evaluate
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.attributes import Opaque
from nd4py._io.tensorflow.operands import read_type
from nd4py._io.tensorflow.registry import REGISTRY, converts, register_formulas
from nd4py._ops.elementwise.activations import relu6
from nd4py._ops.elementwise.bitwise import bitcast
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import floor, fmod, trunc
from nd4py._ops.elementwise.trigonometry import angle
from nd4py._ops.searching import searchsorted
from nd4py._prims.arithmetic import add, maximum, minimum, sqrt, square
from nd4py._prims.asserts import assert_shape, assert_that, depend
from nd4py._prims.complex import conj, from_parts, real
from nd4py._prims.dtypes import finfo, float32, int32, uint8
from nd4py._prims.exponentials import log, log1p
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import astype, cast, stop_gradient
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes, make_shape
from nd4py.random._stream import next_key


def _truncate(a: Array, b: Array) -> Array:
    return (a - fmod(a, b)) // b if a.dtype.is_int_type else trunc(a / b)


def _quotient(a: Array, b: Array) -> Array:
    return _truncate(a, b) if a.dtype.is_int_type else a / b


def _apply_unless_zero(x: Array, function: Callable[[Array], Array], other: Array) -> Array:
    """Return 0 where `x` is, else `function(other)`. There `other` is replaced, to keep gradients finite."""
    return where(x == 0, 0, function(where(x == 0, 1, other)))


def _shift_count(x: Array) -> Array:
    return clip(x, 0, 8 * x.dtype.width - 1)


def _bit_count(x: Array) -> Array:
    octets = bitcast(x, uint8) if x.dtype.width > 1 else astype(x, uint8)[..., None]
    return take(asarray([n.bit_count() for n in range(256)], uint8), octets).sum(-1, dtype=uint8)


def _select(mask: Array, a: Array, b: Array) -> Array:
    """A vector chooses whole rows."""
    return where(align_to_axis(mask, 0, a.ndim) if mask.ndim == 1 else mask, a, b)


def _squared_difference(a: Array, b: Array) -> Array:
    gap = a - b
    return gap * conj(gap) if gap.dtype.is_complex else square(gap)


def _reciprocal(x: Array) -> Array:
    return _quotient(asarray(1, x.dtype), x)


register_formulas(
    AddN=lambda *terms: functools.reduce(add, terms),
    Angle=angle,
    ClipByValue=lambda x, low, high: maximum(minimum(x, high), low),
    Complex=from_parts,
    ComplexAbs=abs,
    Div=_quotient,
    DivNoNan=lambda a, b: _apply_unless_zero(b, lambda safe: a / safe, b),
    FloorDiv=lambda a, b: a // b if a.dtype.is_int_type else floor(a / b),
    Inv=_reciprocal,
    LeftShift=lambda a, b: a << _shift_count(b),
    Mod=fmod,
    MulNoNan=lambda a, b: _apply_unless_zero(b, lambda safe: safe * b, a),
    PopulationCount=_bit_count,
    RealDiv=_quotient,
    Reciprocal=_reciprocal,
    Relu6=lambda x: clip(x, 0, 6) if x.dtype.is_int_type else relu6(x),
    RightShift=lambda a, b: a >> _shift_count(b),
    Rsqrt=lambda x: 1 / sqrt(x),
    Select=_select,
    SquaredDifference=_squared_difference,
    TruncateDiv=_truncate,
    Xdivy=lambda a, b: _apply_unless_zero(a, lambda safe: a / safe, b),
    Xlog1py=lambda a, b: _apply_unless_zero(a, lambda safe: a * log1p(safe), b),
    Xlogy=lambda a, b: _apply_unless_zero(a, lambda safe: a * log(safe), b),
)


@converts("AccumulateNV2")
def _accumulate(node: ForeignNode) -> Any:
    node._ignore("shape")
    return functools.reduce(add, node.inputs)


@converts("Equal", "NotEqual")
def _equal(node: ForeignNode) -> Any:
    if not node.attribute("incompatible_shape_error", True):
        # Only known sizes can change the result's rank. Others that clash are an error when it runs.
        pairs = zip(*(x._dims[::-1] for x in node.inputs), strict=False)
        if any(a != b and min(a, b) >= 0 and 1 not in (a, b) for a, b in pairs):
            return asarray(node.op_type == "NotEqual")
    return REGISTRY.convert_by_mapping(node)


@converts("ApproximateEqual")
def _approximately(node: ForeignNode) -> Any:
    return abs(node.inputs[0] - node.inputs[1]) < node.attribute("tolerance", 1e-5)


@converts("Cast")
def _cast(node: ForeignNode) -> Any:
    (x,), dtype = node.inputs, read_type(node, "DstT")
    narrows = x.dtype.kind in "fc" and dtype.kind in "fc" and finfo(dtype).eps > finfo(x.dtype).eps
    node._read_choice("Truncate", [False] if narrows else [False, True], False)
    return cast(real(x) if x.dtype.is_complex and dtype.kind not in "cb" else x, dtype)


@converts("Bitcast")
def _bitcast(node: ForeignNode) -> Any:
    return REGISTRY.convert_by_mapping(node, dtype=read_type(node, "type"))


@converts("Bucketize")
def _bucketize(node: ForeignNode) -> Any:
    bounds = asarray(node.attribute("boundaries"), float32)
    return cast(searchsorted(bounds, node.inputs[0], "right"), int32)


@converts("Identity", "IdentityN", "DeepCopy", "Snapshot", "GuaranteeConst")
def _identity(node: ForeignNode) -> Any:
    return node.inputs


@converts("PreventGradient")
def _prevent_gradient(node: ForeignNode) -> Any:
    node._ignore("message")
    return stop_gradient(node.inputs[0])


@converts("NoOp")
def _nothing(_node: ForeignNode) -> Any:
    return []


@converts("Assert")
def _assert(node: ForeignNode) -> Any:
    node._ignore("summarize")  # the message has the texts alone
    texts = " ".join(x.text for x in node.inputs[1:] if isinstance(x, Opaque)).replace("\0", "")
    holds = reshape(node.inputs[0], ())
    decided = try_evaluate(holds, weights=False)
    if decided is not None and not decided:  # only a run has a key, so it fails then and not now
        holds = depend(holds, next_key("Assert", None, holds))
    return assert_that(holds, holds, holds, "Assert", f"the condition must be true ({texts})")


@converts("CheckNumerics", "CheckNumericsV2")
def _check_numerics(node: ForeignNode) -> Any:
    (x,) = node.inputs
    count = (~isfinite(x)).sum()
    need = f"{node.attribute('message')}: the number of NaNs and infinities must be 0"
    return assert_that(x, count == 0, count, "CheckNumerics", need)


@converts("EnsureShape")
def _ensure_shape(node: ForeignNode) -> Any:
    (x,), shape = node.inputs, node.attribute("shape")
    if shape is None:
        return x
    sizes = [own if n < 0 else n for n, own in zip(shape, get_sizes(x), strict=True)]
    return assert_shape(x, make_shape(sizes), "EnsureShape", "the input must have shape")


@converts("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def _fake_quant(node: ForeignNode) -> Any:
    x, *bounds = node.inputs
    low, high = bounds or (
        asarray(node.attribute(k, v), float32) for k, v in (("min", -6), ("max", 6))
    )
    least, most = int(node.attribute("narrow_range", False)), 2 ** node.attribute("num_bits", 8) - 1
    width = where(high == low, 1, high - low)
    step = stop_gradient(width / (most - least))
    zero = floor(clip(least - low / step, least, most) + 0.5)
    # The bounds move so that 0 is a level. Gradients pass that, and the rounding, as if unchanged.
    first, last = (
        _scale_by_derivative((least - zero) * step, low),
        _scale_by_derivative((most - zero) * step, high),
    )
    inside = where(x < first, first, where(x > last, last, x))
    levels = floor((inside - first) * ((most - least) / width) + 0.5) + (least - zero)
    return where((low == 0) & (high == 0), 0, _scale_by_derivative(levels * step, inside))


def _scale_by_derivative(value: Array, like: Array) -> Array:
    return stop_gradient(value) + (like - stop_gradient(like))
