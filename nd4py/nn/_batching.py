"""How `vmap` runs the ops on images: its examples join their batch."""

from __future__ import annotations

from nd4py.ops._dimensions import reshaped, sizes_of
from nd4py.ops._record import Array
from nd4py.ops._shapes import merge_axes
from nd4py.samediff._batching_rules import Operands, batches


def _joined(x: Array) -> Array:
    return merge_axes(x, (2, *[1] * (x.ndim - 2)))


@batches("conv", "conv_transpose", "window_sum", "window_spread", "window_max", "window_argmax")
def _into_batch(op: Operands) -> Array | None:
    if any(op.flags[1:]):
        return None
    inputs = [_joined(op.values[0]), *op.values[1:]]
    for place in range(len(inputs))[op.record.shape_only]:
        if inputs[place].ndim:
            inputs[place] = _joined(op.like(inputs[place]))
    y = op.apply(inputs)
    return reshaped(y, [*sizes_of(op.values[0], (0, 1)), *sizes_of(y)[1:]])


@batches("resize_axis")
def _further_axis(op: Operands) -> Array:
    return op.apply(op.values, axis=op.shifted(op.settings["axis"]))  # type: ignore[no-any-return]
