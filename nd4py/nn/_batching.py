"""How `vmap` runs the ops on images: its examples join their batch."""

from __future__ import annotations

from nd4py._prims.opdef import Array
from nd4py._prims.shape import merge_axes
from nd4py._prims.symbolic_shapes import get_sizes, reshape_to
from nd4py._transforms.vmap.rules import BatchedCall, register_batching_rule


def _join_batch(x: Array) -> Array:
    return merge_axes(x, (2, *[1] * (x.ndim - 2)))


@register_batching_rule(
    "conv", "conv_transpose", "window_sum", "window_spread", "window_max", "window_argmax"
)
def _into_batch(op: BatchedCall) -> Array | None:
    if any(op.flags[1:]):
        return None
    inputs = [_join_batch(op.values[0]), *op.values[1:]]
    for place in range(len(inputs))[op.opdef.shape_only]:
        if inputs[place].ndim:
            inputs[place] = _join_batch(op.make_batch_shape(inputs[place]))
    y = op.apply(inputs)
    return reshape_to(y, [*get_sizes(op.values[0], (0, 1)), *get_sizes(y)[1:]])


@register_batching_rule("resize_axis")
def _further_axis(op: BatchedCall) -> Array:
    return op.apply(op.values, axis=op.shift_axes(op.attributes["axis"]))  # type: ignore[no-any-return]
