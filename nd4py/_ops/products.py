"""Products that sum over any axes, each arranged as one matrix product, and the convolution of vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import as_operand, try_dot, write_outputs
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._ops.array_api import size
from nd4py._ops.composite import composite
from nd4py._ops.decorators import method, takes_out
from nd4py._ops.joining import stack
from nd4py._ops.padding import pad_or_crop_axis
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.asserts import assert_shape
from nd4py._prims.complex import conjugate_if_complex, from_parts
from nd4py._prims.creation import arange
from nd4py._prims.dtypes import promote_operands
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape, op
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast, check_axis, expand_dims, merge_axes, reshape_like, transpose
from nd4py._prims.symbolic_shapes import (
    expand_to_rank,
    get_sizes,
    make_shape,
    move_axis,
    replace_size,
    reshape_to,
)
from nd4py._prims.validation import check_axes, check_integer, check_operand, is_sequence


def contract(name: str, a: Array, b: Array, batch: int, summed: int) -> Array:
    """Sum over the last `summed` axes of `a`, and those of `b` that follow the `batch` axes of both."""
    if not batch and summed == 1 and a.ndim == 2 >= b.ndim and a._dims[1] == b._dims[0]:
        return a @ b
    rows, columns = get_sizes(a)[batch : a.ndim - summed], get_sizes(b)[batch + summed :]
    if a._dims[a.ndim - summed :] != b._dims[batch : batch + summed]:
        wanted = make_shape([*get_sizes(b)[:batch], *get_sizes(a)[a.ndim - summed :], *columns])
        need = (
            "the summed axes must be equal, which needs a second operand, once arranged, of shape"
        )
        b = assert_shape(b, wanted, name, need)
    left = merge_axes(a, [*[1] * batch, len(rows), summed])
    right = merge_axes(b, [*[1] * batch, summed, len(columns)])
    if batch and summed and not rows + columns:  # a matrix product for each would be all overhead
        return vecdot(conjugate_if_complex(left[..., 0, :]), right[..., 0])
    product = left @ right if summed else left * right
    return reshape_to(product, [*get_sizes(product)[:batch], *rows, *columns])


def _sum_axes(name: str, a: Array, b: Array, a_axes: Sequence[int], b_axes: Sequence[int]) -> Array:
    for one, other in zip(a_axes, b_axes, strict=True):
        if 0 <= a._dims[one] != b._dims[other] >= 0:
            raise ShapeError(
                f"{name}: axis {one} of the first shape must equal axis {other} of the second, "
                f"got {get_public_shape(a)} and {get_public_shape(b)}"
            )
    a = transpose(a, [axis for axis in range(a.ndim) if axis not in a_axes] + [*a_axes])
    b = transpose(b, [*b_axes] + [axis for axis in range(b.ndim) if axis not in b_axes])
    return contract(name, a, b, 0, len(a_axes))


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> Array:
    """Return the sum of products over the last `axes` axes of `x1` and the first of `x2`.

    `axes` may also be a pair that lists them for each.

    >>> nd.tensordot(nd.ones((2, 3, 4)), nd.ones((4, 3)), ([1, 2], [1, 0])).tolist()
    [12.0, 12.0]
    """
    name = "tensordot"
    a, b = as_operand(x1, name), as_operand(x2, name)
    if not is_sequence(axes):
        count = check_integer(name, "axes", axes, 0, RANK_LIMIT)
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise ValueError(f"{name}: axes must be a number or a pair, got {axes!r}")
    a_axes, b_axes = check_axes(name, axes[0], a.ndim), check_axes(name, axes[1], b.ndim)
    if len(a_axes) != len(b_axes):
        raise ShapeError(f"{name}: axes must list equally many for both, got {axes!r}")
    return _sum_axes(name, a, b, a_axes, b_axes)


def _dot(a: Array, b: Array) -> Array:
    if not (a.ndim and b.ndim):
        return a * b
    if b.ndim <= 2 and a._dims[-1] == b._dims[0]:
        return a @ b
    return _sum_axes("dot", a, b, [a.ndim - 1], [max(b.ndim - 2, 0)])


@method
def dot(x1: ArrayLike, x2: ArrayLike, /, out: Any = None) -> Array:
    """Return the sum of products over the last axis of `x1`, and the last but one of `x2`.

    A vector is summed along its only axis, and a scalar just multiplies.

    >>> nd.dot([1, 2], [3, 4])
    NDArray(11)
    """
    product: Array | None = try_dot(x1, x2)
    if product is None:
        product = _dot(as_operand(x1, "dot"), as_operand(x2, "dot"))
    return product if out is None else write_outputs("dot", product, out)


def inner(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the sum of products over the last axis of both.

    >>> nd.inner([[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    """
    a, b = as_operand(x1, "inner"), as_operand(x2, "inner")
    return _sum_axes("inner", a, b, [a.ndim - 1], [b.ndim - 1]) if a.ndim and b.ndim else a * b


def _check_vectors(name: str, *values: ArrayLike) -> list[Array]:
    given = [as_operand(value, name) for value in values]
    return [x if x.ndim == 1 else merge_axes(x, x.ndim) for x in given]


def vdot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the sum of `conj(x1) * x2` over all elements.

    >>> nd.vdot([1j, 2], [1j, 2])
    NDArray(5.+0.j)
    """
    a, b = _check_vectors("vdot", x1, x2)
    return _sum_axes("vdot", conjugate_if_complex(a), b, [0], [0])


@takes_out
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the matrix of each element of `x1` times each of `x2`. Both are flattened.

    >>> nd.outer([1, 2], [1, 10]).tolist()
    [[1, 10], [2, 20]]
    """
    a, b = _check_vectors("outer", x1, x2)
    return expand_dims(a, 1) * b


def kron(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the Kronecker product: `x2` times each element of `x1`, in blocks.

    >>> nd.kron([1, 10], [1, 2, 3]).tolist()
    [1, 2, 3, 10, 20, 30]
    """
    a, b = as_operand(x1, "kron"), as_operand(x2, "kron")
    ndim = max(a.ndim, b.ndim)
    a = expand_dims(expand_to_rank(a, ndim), range(1, 2 * ndim, 2))
    b = expand_dims(expand_to_rank(b, ndim), range(0, 2 * ndim, 2))
    return merge_axes(a * b, [2] * ndim)


@composite()
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the sum of `conj(x1) * x2` along an axis of equal size. The other axes broadcast.

    >>> nd.vecdot([[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    """
    pair = promote_operands("vecdot", x1, x2)
    a, b = (move_axis(x, check_axis("vecdot", axis, x.ndim), -1) for x in pair)
    need = "the vectors must be equally long, which needs an x2, with that axis last, of shape"
    b = assert_shape(b, make_shape(replace_size(b, -1, get_sizes(a)[-1])), "vecdot", need)
    if a.dtype is DataType.BOOL:
        return (a & b).any(-1)
    working = get_working_dtype(a.dtype)
    products = conjugate_if_complex(cast(a, working)) * cast(b, working)
    return cast(products.sum(-1, working), a.dtype)


def cross(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    axisa: int | None = None,
    axisb: int | None = None,
    axisc: int | None = None,
    axis: int | None = -1,
) -> Array:
    """Return the cross products of vectors that lie along `axisa` and `axisb`, along `axisc`.

    Each is `axis` by default. A vector of two elements has a third of 0, and for two such the
    result is the third element alone.

    >>> nd.cross([1, 0, 0], [0, 1, 0]).tolist()
    [0, 0, 1]
    """
    axes = [next(a for a in (own, axis, -1) if a is not None) for own in (axisa, axisb, axisc)]
    given = [
        check_operand("cross", "each operand", x, 1) for x in promote_operands("cross", x1, x2)
    ]
    a, b = (
        move_axis(x, check_axis("cross", own, x.ndim), -1)
        for x, own in zip(given, axes, strict=False)
    )
    if a._dims[-1] == b._dims[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    need = "each vector must have 3 elements, which needs, with that axis last, the shape"
    a, b = (pad_or_crop_axis(x, x.ndim - 1, 3) if x._dims[-1] == 2 else x for x in (a, b))
    a, b = (assert_shape(x, make_shape(replace_size(x, -1, 3)), "cross", need) for x in (a, b))
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack(parts, axes[2])


@takes_out
def matvec(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return each matrix of `x1` times each vector of `x2`. The other axes broadcast.

    >>> nd.matvec([[1, 2], [3, 4]], [[1, 0], [0, 1]]).tolist()
    [[1, 3], [2, 4]]
    """
    vectors = check_operand("matvec", "x2", x2, 1)
    return (check_operand("matvec", "x1", x1, 2) @ vectors[..., None])[..., 0]


@takes_out
def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the conjugate of each vector of `x1` times each matrix of `x2`. The other axes broadcast.

    >>> nd.vecmat([1, 0], [[1, 2], [3, 4]]).tolist()
    [1, 2]
    """
    vectors = conjugate_if_complex(check_operand("vecmat", "x1", x1, 1))
    return (vectors[..., None, :] @ check_operand("vecmat", "x2", x2, 2))[..., 0, :]


Mode = Literal["full", "same", "valid"]
_MODES = get_args(Mode)


def _convolve_grad(grad: Array, _out: Array, x: Array, taps: Array, *, full: bool) -> list[Array]:
    if full:
        pair = _convolve(grad, taps[::-1], False), _convolve(grad, x[::-1], False)
    else:
        pair = _convolve(grad, taps[::-1], True), _convolve(x[::-1], grad, False)
    return [reshape_like(pair[0], x), reshape_like(pair[1], taps)]


@op("convolve", internal=True, grad=_convolve_grad)
def _convolve(x: ArrayLike, taps: ArrayLike, /, full: bool) -> Array:
    """Return the convolution of real vectors: `full`, or where `taps` lies wholly inside `x`."""


def _filter(x: Array, taps: Array, full: bool) -> Array:
    if not x.dtype.is_complex:
        return _convolve(x, taps, full)
    parts = taps.real, taps.imag
    ac, ad, bc, bd = (_convolve(a, c, full) for a in (x.real, x.imag) for c in parts)
    return from_parts(ac - bd, ad + bc)


def _convolve_in_mode(name: str, x: Any, taps: Any, mode: Mode, correlates: bool) -> Array:
    if mode not in _MODES:
        raise ValueError(f"{name}: mode must be one of {_MODES}, got {mode!r}")
    x = check_operand(name, "each operand", x, 0, 1)
    taps = check_operand(name, "each operand", taps, 0, 1)
    if x.dtype is not taps.dtype or not x.ndim or not taps.ndim:
        x, taps = promote_operands(name, expand_to_rank(x, 1), expand_to_rank(taps, 1))
    taps = conjugate_if_complex(taps[::-1]) if correlates else taps
    known = x._dims[0] >= 0 and taps._dims[0] >= 0
    n, m = x._dims + taps._dims if known else (size(x), size(taps))
    if known and not n * m:
        raise ShapeError(f"{name}: needs two vectors that are not empty, got lengths {n} and {m}")
    if known and mode == "valid":
        return _filter(x, taps, False) if n >= m else _filter(taps, x, False)
    full = _filter(x, taps, True)
    if mode == "full":
        return full
    short, long = (min(n, m), max(n, m)) if known else (minimum(n, m), maximum(n, m))
    # NumPy centres a correlation the other way when the taps are the longer.
    start = (short - 1 + correlates * (n < m)) // 2 if mode == "same" else short - 1
    count = long if mode == "same" else long - short + 1
    return full[start : start + count] if known else take(full, start + arange(count))


def convolve(x1: ArrayLike, x2: ArrayLike, /, mode: Mode = "full") -> Array:
    """Return the convolution of two vectors, summed directly.

    It has a value for each overlap ("full"), for each element of the longer ("same"), or only for
    whole overlaps ("valid").

    >>> nd.convolve([1, 2, 3], [1, 10]).tolist()
    [1, 12, 23, 30]
    """
    return _convolve_in_mode("convolve", x1, x2, mode, False)


def correlate(x1: ArrayLike, x2: ArrayLike, /, mode: Mode = "valid") -> Array:
    """Return the convolution of `x1` with the reversed conjugate of `x2`.

    >>> nd.correlate([1, 2, 3], [1, 10]).tolist()
    [21, 32]
    """
    return _convolve_in_mode("correlate", x1, x2, mode, True)
