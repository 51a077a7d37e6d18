"""Products and convolutions on quantised operands, which stay in 8 bits."""

from __future__ import annotations

from typing import Any, NamedTuple

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._io.importer.const_eval import get_outer
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.padding import pad_constant
from nd4py._ops.array_api import size
from nd4py._ops.quantization import grouped_matmul, integer_matmul
from nd4py._prims.creation import arange
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import broadcast_to, reshape
from nd4py._prims.shape import cast, expand_dims, merge_axes, transpose
from nd4py._prims.symbolic_shapes import get_sizes, move_axis, reshape_to
from nd4py.nn._arguments import Window

MOST_TERMS = 1 << 15  # of a sum of products of bytes that is sure to fit int32


class Quantised(NamedTuple):
    """Stands for `(codes - zero) * scale`. Those two are scalars, or vary along `axis`, perhaps by `block`."""

    codes: Any
    scale: Any
    zero: Any
    axis: int | None
    block: int

    def transpose(self) -> Quantised:
        """Return the same for the transposed matrix."""
        codes, scale, zero = (x.T for x in self[:3])
        return Quantised(
            codes, scale, zero, None if self.axis is None else 1 - self.axis, self.block
        )


def find_quantised(node: ForeignNode, place: int) -> Quantised | None:
    """Return the bytes from which a `DequantizeLinear` has made an input of float32."""
    return node._notes.get(id(get_outer(node.inputs[place])), (None, None))[1]


def store_in_order(x: Any, axes: tuple[int, ...]) -> None:
    """Lay out a constant with its axes in this order, as a kernel reads it, so that no plan needs a copy."""
    x, order = get_outer(x), list(range(len(axes)))
    while (node := getattr(x, "_node", None)) and node.opdef.name == "transpose":
        source = node.attrs[0] or order[::-1]
        x, axes = get_outer(node.inputs[0]), tuple(source[axis] for axis in axes)
    if getattr(x, "_constant", None) is not None and x._node is None:
        packed = asarray(transpose(x._constant, axes), order="C")
        x._constant = transpose(packed, sorted(order, key=axes.__getitem__))


def multiply_integers(a: Array, b: Array, a_zero: Any, b_zero: Any) -> Array:
    """Return `(a - a_zero) @ (b - b_zero)` in int32. A zero point may be None."""
    if b.ndim == 2:
        store_in_order(b, (1, 0))
    a_zero, b_zero = (
        asarray(0, x.dtype) if zero is None else zero for x, zero in ((a, a_zero), (b, b_zero))
    )
    return integer_matmul(a, b, a_zero, b_zero)


def multiply_quantised(a: Array, left: Quantised | None, right: Quantised) -> Array | None:
    """Return the product of `a`, which `left` may stand for, with a quantised matrix, if a kernel takes it."""
    codes, scale, zero, axis, block = right
    if codes.ndim != 2 or min(codes._dims) < 1 or a.dtype is not DataType.FLOAT or a.ndim < 2:
        return None
    (depth, width), is_blocked = codes._dims, axis == 0 and block and codes._dims[0] % block == 0
    if not is_blocked and (block or axis == 0):
        return None
    if left is not None and left.axis is None and not is_blocked and depth <= MOST_TERMS:
        sums = multiply_integers(left.codes, codes, left.zero, zero)
        return cast(sums, DataType.FLOAT) * (left.scale * scale)
    store_in_order(codes, (1, 0))
    scale, zero = (
        x.T
        if x.ndim == 2
        else broadcast_to(reshape(x, (-1, 1)), (width, depth // (block or depth)))
        for x in (scale, zero)
    )
    biases = -cast(zero, DataType.FLOAT) * scale
    return grouped_matmul(a, codes.T, scale, biases, 8, 0, True)


def convolve_integers(
    x: Array, w: Array, x_zero: Any, w_zero: Any, window: Window, groups: int
) -> Array | None:
    """Return a convolution in int32 as one product with the patches, or None for settings that this does not serve."""
    if (
        groups != 1
        or window.pad_rule != "given"
        or min(*w._dims, *[n + 1 for n in window.padding]) < 1
    ):
        return None
    rank, last = x.ndim - 2, (0, *range(2, x.ndim), 1)
    x_zero = asarray(0, x.dtype) if x_zero is None else reshape(x_zero, ())
    pairs = list(zip(window.padding[::2], window.padding[1::2], strict=True))
    images = pad_constant(transpose(x, last), pairs, x_zero, 1)
    starts: Any = 0
    offsets: Any = 0
    for axis in range(rank):
        length, taps = size(images, axis + 1), arange(w._dims[axis + 2]) * window.dilation[axis]
        end = length - (w._dims[axis + 2] - 1) * window.dilation[axis]
        starts = expand_dims(starts * length, -1) + arange(0, end, window.stride[axis])
        offsets = expand_dims(offsets * length, -1) + taps
    places = expand_dims(starts, -1) + merge_axes(offsets, rank)
    patches = take(merge_axes(images, (1, rank, 1)), places, 1)
    store_in_order(w, last)
    filters = merge_axes(transpose(w, last), (1, rank + 1))
    w_zero = None if w_zero is None else reshape(w_zero, (-1, 1))
    sums = multiply_integers(filters, merge_axes(patches, (rank + 1, 2)).T, w_zero, x_zero)
    return move_axis(reshape_to(sums, [w._dims[0], *get_sizes(patches)[:-2]]), 0, 1)
