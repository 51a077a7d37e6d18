"""Dense layers, embeddings, their similarity, and the activations that are no single op."""

from __future__ import annotations

from nd4py._core.errors import ShapeError
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.manipulation import broadcast_arrays
from nd4py._prims.activations import as_working_floats, relu, sigmoid
from nd4py._prims.arithmetic import maximum, sqrt
from nd4py._prims.asserts import assert_index
from nd4py._prims.dtypes import float64, promote_types
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape
from nd4py._prims.shape import cast, check_axis, concat, expand_dims, squeeze, stop_gradient
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes, make_axis_key
from nd4py._prims.validation import check_integer, check_operand, get_known_size
from nd4py.nn._arguments import check_floats, check_shape


def project(
    name: str, what: tuple[str, str], x: Array, weight: ArrayLike, bias: ArrayLike | None
) -> Array:
    """Return `linear`, for a function whose weight and bias are called `what`."""
    weight = check_floats(name, what[0], weight, 2, 2)
    y = x @ check_shape(name, what[0], weight, [*get_sizes(weight, [0]), *get_sizes(x, [-1])]).T
    return y if bias is None else y + check_shape(name, what[1], bias, get_sizes(weight, [0]))


def linear(x: ArrayLike, weight: ArrayLike, /, bias: ArrayLike | None = None) -> Array:
    """Return `x @ weight.T + bias`, for a `weight` of shape `(outputs, inputs)`.

    >>> nd.nn.linear([1.0, 2.0], [[1.0, 10.0]], [100.0]).tolist()
    [121.0]
    """
    return project("linear", ("weight", "bias"), check_floats("linear", "x", x, 1), weight, bias)


def embedding(indices: ArrayLike, weight: ArrayLike, /, padding_idx: int | None = None) -> Array:
    """Return the rows of `weight` at `indices`, none of which may be negative.

    The row `padding_idx` gets no gradient.

    >>> nd.nn.embedding([1, 1, 0], [[1.0, 2.0], [3.0, 4.0]]).tolist()
    [[3.0, 4.0], [3.0, 4.0], [1.0, 2.0]]
    """
    name = "embedding"
    weight = check_floats(name, "weight", weight, 2, 2)
    indices = assert_index(check_operand(name, "indices", indices), weight.T, name, "indices")
    rows = take(weight, indices, 0)
    if padding_idx is None:
        return rows
    row, count = check_integer(name, "padding_idx", padding_idx), get_known_size(name, weight, 0)
    if not -count <= row < count:
        raise IndexError(f"{name}: padding_idx must be in [{-count}, {count}), got {row}")
    return where(expand_dims(indices == row % count, -1), stop_gradient(rows), rows)


def prelu(x: ArrayLike, weight: ArrayLike, /, *, axis: int = 1) -> Array:
    """Return `x` where it is positive, else `weight * x`: one weight, or one for each channel along `axis`.

    >>> nd.nn.prelu([[-1.0, -1.0], [2.0, 2.0]], [0.5, 0.25]).tolist()
    [[-0.5, -0.25], [2.0, 2.0]]
    """
    x, weight = check_floats("prelu", "x", x), check_floats("prelu", "weight", weight, 0, 1)
    if weight._dims == (1,):
        weight = squeeze(weight, 0)
    elif weight.ndim:
        axis = check_axis("prelu", axis, x.ndim)
        weight = align_to_axis(
            check_shape("prelu", "weight", weight, get_sizes(x, [axis])), axis, x.ndim
        )
    return where(x > 0, x, x * weight)


def crelu(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `relu(x)` and `relu(-x)`, joined along `axis`.

    >>> nd.nn.crelu([-1.0, 2.0]).tolist()
    [0.0, 2.0, 1.0, 0.0]
    """
    x = check_floats("crelu", "x", x, 1)
    return relu(concat([x, -x], check_axis("crelu", axis, x.ndim)))


def glu(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return the first half of `x` along `axis` times the sigmoid of the second half.

    >>> nd.nn.glu([3.0, 0.0]).tolist()
    [1.5]
    """
    x = check_floats("glu", "x", x, 1)
    axis = check_axis("glu", axis, x.ndim)
    half, odd = divmod(get_known_size("glu", x, axis), 2)
    if odd:
        raise ShapeError(f"glu: the size of axis {axis} must be even, got {2 * half + 1}")
    wide = as_working_floats("glu", "x", x)
    values, gates = (
        wide[make_axis_key(axis, slice(half))],
        wide[make_axis_key(axis, slice(half, None))],
    )
    return cast(values * sigmoid(gates), x.dtype)


def rational_tanh(x: ArrayLike, /) -> Array:
    """Return ND4J's rational approximation of `1.7159 * tanh(2 * x / 3)`.

    >>> nd.nn.rational_tanh([-1.5, 0.0]).round(3).tolist()
    [-1.327, 0.0]
    """
    x = check_floats("rational_tanh", "x", x)
    # Beyond the bound the result no longer changes, and the powers would overflow.
    y = clip(as_working_floats("rational_tanh", "x", x) * (2 / 3), -3e4, 3e4)
    length = abs(y)
    ratio = 1 + length * (1 + 1.41645 * length * length)  # so that the derivative at 0 is right
    return cast(1.7159 * y * ratio / (1 + length * ratio), x.dtype)


def cosine_similarity(x1: ArrayLike, x2: ArrayLike, /, axis: int = -1, eps: float = 1e-8) -> Array:
    """Return the cosine of the angle between vectors along `axis`. A norm counts as at least `eps`.

    >>> nd.nn.cosine_similarity([[3.0, 4.0], [0.0, 0.0]], [2.0, 0.0]).round(3).tolist()
    [0.6, 0.0]
    """
    name = "cosine_similarity"
    if not hasattr(eps, "__float__") or not eps >= 0:
        raise ValueError(f"{name}: eps must be a number of at least 0, got {eps!r}")
    pair = check_floats(name, "x1", x1), check_floats(name, "x2", x2)
    # The squares of float32 numbers may need float64.
    try:
        a, b = broadcast_arrays(*(cast(x, float64) for x in pair))
    except ShapeError:
        shown = " and ".join(str(get_public_shape(x)) for x in pair)
        raise ShapeError(f"{name}: x1 and x2 must broadcast together, got {shown}") from None
    axis = check_axis(name, axis, a.ndim)
    first, second = (sqrt(maximum((x * x).sum(axis), eps * eps)) for x in (a, b))
    return cast((a * b).sum(axis) / first / second, promote_types(pair[0].dtype, pair[1].dtype))
