"""Weights of a few bits with a scale for each group, and products of 8-bit integers."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.composite import composite
from nd4py._ops.elementwise.bitwise import bitwise_right_shift
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import rint
from nd4py._prims import reductions
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.dtypes import promote_types
from nd4py._prims.logic import isfinite, where
from nd4py._prims.matmul import matmul
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, Nd4j, get_public_shape, op
from nd4py._prims.shape import broadcast_like, cast, expand_dims, merge_axes
from nd4py._prims.symbolic_shapes import as_size, get_sizes, make_shape, reshape_to
from nd4py._prims.validation import check_integer, check_operand, get_known_size

_BITS = (2, 4, 8)
_BYTES = (DataType.UINT8, DataType.INT8)
_LEAST_TERMS = 64  # that the kernel for integers takes


@op("integer_matmul", name="integer_matmul", internal=True, listed=False)
def _integer_kernel(a: ArrayLike, b: ArrayLike, a_zero: ArrayLike, b_zero: ArrayLike, /) -> Array:
    """See `_core/kernels/gemm/integer_matmul.pxi`."""


def _lower_integer_matmul(a: Array, b: Array, a_zero: Array, b_zero: Array) -> Array | None:
    is_plain = a.dtype in _BYTES and b.dtype in _BYTES and a.ndim > 1 and b.ndim == 2
    if not is_plain or (a_zero.dtype, b_zero.dtype) != (a.dtype, b.dtype):
        return None
    if b._dims[0] < _LEAST_TERMS or a_zero._dims[-1:] not in ((), (1,)) or b_zero.ndim > 1:
        return None
    if a_zero.ndim > a.ndim:
        return None
    rows = broadcast_like(a_zero, make_shape([*get_sizes(a)[:-1], 1])) if a_zero.ndim else a_zero
    return _integer_kernel(a, b, rows, b_zero)


@composite(
    internal=True,
    no_grad=DISCRETE,
    keeps_sizes=slice(1, 2),
    lowering=_lower_integer_matmul,
    nd4j=Nd4j(name="nd4py.integer_matmul"),
)
def integer_matmul(a: ArrayLike, b: ArrayLike, a_zero: ArrayLike, b_zero: ArrayLike, /) -> Array:
    """Return `(a - a_zero) @ (b - b_zero)`, computed in int32."""
    left, right, left_zero, right_zero = (cast(x, DataType.INT) for x in (a, b, a_zero, b_zero))
    return (left - left_zero) @ (right - right_zero)


def _split_last_axis(x: Array, count: int) -> Array:
    return reshape_to(x, [*get_sizes(x)[:-1], count, as_size("a group", size(x, -1) // count)])


def unpack_codes(w: Array, bits: int) -> Array:
    """Return a byte for each code along the last axis, of which the first lies in a byte's low bits."""
    if bits == 8:
        return w
    codes = bitwise_right_shift(expand_dims(w, -1), asarray(range(0, 8, bits), DataType.UINT8))
    return merge_axes(codes & ((1 << bits) - 1), (*[1] * (w.ndim - 1), 2))


def _count_steps(w: Array, groups: int, bits: int, centre: int, dtype: DataType) -> Array:
    """Return the weights in units of their scale, with an axis for the groups."""
    steps = cast(_split_last_axis(unpack_codes(w, bits), groups), dtype)
    return steps - centre if centre else steps


def _expand_weights(w: Array, scales: Array, biases: Array | None, bits: int, centre: int) -> Array:
    dtype = reductions.get_working_dtype(scales.dtype)
    weights = _count_steps(w, scales._dims[-1], bits, centre, dtype) * expand_dims(scales, -1)
    weights = weights if biases is None else weights + expand_dims(biases, -1)
    return merge_axes(weights, (*[1] * (w.ndim - 1), 2))


@op("quantized_matmul", name="quantized_matmul", internal=True, listed=False)
def _grouped_kernel(
    x: ArrayLike,
    w: ArrayLike,
    scales: ArrayLike,
    biases: ArrayLike,
    /,
    bits: int,
    centre: int,
    has_biases: bool,
) -> Array:
    """See `_core/kernels/gemm/quantized_matmul.pxi`."""


def _lower_grouped_matmul(*inputs: Array, bits: int, centre: int, has_biases: bool) -> Array | None:
    x, w, scales, biases = inputs
    if x.dtype is not DataType.FLOAT32 or not scales.dtype.is_fp_type or scales.dtype.width > 4:
        return None
    if not x.ndim or w.ndim != 2 or bits not in _BITS or w.dtype not in _BYTES[: 1 + (bits == 8)]:
        return None
    if scales.ndim != 2 or (has_biases and biases._dims != scales._dims):
        return None
    (rows, length), groups = w._dims, scales._dims[1]
    if min(rows, length, groups) < 1 or scales._dims[0] != rows or length % groups:
        return None
    centre += 128 * (w.dtype is DataType.INT8)  # the kernel makes them unsigned
    return _grouped_kernel(x, w, scales, biases, bits, centre, has_biases)


def _x_grad(
    grad: Array, _out: Array, _x: Array, w: Array, scales: Array, biases: Array, **attrs: Any
) -> Array:
    given = biases if attrs["has_biases"] else None
    return grad @ _expand_weights(w, scales, given, attrs["bits"], attrs["centre"])


def _compute_weight_grads(grad: Array, x: Array, like: Array) -> Array:
    left, right = (merge_axes(y, (y.ndim - 1, 1)) for y in (grad, x))
    return _split_last_axis(left.mT @ right, like._dims[-1])


def _scales_grad(
    grad: Array, _out: Array, x: Array, w: Array, _scales: Array, *_others: Array, **attrs: Any
) -> Array:
    steps = _count_steps(w, _scales._dims[-1], attrs["bits"], attrs["centre"], grad.dtype)
    return reductions.sum(_compute_weight_grads(grad, x, _scales) * steps, -1)


def _biases_grad(
    grad: Array, _out: Array, x: Array, _w: Array, _scales: Array, _biases: Array, **attrs: Any
) -> Array | None:
    if not attrs["has_biases"]:
        return None
    return reductions.sum(_compute_weight_grads(grad, x, _scales), -1)


@composite(
    internal=True,
    keeps_sizes=slice(1, None),
    grad=(_x_grad, None, _scales_grad, _biases_grad),
    lowering=_lower_grouped_matmul,
    nd4j=Nd4j(name="nd4py.grouped_matmul"),
)
def grouped_matmul(
    x: ArrayLike,
    w: ArrayLike,
    scales: ArrayLike,
    biases: ArrayLike,
    /,
    bits: int,
    centre: int,
    has_biases: bool,
) -> Array:
    """Return `x` times the transposed matrix `(codes - centre) * scales + biases`."""
    weights: Array = _expand_weights(w, scales, biases if has_biases else None, bits, centre).T
    return matmul(x, weights)


def _check_bits(name: str, bits: Any) -> int:
    if check_integer(name, "bits", bits, 1) not in _BITS:
        raise ValueError(f"{name}: bits must be 2, 4 or 8, got {bits}")
    return int(bits)


def _check_groups(name: str, columns: int, bits: int, group_size: Any) -> int:
    """Return the number of groups in a row."""
    group_size = check_integer(name, "group_size", group_size, 1)
    if group_size * bits % 8:
        raise ValueError(f"{name}: a group must fill whole bytes, got {group_size} of {bits} bits")
    if columns % group_size or not columns:
        raise ShapeError(
            f"{name}: group_size must divide the {columns} columns of the weights, got {group_size}"
        )
    return int(columns // group_size)


def _check_floats(name: str, what: str, x: ArrayLike) -> Array:
    x = check_operand(name, what, x, 1)
    if not x.dtype.is_fp_type:
        raise DataTypeError(f"{name}: {what} must be floats, got {x.dtype}")
    return x  # type: ignore[no-any-return]


def _check_weights(
    name: str, w: ArrayLike, scales: ArrayLike, biases: ArrayLike, bits: int, group_size: int | None
) -> tuple[Array, Array, Array]:
    w, scales = check_operand(name, "w", w, 1), _check_floats(name, "scales", scales)
    if w.dtype is not DataType.UINT8:
        raise DataTypeError(f"{name}: w must be the uint8 that nd.quantize gives, got {w.dtype}")
    columns, groups = get_known_size(name, w, -1) * 8 // bits, get_known_size(name, scales, -1)
    if group_size is None and (not groups or columns % groups):
        raise ShapeError(
            f"{name}: scales must have a number of groups that divides {columns} columns, got shape "
            f"{get_public_shape(scales)}"
        )
    groups = _check_groups(
        name, columns, bits, columns // groups if group_size is None else group_size
    )
    like = make_shape([*get_sizes(w)[:-1], groups])
    return (
        w,
        assert_shape(scales, like, name, f"for {bits} bits, scales must have shape"),
        assert_shape(_check_floats(name, "biases", biases), like, name, "biases must have shape"),
    )


def quantize(w: ArrayLike, /, bits: int = 4, group_size: int = 64) -> tuple[Array, Array, Array]:
    """Return weights as codes of 2, 4 or 8 `bits` that are packed into uint8, with their scales and biases.

    Each `group_size` neighbours along the last axis share a scale and a bias, and a weight is about
    `code * scale + bias`. These two are float32, or float64 if `w` is. The weights must be finite.

    >>> codes, scales, biases = nd.quantize([[0.0, 1.0, 2.0, 15.0]], bits=4, group_size=4)
    >>> codes.tolist(), scales.tolist(), biases.tolist()
    ([[16, 242]], [[1.0]], [[0.0]])
    """
    name, w = "quantize", _check_floats("quantize", "w", w)
    bits = _check_bits(name, bits)
    groups = _split_last_axis(w, _check_groups(name, get_known_size(name, w, -1), bits, group_size))
    dtype, top = reductions.get_working_dtype(w.dtype), (1 << bits) - 1
    low, high = (cast(f(groups, -1), dtype) for f in (reductions.min, reductions.max))
    faults = reductions.sum(~isfinite(high - low))
    low = assert_that(
        low, faults == 0, faults, name, "w must have no group with an infinity or a NaN"
    )
    scales = (high - low) / top
    codes = _round_to_codes(groups, expand_dims(scales, -1), expand_dims(low, -1), top)
    codes = reshape_to(codes, [*get_sizes(w)[:-1], w._dims[-1] * bits // 8, 8 // bits])
    packed = codes[..., 0]
    for place in range(1, 8 // bits):
        packed = packed | codes[..., place] << place * bits
    return packed, scales, low


def _round_to_codes(w: Array, scales: Array, biases: Array, top: int) -> Array:
    return cast(clip(rint((w - biases) / where(scales == 0, 1, scales)), 0, top), DataType.UINT8)


def dequantize(
    w: ArrayLike,
    scales: ArrayLike,
    biases: ArrayLike,
    /,
    bits: int,
    group_size: int | None = None,
) -> Array:
    """Return the weights that the results of `quantize` stand for, in the type of `scales`.

    `bits` must be what `quantize` got. The shapes tell `group_size`, which is checked if it is given.

    >>> nd.dequantize(*nd.quantize([[0.0, 1.2, 2.0, 15.0]], 4, 4), bits=4).tolist()
    [[0.0, 1.0, 2.0, 15.0]]
    """
    bits = _check_bits("dequantize", bits)
    w, scales, biases = _check_weights("dequantize", w, scales, biases, bits, group_size)
    return cast(_expand_weights(w, scales, biases, bits, 0), scales.dtype)


def quantized_matmul(
    x: ArrayLike,
    w: ArrayLike,
    scales: ArrayLike,
    biases: ArrayLike,
    /,
    bits: int,
    group_size: int | None = None,
) -> Array:
    """Return `x @ dequantize(w, scales, biases, bits).T`, without storing those weights as floats.

    `w` is a matrix with a row for each output, as the weight of `nd.nn.linear` is. The result has the type of
    `x`. `bits` and `group_size` are as for `dequantize`.

    >>> weights = nd.quantize([[0.0, 1.0, 2.0, 15.0]], bits=4, group_size=4)
    >>> nd.quantized_matmul([1.0, 1.0, 1.0, 1.0], *weights, bits=4).tolist()
    [18.0]
    """
    name = "quantized_matmul"
    x, w = _check_floats(name, "x", x), check_operand(name, "w", w, 2, 2)
    bits = _check_bits(name, bits)
    if get_known_size(name, x, -1) != (columns := get_known_size(name, w, -1) * 8 // bits):
        raise ShapeError(
            f"{name}: x must have {columns} columns for {bits} bits and w of shape {get_public_shape(w)}, "
            f"got shape {get_public_shape(x)}"
        )
    w, scales, biases = _check_weights(name, w, scales, biases, bits, group_size)
    wide = cast(x, promote_types(reductions.get_working_dtype(x.dtype), scales.dtype))
    return cast(grouped_matmul(wide, w, scales, biases, bits, 0, True), x.dtype)
