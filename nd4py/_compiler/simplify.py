"""Cheaper forms of single nodes. None of them changes a result's bits, or drops a shape check."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import Elementwise
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable
from nd4py._prims import (
    activations,
    arithmetic,
    creation,
    gather_scatter,
    logic,
    matmul,
    reductions,
    shape,
)
from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import Array, Dims, OpDef, get_opdef
from nd4py._prims.reshape import broadcast_to, reshape
from nd4py._prims.symbolic_shapes import get_sizes, make_axis_key, make_shape, reshape_to

MakeShapeToken = Callable[[Dims], SDVariable]
RewriteRule = Callable[[Node, SDVariable], Array | None]

BROADCAST = get_opdef(shape.broadcast_like)
CAST = get_opdef(shape.astype)
RESHAPES = frozenset(
    map(
        get_opdef,
        (
            reshape,
            shape.reshape_like,
            shape.merge_axes,
            shape.expand_dims,
            shape.squeeze,
        ),
    )
)
_HALVES = DataType.HALF, DataType.BFLOAT16
_RULES: dict[OpDef, list[RewriteRule]] = {}


def surely_broadcasts(dims: Dims, target: Dims) -> bool:
    """Return whether `dims` broadcasts to `target` whatever the unknown sizes are."""
    pairs = zip(reversed(dims), reversed(target), strict=False)
    return len(dims) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def _strip_broadcast(x: SDVariable) -> SDVariable:
    node = x._node
    if (
        node
        and node.opdef is BROADCAST
        and not node.inputs[0]._weak
        and surely_broadcasts(node.inputs[0]._dims, x._dims)
    ):
        return node.inputs[0]  # type: ignore[no-any-return]
    return x


def get_number(x: SDVariable) -> Any:
    """Return the value of a constant of one element, else None."""
    return x._constant.item() if x._constant is not None and x._constant.size == 1 else None


def is_plain_map(node: Node) -> bool:
    """Return whether a node is element-wise, and takes any values."""
    kernel = node.opdef.kernel
    if isinstance(kernel, Elementwise):
        return kernel.find_loop([x.dtype for x in node.inputs]) is not None
    return node.opdef is CAST


def simplify(node: Node, make_token: MakeShapeToken) -> Array | None:
    """Return a cheaper equal of the node's one output, or None."""
    opdef, out = node.opdef, node.outputs[0]
    sources = list(map(_strip_broadcast, node.inputs))
    if any(source is not x for source, x in zip(sources, node.inputs, strict=True)):
        if is_plain_map(node) and all(surely_broadcasts(x._dims, out._dims) for x in node.inputs):
            return shape.broadcast_like(opdef.apply(sources, node.attrs), make_token(out._dims))
        if opdef is BROADCAST and surely_broadcasts(node.inputs[0]._dims, out._dims):
            return shape.broadcast_like(sources[0], node.inputs[1])
        if opdef is get_opdef(shape.expand_dims) and {*sources[0]._dims} <= {1}:
            return shape.broadcast_like(reshape(sources[0], ()), make_token(out._dims))
    results = (rule(node, out) for rule in _RULES.get(opdef, ()))
    return next((result for result in results if result is not None), None)


def _register_rule(*functions: Callable[..., Any]) -> Callable[[RewriteRule], RewriteRule]:
    def register(rule: RewriteRule) -> RewriteRule:
        for function in functions:
            _RULES.setdefault(get_opdef(function), []).append(rule)
        return rule

    return register


def _keep_if_like(x: SDVariable, out: SDVariable) -> SDVariable | None:
    return x if x.dtype is out.dtype and x._dims == out._dims else None


@_register_rule(
    shape.astype,
    shape.stop_gradient,
    reshape,
    shape.reshape_like,
    shape.merge_axes,
    shape.broadcast_like,
)
def _drop_identity(node: Node, out: SDVariable) -> Array | None:
    return _keep_if_like(node.inputs[0], out)


@_register_rule(shape.index)
def _drop_whole_slices(node: Node, out: SDVariable) -> Array | None:
    steps = node.attrs[0][3::4]  # 0 for an entry that is no slice
    return _keep_if_like(node.inputs[0], out) if min(steps, default=1) > 0 else None


@_register_rule(broadcast_to)
def _unify_broadcast(node: Node, out: SDVariable) -> Array | None:
    return shape.broadcast_like(node.inputs[0], out)


@_register_rule(assert_shape)
def _drop_proven_assert(node: Node, _out: SDVariable) -> Array | None:
    x, like = node.inputs
    loose = node.attrs[2]
    return (
        x if x._dims == like._dims or (loose and surely_broadcasts(x._dims, like._dims)) else None
    )


@_register_rule(reductions.sum_like)
def _expand_sum_like(node: Node, _out: SDVariable) -> Array | None:
    x, like = node.inputs
    if not surely_broadcasts(like._dims, x._dims):
        return None
    added = x.ndim - like.ndim
    axes = [
        axis for axis in range(x.ndim) if axis < added or like._dims[axis - added] != x._dims[axis]
    ]
    return shape.reshape_like(reductions.sum(x, axes, x.dtype) if axes else x, like)


@_register_rule(reductions.mean)
def _expand_mean(node: Node, out: SDVariable) -> Array | None:
    (x,), (axis, _, keepdims) = node.inputs, node.attrs
    dtype = reductions.get_working_dtype(out.dtype)
    total = reductions.sum(x, axis, dtype, keepdims=keepdims)
    return shape.cast(total / shape.size(x, axis, dtype), out.dtype)


@_register_rule(shape.size)
def _fold_size(node: Node, _out: SDVariable) -> Array | None:
    (x,), (axes, dtype) = node.inputs, node.attrs
    sizes = x._dims if axes is None else [x._dims[axis] for axis in axes]
    return shape.size(make_shape(sizes), None, dtype) if min(sizes, default=0) >= 0 else None


@_register_rule(arithmetic.multiply)
def _drop_times_one(node: Node, out: SDVariable) -> Array | None:
    a, b = node.inputs
    if out.dtype.is_complex:  # (inf + 0j) * 1 is inf + nanj
        return None
    return (
        _keep_if_like(b, out)
        if get_number(a) == 1
        else _keep_if_like(a, out)
        if get_number(b) == 1
        else None
    )


@_register_rule(activations.weigh)
def _expand_weigh(node: Node, out: SDVariable) -> Array | None:
    weight, x = node.inputs
    return weight * x if get_number(weight) and weight.dtype is x.dtype is out.dtype else None


@_register_rule(arithmetic.pow)
def _expand_small_power(node: Node, out: SDVariable) -> Array | None:
    x, exponent = node.inputs
    if out.dtype.is_complex or _keep_if_like(x, out) is None or get_number(exponent) not in (1, 2):
        return None
    return x if get_number(exponent) == 1 else arithmetic.square(x)


@_register_rule(logic.where)
def _fold_where(node: Node, out: SDVariable) -> Array | None:
    condition, *choices = node.inputs
    if get_number(condition) is None or not all(
        surely_broadcasts(x._dims, out._dims) for x in choices
    ):
        return None
    return _keep_if_like(choices[not get_number(condition)], out)


@_register_rule(gather_scatter.take)
def _replace_take_by_slice(node: Node, out: SDVariable) -> Array | None:
    """Constant indices that a slice could give, as a slice with traced bounds does once they fold."""
    (x, indices), (axis,) = node.inputs, node.attrs
    places = indices._constant
    if axis is None or places is None or places.ndim != 1 or places.size < 2 or x._dims[axis] < 0:
        return None
    first, last, step = places[0].item(), places[-1].item(), places[1].item() - places[0].item()
    if not step or not 0 <= min(first, last) <= max(first, last) < x._dims[axis]:
        return None
    if (
        last - first != step * (places.size - 1)
        or (places != creation.arange(first, last + step, step)).any()
    ):
        return None
    if step == 1 and out._dims == x._dims:
        return x  # type: ignore[no-any-return]
    key = slice(first, None if last + step < 0 else last + step, step)
    return x[make_axis_key(axis % x.ndim, key)]  # type: ignore[no-any-return]


def _is_computed_from_constants(x: SDVariable, depth: int = 8) -> bool:
    """Return whether element-wise ops make `x` from constants, and so were too large to fold."""
    node = x._node
    return bool(depth and node and is_plain_map(node)) and all(
        y._constant is not None or _is_computed_from_constants(y, depth - 1)
        for y in node.inputs  # type: ignore[union-attr]
    )


@_register_rule(gather_scatter.take)
def _take_before_widening(node: Node, out: SDVariable) -> Array | None:
    """A table of narrow numbers stays so, and only the rows that are looked up are converted."""
    (x, indices), (axis,) = node.inputs, node.attrs
    if axis is None or not _is_computed_from_constants(x):
        return None

    def look_up(y: SDVariable) -> Array:
        if {*y._dims} <= {1}:
            return reshape(y, ())
        sizes = [*[1] * (x.ndim - y.ndim), *y._dims]
        if sizes[axis] == x._dims[axis]:
            return gather_scatter.take(reshape(y, sizes), indices, axis)
        return reshape(y, [*sizes[:axis], *[1] * indices.ndim, *sizes[axis + 1 :]])

    result = x._node.opdef.apply(list(map(look_up, x._node.inputs)), x._node.attrs)
    return _keep_if_like(result, out)


def _get_narrow_floats(x: SDVariable) -> SDVariable:
    """Return the 16-bit floats of which `x` is a cast to float32, perhaps transposed, or else `x`."""
    node = x._node
    if node and node.opdef is get_opdef(shape.transpose):
        source = _get_narrow_floats(node.inputs[0])
        return x if source is node.inputs[0] else node.opdef.apply([source], node.attrs)
    is_cast = node and node.opdef is CAST and x.dtype is DataType.FLOAT32
    return node.inputs[0] if is_cast and node.inputs[0].dtype in _HALVES else x  # type: ignore[union-attr]


@_register_rule(matmul.matmul)
def _widen_in_product(node: Node, out: SDVariable) -> Array | None:
    a, b = node.inputs
    narrow = _get_narrow_floats(b)
    return None if narrow is b or a.dtype is not DataType.FLOAT32 else a @ narrow


def _get_half(x: SDVariable, place: int) -> SDVariable | None:
    """Return the array of whose last axis `x` is the first or the second half."""
    node = x._node
    if not (node and node.opdef is get_opdef(shape.index) and x.ndim and x._dims[-1] > 0):
        return None
    whole, half = node.inputs[0], x._dims[-1]
    if whole._dims != (*x._dims[:-1], 2 * half):
        return None
    key = node.attrs[0]
    is_plain = key[-4] == 1 and all(step in (0, 1) for step in key[3::4]) and {*key[::4]} <= {1, 3}
    return whole if is_plain and slice(*key[-3:]).indices(2 * half)[0] == place * half else None


def _find_rotated(x: SDVariable) -> SDVariable | None:
    """Return the array of which `x` is `concat([-second half, first half])`."""
    node = x._node
    if not (node and node.opdef is get_opdef(shape.concat) and len(node.inputs) == 2):
        return None
    first, second = node.inputs
    if node.attrs != (x.ndim - 1,) or not first._node or first._node.opdef.name != "negative":
        return None
    whole = _get_half(second, 0)
    return whole if whole is not None and whole is _get_half(first._node.inputs[0], 1) else None


@_register_rule(arithmetic.add)
def _fuse_rotary_embedding(node: Node, out: SDVariable) -> Array | None:
    """In `x * cos + concat([-x2, x1]) * sin`, a view exchanges the halves, so that all is one pass."""
    products = [x._node for x in node.inputs]
    if not all(p and p.opdef is get_opdef(arithmetic.multiply) for p in products):
        return None
    for (x, cos), (turned, sin) in itertools.permutations(p.inputs for p in products):
        is_rotation = _find_rotated(turned) is x
        if not is_rotation or not out.dtype.is_fp_type or x._dims != out._dims:
            continue
        if any(y.dtype is not out.dtype or y._dims[-1:] != x._dims[-1:] for y in (x, cos, sin)):
            continue
        x, cos, sin = (
            reshape_to(y, [*get_sizes(y)[:-1], 2, y._dims[-1] // 2]) for y in (x, cos, sin)
        )
        signed = sin * asarray([[-1], [1]], out.dtype)
        return shape.reshape_like(x * cos + x[..., ::-1, :] * signed, node.inputs[0])
    return None
