"""ONNX's element-wise ops that differ from ours, and its random samples."""

from __future__ import annotations

import functools
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.registry import REGISTRY, as_double, choose_branch, converts, read_number, widen
from nd4py._ops.cumulative import cumulative_sum
from nd4py._ops.elementwise import bitwise
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import copysign, fmod
from nd4py._ops.softmax import softmax
from nd4py._prims.arithmetic import add, maximum, minimum
from nd4py._prims.dtypes import finfo
from nd4py._prims.logic import where
from nd4py._prims.onnx_types import onnx_type
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import broadcast_scalar_like, cast, expand_dims
from nd4py._prims.symbolic_shapes import broadcast_scalar, get_sizes, make_shape
from nd4py.random import _samplers
from nd4py.random._stream import next_key


@converts("Cast", "CastLike")
def _cast(node: ForeignNode) -> Array:
    node._ignore("saturate", "round_mode")  # they concern only 8-bit floats
    return (
        REGISTRY.convert_by_mapping(node)
        if node.op_type == "Cast"
        else cast(node.inputs[0], node.inputs[1].dtype)
    )


@converts("BitCast")
def _bit_cast(node: ForeignNode) -> Array:
    x, dtype = node.inputs[0], onnx_type(node.attribute("to"))
    if dtype.width != x.dtype.width:
        raise ValueError(f"the types must be equally wide, got {x.dtype} and {dtype}")
    return bitwise.bitcast(x, dtype)


@converts("Div")
def _divide(node: ForeignNode) -> Array:
    a, b = node.inputs
    return (a - fmod(a, b)) // b if a.dtype.is_int_type else a / b


@converts("Mod")
def _modulo(node: ForeignNode) -> Array:
    a, b = node.inputs
    return fmod(a, b) if node._read_choice("fmod", (0, 1)) else a % b


@converts("Pow")
def _power(node: ForeignNode) -> Array:
    x, exponent = node.inputs
    if exponent.dtype.is_fp_type:
        return cast((widen(x) if x.dtype.is_fp_type else as_double(x)) ** widen(exponent), x.dtype)
    is_odd = (exponent & 1) == 1
    if x.dtype.is_fp_type:  # a large exponent is even once it is a float
        rounded = cast(exponent, get_working_dtype(x.dtype))
        y = widen(x) ** rounded
        return cast(y * where(is_odd & (rounded % 2 == 0), copysign(1, widen(x)), 1), x.dtype)
    # A negative exponent leaves something of 1 and -1 only, so only its parity counts.
    is_negative = exponent < 0
    count = where(is_negative, exponent & 1, exponent)
    whole = cast(cast(x, DataType.UINT64) ** cast(count, DataType.UINT64), x.dtype)
    return where(is_negative & (abs(x) != 1), 0, whole)


@converts("PRelu")
def _parametric_relu(node: ForeignNode) -> Array:
    x, slope = node.inputs
    return where(x < 0, x * slope, x)


@converts("Shrink")
def _shrink(node: ForeignNode) -> Array:
    x, bias, limit = node.inputs[0], node.attribute("bias"), node.attribute("lambd")
    real = widen(x) if x.dtype.is_fp_type else as_double(x)
    if x.dtype.is_int_type and bias.is_integer():  # exact, also beyond the integers of float64
        y, bias = x, cast(asarray(int(bias)), x.dtype)
    else:
        y = real
    return cast(where(real < -limit, y + bias, where(real > limit, y - bias, 0)), x.dtype)


@converts("BitShift")
def _shift(node: ForeignNode) -> Array:
    directions = {"LEFT": bitwise.bitwise_left_shift, "RIGHT": bitwise.bitwise_right_shift}
    return node._read_choice("direction", directions)(*node.inputs)


for _name, _combine in (("Max", maximum), ("Min", minimum)):
    converts(_name)(lambda node, combine=_combine: functools.reduce(combine, node.inputs))  # type: ignore[misc]
converts("Erf")(lambda node: cast(REGISTRY.convert_by_mapping(node), node.inputs[0].dtype))


@converts("Sum", "Mean")
def _add_all(node: ForeignNode) -> Array:
    first, count = node.inputs[0], len(node.inputs)
    if node.op_type == "Sum" and count <= 2:  # it has no step between
        return functools.reduce(add, node.inputs)
    total = functools.reduce(add, map(as_double, node.inputs))
    return cast(total / count if node.op_type == "Mean" else total, first.dtype)


@converts("IsInf")
def _is_infinite(node: ForeignNode) -> Array:
    x, found = node.inputs[0], REGISTRY.convert_by_mapping(node)
    if not node.attribute("detect_negative"):
        found = found & (x > 0)
    return found if node.attribute("detect_positive") else found & (x < 0)


@converts("Clip")
def _clip(node: ForeignNode) -> Array:
    x, (low, high) = node.inputs[0], (node.input(1), node.input(2))
    if node.version < 11:
        limit = finfo(x.dtype).max
        low, high = max(node.attribute("min"), -limit), min(node.attribute("max"), limit)
    return x if low is None and high is None else clip(x, low, high)


def _next_key(node: ForeignNode) -> Array:
    """A sample comes from the graph's own generator, so a node's seed cannot be honoured."""
    return next_key(node.op_type, None, node._graph.training)


@converts("Dropout")
def _dropout(node: ForeignNode) -> Any:
    x, rate = node.inputs[0], read_number(node, 1, node.attribute("ratio", 0.5))
    training, kind = read_number(node, 2, False), DataType.BOOL if node.version >= 10 else x.dtype
    if training is False:
        node._ignore("seed")
        return x, broadcast_scalar_like(x, 1, kind)
    key = _next_key(node)
    kept = choose_branch(
        training,
        lambda: _samplers.random_uniform(key, x, DataType.FLOAT) >= rate,
        lambda: broadcast_scalar_like(x, 1, kind),
    )
    return choose_branch(
        training, lambda: cast(where(kept, widen(x) / (1 - rate), 0), x.dtype), lambda: x
    ), kept


@converts("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def _draw(node: ForeignNode) -> Array:
    like, code = (
        node.inputs[0] if node.inputs else make_shape(node.attribute("shape")),
        node.attribute("dtype", None),
    )
    dtype = like.dtype if code is None else onnx_type(code)
    if "Normal" in node.op_type:
        draw, start, scale = (
            _samplers.random_normal,
            node.attribute("mean"),
            node.attribute("scale"),
        )
    else:
        draw, start = _samplers.random_uniform, node.attribute("low")
        scale = node.attribute("high") - start
    return cast(draw(_next_key(node), like, get_working_dtype(dtype)) * scale + start, dtype)


@converts("Bernoulli")
def _bernoulli(node: ForeignNode) -> Array:
    chances, code = node.inputs[0], node.attribute("dtype", None)
    hits = _samplers.random_uniform(_next_key(node), chances, DataType.DOUBLE) < chances
    return cast(hits, chances.dtype if code is None else onnx_type(code))


@converts("Multinomial")
def _multinomial(node: ForeignNode) -> Array:
    bounds = cumulative_sum(softmax(cast(node.inputs[0], DataType.DOUBLE)), axis=1)[:, None, :-1]
    like = broadcast_scalar(
        [get_sizes(bounds)[0], node.attribute("sample_size")], False, DataType.BOOL
    )
    draws = expand_dims(_samplers.random_uniform(_next_key(node), like, DataType.DOUBLE), -1)
    return cast((draws >= bounds).sum(-1), onnx_type(node.attribute("dtype")))


@converts("Constant")
def _constant(node: ForeignNode) -> Array:
    for name, dtype in (
        ("float", "float32"),
        ("floats", "float32"),
        ("int", "int64"),
        ("ints", "int64"),
    ):
        if (value := node.attribute(f"value_{name}", None)) is not None:
            return asarray(value, dtype)
    if node._attributes.keys() & {"value_string", "value_strings"}:
        onnx_type(8)  # raises
    value = node.attribute("sparse_value", None)
    return node.attribute("value") if value is None else value
