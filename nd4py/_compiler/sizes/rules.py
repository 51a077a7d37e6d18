"""The sizes that a shape rule leaves unknown, as expressions in those of the inputs.

A rule here gets one axis of a node's output. It may assume that the node does not fail.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from nd4py._compiler.sizes.environment import ShapeEnvironment
from nd4py._compiler.sizes.polynomials import Expression
from nd4py._compiler.sizes.values import Element, SymbolicValues
from nd4py._prims.opdef import OpDef

_INDEX, _SLICE, _NEW_AXIS, _ELLIPSIS = range(4)  # the kinds of a key's entries


class SizeRules:
    """Has a method `_infer_NAME` for each op with a rule."""

    def __init__(self, env: ShapeEnvironment, values: SymbolicValues) -> None:
        self._env, self._values = env, values

    def infer(self, opdef: OpDef, inputs: list[Any], attrs: Any, axis: int) -> Element:
        """Return the size of an axis of the output, or None."""
        rule: Callable[..., Element] | None = getattr(self, f"_infer_{opdef.name}", None)
        if rule is None or not opdef.is_built_in:
            return None
        return rule(axis, *opdef.group(inputs), **opdef.name_attrs(attrs))

    def _count(self, dims: tuple[int, ...]) -> Expression:
        return math.prod(map(self._env.expand, dims))

    def _count_steps(self, span: Expression, step: int) -> Element:
        """Return the length of `range(0, span, step)`."""
        count = self._env.floor_divide(span * (1 if step > 0 else -1) + abs(step) - 1, abs(step))
        return None if count is None else self._env.maximum(count, 0)

    def _infer_extent(self, _axis: int, count: Any, **_: Any) -> Element:
        return self._values.get_number(count)

    def _infer_arange(self, _axis: int, *bounds: Any, **_: Any) -> Element:
        start, stop, step = map(self._values.get_number, bounds)
        if start is None or stop is None or not isinstance(step, int):
            return None
        return self._count_steps(stop - start, step)

    def _infer_reshape(self, _axis: int, x: Any, *, shape: tuple[int, ...], **_: Any) -> Element:
        others = math.prod(size for size in shape if size != -1)
        return self._env.floor_divide(self._count(x._dims), others)

    def _infer_merge_axes(self, axis: int, x: Any, *, counts: tuple[int, ...]) -> Element:
        return self._count(x._dims[sum(counts[:axis]) :][: counts[axis]])

    def _infer_concat(self, _axis: int, arrays: list[Any], *, axis: int | None) -> Element:
        return sum(self._count(x._dims if axis is None else (x._dims[axis],)) for x in arrays)

    def _infer_index(self, axis: int, x: Any, *, key: tuple[int, ...]) -> Element:
        entries = [key[place : place + 4] for place in range(0, len(key), 4)]
        skipped = x.ndim - sum(entry[0] <= _SLICE for entry in entries)
        source = target = 0
        for kind, start, stop, step in entries:
            if kind == _SLICE and target == axis:
                size = self._env.expand(x._dims[source])
                first, last = (self._clip(bound, size, step) for bound in (start, stop))
                return self._count_steps(last - first, step)
            source += skipped if kind == _ELLIPSIS else kind != _NEW_AXIS
            target += skipped if kind == _ELLIPSIS else kind != _INDEX
        return None

    def _clip(self, bound: int, size: Expression, step: int) -> Expression:
        low = -(step < 0)
        if bound < 0:
            return self._env.maximum(size + bound, low)
        return self._env.minimum(bound, size + low)

    def _count_windows(self, axis: int, x: Any, window: tuple[int, ...], **attrs: Any) -> Element:
        place, size = axis - 2 + attrs["channels_last"], self._env.expand(x._dims[axis])
        if not 0 <= place < len(window) or window[place] < 0 or attrs["pad_rule"] == "ceil":
            return None
        stride = attrs["stride"][place]
        if attrs["pad_rule"] != "given":
            return self._count_steps(size, stride)
        span = (window[place] - 1) * attrs["dilation"][place] + 1
        padded = size + sum(attrs["padding"][2 * place : 2 * place + 2])
        return self._env.floor_divide(padded - span + stride, stride)

    _infer_window_sum = _infer_window_max = _infer_window_argmax = _count_windows

    def _infer_conv(self, axis: int, x: Any, w: Any, _bias: Any, **attrs: Any) -> Element:
        window = w._dims[:-2] if attrs["channels_last"] else w._dims[2:]
        return self._count_windows(axis, x, window, **attrs)

    def _infer_conv_transpose(self, axis: int, y: Any, w: Any, _like: Any, **attrs: Any) -> Element:
        window = w._dims[:-2] if attrs["channels_last"] else w._dims[2:]
        place = axis - 2 + attrs["channels_last"]
        if not 0 <= place < len(window) or window[place] < 0:
            return None
        stride = attrs["stride"][place]
        size: Expression = self._env.expand(y._dims[axis]) * stride
        if attrs["pad_rule"].startswith("same"):
            return size
        span = (window[place] - 1) * attrs["dilation"][place] + 1
        return size + span - stride - sum(attrs["padding"][2 * place : 2 * place + 2])  # type: ignore[no-any-return]
