"""Dense layers, embeddings, dropout, and the activations that need an axis."""

from __future__ import annotations

from nd4py._core.errors import ShapeError
from nd4py.nn._arguments import floats, shaped, switch
from nd4py.ops._activations import relu, sigmoid, working_floats
from nd4py.ops._arguments import integer, known_size, operand
from nd4py.ops._dimensions import along, lined_up, sizes_of
from nd4py.ops._logic import where
from nd4py.ops._picking import take
from nd4py.ops._record import Array, ArrayLike, op
from nd4py.ops._shapes import (
    cast,
    check_axis,
    concat,
    expand_dims,
    require_index,
    squeeze,
    stop_gradient,
)
from nd4py.ops._types import float32
from nd4py.random._draws import random_uniform
from nd4py.random._generator import Generator
from nd4py.random._keys import draw_key

__all__ = ["crelu", "dropout", "embedding", "glu", "linear", "prelu"]


def projected(
    name: str, what: tuple[str, str], x: Array, weight: ArrayLike, bias: ArrayLike | None
) -> Array:
    """Return `linear`, for a function whose weight and bias are called `what`."""
    weight = floats(name, what[0], weight, 2, 2)
    y = x @ shaped(name, what[0], weight, [*sizes_of(weight, [0]), *sizes_of(x, [-1])]).T
    return y if bias is None else y + shaped(name, what[1], bias, sizes_of(weight, [0]))


def linear(x: ArrayLike, weight: ArrayLike, /, bias: ArrayLike | None = None) -> Array:
    """Return `x @ weight.T + bias`, for a `weight` of shape `(outputs, inputs)`.

    >>> nd.nn.linear([1.0, 2.0], [[1.0, 10.0]], [100.0]).tolist()
    [121.0]
    """
    return projected("linear", ("weight", "bias"), floats("linear", "x", x, 1), weight, bias)


def embedding(indices: ArrayLike, weight: ArrayLike, /, padding_idx: int | None = None) -> Array:
    """Return the rows of `weight` at `indices`, none of which may be negative.

    The row `padding_idx` gets no gradient.

    >>> nd.nn.embedding([1, 1, 0], [[1.0, 2.0], [3.0, 4.0]]).tolist()
    [[3.0, 4.0], [3.0, 4.0], [1.0, 2.0]]
    """
    name = "embedding"
    weight = floats(name, "weight", weight, 2, 2)
    indices = require_index(operand(name, "indices", indices), weight.T, name, "indices")
    rows = take(weight, indices, 0)
    if padding_idx is None:
        return rows
    row, count = integer(name, "padding_idx", padding_idx), known_size(name, weight, 0)
    if not -count <= row < count:
        raise IndexError(f"{name}: padding_idx must be in [{-count}, {count}), got {row}")
    return where(expand_dims(indices == row % count, -1), stop_gradient(rows), rows)


@op(internal=True)
def drop(x: ArrayLike, noise: ArrayLike, /, rate: float) -> Array:
    """Return 0 where `noise` is below `rate`, and elsewhere `x / (1 - rate)`."""
    factor = 1 / (1 - rate) if rate < 1 else 0
    return cast(where(noise < rate, 0, working_floats("drop", "x", x) * factor), x.dtype)


def dropped(name: str, x: Array, rate: float, training: ArrayLike, rng: Generator | None) -> Array:
    """Return `dropout`, for the function `name`."""
    if not hasattr(rate, "__float__") or not 0 <= rate <= 1:
        raise ValueError(f"{name}: the rate of dropout must be from 0 to 1, got {rate!r}")
    active = switch(name, training)
    if active is False or rate == 0:
        return x
    thinned = drop(x, random_uniform(draw_key(name, rng, x), x, float32), rate)
    return thinned if active is True else where(active, thinned, x)


def dropout(
    x: ArrayLike,
    /,
    rate: float = 0.5,
    *,
    training: ArrayLike = True,
    rng: Generator | None = None,
) -> Array:
    """Return `x` with each element zeroed with the chance `rate`, and the rest divided by `1 - rate`.

    Unless `training`, a bool or a traced one, is true, the result is `x`. Each run of a compiled
    function or a graph draws anew.

    >>> sorted(set(nd.nn.dropout(nd.ones(100), 0.5, rng=nd.random.default_rng(0)).tolist()))
    [0.0, 2.0]
    """
    return dropped("dropout", floats("dropout", "x", x), rate, training, rng)


def prelu(x: ArrayLike, weight: ArrayLike, /, *, axis: int = 1) -> Array:
    """Return `x` where it is positive, else `weight * x`: one weight, or one for each channel along `axis`.

    >>> nd.nn.prelu([[-1.0, -1.0], [2.0, 2.0]], [0.5, 0.25]).tolist()
    [[-0.5, -0.25], [2.0, 2.0]]
    """
    x, weight = floats("prelu", "x", x), floats("prelu", "weight", weight, 0, 1)
    if weight._dims == (1,):
        weight = squeeze(weight, 0)
    elif weight.ndim:
        axis = check_axis("prelu", axis, x.ndim)
        weight = lined_up(shaped("prelu", "weight", weight, sizes_of(x, [axis])), axis, x.ndim)
    return where(x > 0, x, x * weight)


def crelu(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `relu(x)` and `relu(-x)`, joined along `axis`.

    >>> nd.nn.crelu([-1.0, 2.0]).tolist()
    [0.0, 2.0, 1.0, 0.0]
    """
    x = floats("crelu", "x", x, 1)
    return relu(concat([x, -x], check_axis("crelu", axis, x.ndim)))


def glu(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return the first half of `x` along `axis` times the sigmoid of the second half.

    >>> nd.nn.glu([3.0, 0.0]).tolist()
    [1.5]
    """
    x = floats("glu", "x", x, 1)
    axis = check_axis("glu", axis, x.ndim)
    half, odd = divmod(known_size("glu", x, axis), 2)
    if odd:
        raise ShapeError(f"glu: the size of axis {axis} must be even, got {2 * half + 1}")
    wide = working_floats("glu", "x", x)
    values, gates = wide[along(axis, slice(half))], wide[along(axis, slice(half, None))]
    return cast(values * sigmoid(gates), x.dtype)
