"""Arithmetic on the number of examples, as models do with their shapes. A batch has at least one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import nd4py as nd
from nd4py._prims.opdef import Attrs, OpDef
from nd4py.distributed._examples import Count

_MOVES = "astype broadcast_like broadcast_to expand_dims index merge_axes reshape reshape_like squeeze take transpose"
# The inputs in which an op is linear, if the others are constants.
_LINEAR = {
    **dict.fromkeys(_MOVES.split(), slice(1)),
    **dict.fromkeys(["add", "subtract", "negative", "concat", "stop_gradient"], slice(None)),
    "where": slice(1, None),
}
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}


def as_count(constant: Any) -> Count:
    """Return a constant as a count that does not grow with the batch."""
    return Count(nd.broadcast_to(nd.asarray(0, constant.dtype), constant.shape), constant)


def apply_to_counts(opdef: OpDef, counts: Sequence[Count], attrs: Attrs) -> Count | None:
    """Return a built-in op's result, or None unless it is sure to be linear in the number of examples."""
    name = opdef.op_name
    if name in _LINEAR:
        linear = range(len(counts))[_LINEAR[name]]
        if any(x.slope.any() for place, x in enumerate(counts) if place not in linear):
            return None
        slopes = [x.slope if place in linear else x.offset for place, x in enumerate(counts)]
        return Count(opdef.apply(slopes, attrs), opdef.apply([x.offset for x in counts], attrs))
    if name == "prod":
        ((slope, offset),) = counts
        if nd.count_nonzero(slope) > 1 or slope.ndim != 1 or (slope * offset).any():
            return None
        product = opdef.apply([slope + offset], attrs)
        return Count(product, nd.zeros_like(product))
    if name == "multiply":
        a, b = counts
        found = Count(a.slope * b.offset + a.offset * b.slope, a.offset * b.offset)
        return None if (a.slope * b.slope).any() else found
    if name == "floor_divide":
        return _divide(*counts)
    if name in _COMPARISONS or name in ("maximum", "minimum"):
        return _compare(opdef, *counts)
    return None


def _divide(a: Count, b: Count) -> Count | None:
    if not b.slope.any() and b.offset.all() and not (a.slope % b.offset).any():
        return Count(a.slope // b.offset, a.offset // b.offset)
    if b.slope.all() and not (a.offset.any() or b.offset.any()):
        return as_count(a.slope // b.slope)
    return None


def _compare(opdef: OpDef, a: Count, b: Count) -> Count | None:
    """Two lines keep the order that they have for one example, unless they meet there or later."""
    first, second = (nd.astype(x.slope + x.offset, nd.float64) for x in (a, b))
    gap, growth = first - second, nd.astype(a.slope, nd.float64) - b.slope
    if opdef.op_name in _COMPARISONS:
        is_steady = (growth == 0) | (growth * gap > 0)
        at_one = opdef.apply([a.slope + a.offset, b.slope + b.offset], ())
        return as_count(at_one) if is_steady.all() else None
    if (growth * gap < 0).any():
        return None
    takes_first = (gap + growth > 0) == (opdef.op_name == "maximum")
    return Count(*(nd.where(takes_first, x, y) for x, y in zip(a, b, strict=True)))
