"""Cheaper forms of single nodes. None of them changes a result's bits, or drops a shape check."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.kernels.lib import Elementwise
from nd4py.ops import _activations, _arithmetic, _creation, _logic, _picking, _reductions, _shapes
from nd4py.ops._dimensions import along
from nd4py.ops._record import Array, Dims, Record, record_of
from nd4py.samediff._graph import Node, SDVariable

Template = Callable[[Dims], SDVariable]
Shortcut = Callable[[Node, SDVariable], Array | None]

BROADCAST = record_of(_shapes.broadcast_like)
CAST = record_of(_shapes.astype)
RESHAPES = frozenset(
    map(
        record_of,
        (
            _shapes.reshape,
            _shapes.reshape_like,
            _shapes.merge_axes,
            _shapes.expand_dims,
            _shapes.squeeze,
        ),
    )
)
_SHORTCUTS: dict[Record, Shortcut] = {}


def surely_broadcasts(dims: Dims, target: Dims) -> bool:
    """Return whether `dims` broadcasts to `target` whatever the unknown sizes are."""
    pairs = zip(reversed(dims), reversed(target), strict=False)
    return len(dims) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def _before_broadcast(x: SDVariable) -> SDVariable:
    node = x._node
    if (
        node
        and node.record is BROADCAST
        and not node.inputs[0]._weak
        and surely_broadcasts(node.inputs[0]._dims, x._dims)
    ):
        return node.inputs[0]  # type: ignore[no-any-return]
    return x


def _number(x: SDVariable) -> Any:
    """Return the value of a constant of one element, else None."""
    return x._constant.item() if x._constant is not None and x._constant.size == 1 else None


def is_plain_map(node: Node) -> bool:
    """Return whether a node is element-wise, and takes any values."""
    kernel = node.record.kernel
    if isinstance(kernel, Elementwise):
        return kernel.loop_for([x.dtype for x in node.inputs]) is not None
    return node.record is CAST


def simplified(node: Node, template: Template) -> Array | None:
    """Return a cheaper equal of the node's one output, or None."""
    record, out = node.record, node.outputs[0]
    sources = list(map(_before_broadcast, node.inputs))
    if any(source is not x for source, x in zip(sources, node.inputs, strict=True)):
        if is_plain_map(node) and all(surely_broadcasts(x._dims, out._dims) for x in node.inputs):
            return _shapes.broadcast_like(record.apply(sources, node.attrs), template(out._dims))
        if record is BROADCAST and surely_broadcasts(node.inputs[0]._dims, out._dims):
            return _shapes.broadcast_like(sources[0], node.inputs[1])
        if record is record_of(_shapes.expand_dims) and {*sources[0]._dims} <= {1}:
            return _shapes.broadcast_like(_shapes.reshape(sources[0], ()), template(out._dims))
    return _SHORTCUTS[record](node, out) if record in _SHORTCUTS else None


def _shortcut(*functions: Callable[..., Any]) -> Callable[[Shortcut], Shortcut]:
    def register(rule: Shortcut) -> Shortcut:
        _SHORTCUTS.update(dict.fromkeys(map(record_of, functions), rule))
        return rule

    return register


def _if_like(x: SDVariable, out: SDVariable) -> SDVariable | None:
    return x if x.dtype is out.dtype and x._dims == out._dims else None


@_shortcut(
    _shapes.astype,
    _shapes.stop_gradient,
    _shapes.reshape,
    _shapes.reshape_like,
    _shapes.merge_axes,
    _shapes.broadcast_like,
)
def _no_change(node: Node, out: SDVariable) -> Array | None:
    return _if_like(node.inputs[0], out)


@_shortcut(_shapes.index)
def _whole_slices(node: Node, out: SDVariable) -> Array | None:
    steps = node.attrs[0][3::4]  # 0 for an entry that is no slice
    return _if_like(node.inputs[0], out) if min(steps, default=1) > 0 else None


@_shortcut(_shapes.broadcast_to)
def _one_kind_of_broadcast(node: Node, out: SDVariable) -> Array | None:
    return _shapes.broadcast_like(node.inputs[0], out)


@_shortcut(_shapes.require_shape)
def _proven_shape(node: Node, _out: SDVariable) -> Array | None:
    x, like = node.inputs
    loose = node.attrs[2]
    return (
        x if x._dims == like._dims or (loose and surely_broadcasts(x._dims, like._dims)) else None
    )


@_shortcut(_reductions.sum_like)
def _known_axes(node: Node, _out: SDVariable) -> Array | None:
    x, like = node.inputs
    if not surely_broadcasts(like._dims, x._dims):
        return None
    added = x.ndim - like.ndim
    axes = [
        axis for axis in range(x.ndim) if axis < added or like._dims[axis - added] != x._dims[axis]
    ]
    return _shapes.reshape_like(_reductions.sum(x, axes, x.dtype) if axes else x, like)


@_shortcut(_reductions.mean)
def _sum_over_count(node: Node, out: SDVariable) -> Array | None:
    (x,), (axis, _, keepdims) = node.inputs, node.attrs
    dtype = _reductions.working_dtype(out.dtype)
    total = _reductions.sum(x, axis, dtype, keepdims=keepdims)
    return _shapes.cast(total / _shapes.size(x, axis, dtype), out.dtype)


@_shortcut(_arithmetic.multiply)
def _times_one(node: Node, out: SDVariable) -> Array | None:
    a, b = node.inputs
    if out.dtype.is_complex:  # (inf + 0j) * 1 is inf + nanj
        return None
    return _if_like(b, out) if _number(a) == 1 else _if_like(a, out) if _number(b) == 1 else None


@_shortcut(_activations.weigh)
def _known_weight(node: Node, out: SDVariable) -> Array | None:
    weight, x = node.inputs
    return weight * x if _number(weight) and weight.dtype is x.dtype is out.dtype else None


@_shortcut(_arithmetic.pow)
def _small_power(node: Node, out: SDVariable) -> Array | None:
    x, exponent = node.inputs
    if out.dtype.is_complex or _if_like(x, out) is None or _number(exponent) not in (1, 2):
        return None
    return x if _number(exponent) == 1 else _arithmetic.square(x)


@_shortcut(_logic.where)
def _known_condition(node: Node, out: SDVariable) -> Array | None:
    condition, *choices = node.inputs
    if _number(condition) is None or not all(
        surely_broadcasts(x._dims, out._dims) for x in choices
    ):
        return None
    return _if_like(choices[not _number(condition)], out)


@_shortcut(_picking.take)
def _evenly_spaced(node: Node, out: SDVariable) -> Array | None:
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
        or (places != _creation.arange(first, last + step, step)).any()
    ):
        return None
    if step == 1 and out._dims == x._dims:
        return x  # type: ignore[no-any-return]
    return x[along(axis % x.ndim, slice(first, None if last + step < 0 else last + step, step))]  # type: ignore[no-any-return]
