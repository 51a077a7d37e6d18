"""Sequences of different lengths, and the simple recurrent unit."""

from __future__ import annotations

from typing import Any

from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.cumulative import cumulative_sum
from nd4py._ops.elementwise.trigonometry import tanh
from nd4py._ops.scatter import take_along_axis
from nd4py._prims.activations import sigmoid
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import int64, promote_types
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast, check_axis, expand_dims, size
from nd4py._prims.symbolic_shapes import align_to_axis, broadcast_scalar, get_sizes, make_shape
from nd4py._prims.validation import check_operand, get_known_size
from nd4py._transforms.control_flow.api import scan
from nd4py.nn._arguments import check_floats, check_shape


def check_lengths(name: str, lengths: ArrayLike, x: Array, axis: int, batch_axis: int) -> Array:
    """Return a number of steps along `axis` for each sequence of `x`, as int64."""
    lengths = check_operand(name, "lengths", lengths)
    if not lengths.dtype.is_int_type:
        raise DataTypeError(f"{name}: lengths must be integers, got {lengths.dtype}")
    like = make_shape(get_sizes(x, [batch_axis]))
    lengths = assert_shape(cast(lengths, int64), like, name, "lengths must have shape")
    wrong = (lengths < 0) | (lengths > size(x, axis, int64))
    first = where(wrong & (cumulative_sum(wrong) == 1), lengths, 0).sum()
    need = "lengths must be from 0 to the number of steps"
    return assert_that(lengths, ~wrong.any(), first, name, need)


def reverse_sequence(
    x: ArrayLike, lengths: ArrayLike, /, axis: int = 0, batch_axis: int = 1
) -> Array:
    """Return `x` with the first `lengths` steps of each sequence reversed. The steps lie along `axis`.

    >>> nd.nn.reverse_sequence([[1, 2, 3], [4, 5, 6]], [2, 3], axis=1, batch_axis=0).tolist()
    [[2, 1, 3], [6, 5, 4]]
    """
    name = "reverse_sequence"
    x = check_operand(name, "x", x, 2)
    axis, batch_axis = check_axis(name, axis, x.ndim), check_axis(name, batch_axis, x.ndim)
    if axis == batch_axis:
        raise ShapeError(f"{name}: axis and batch_axis must differ, got {axis} twice")
    ends = align_to_axis(check_lengths(name, lengths, x, axis, batch_axis), batch_axis, x.ndim)
    steps = align_to_axis(make_positions(x, axis), axis, x.ndim)
    places = where(steps < ends, ends - 1 - steps, steps)
    return take_along_axis(x, expand_dims(places, range(x.ndim - places.ndim)), axis)


def _run_sru(
    name: str, x: Array, state: Any, weight: Any, bias: Any, has_steps: bool
) -> tuple[Array, Array]:
    width = get_known_size(name, x, -1)
    weight = check_shape(name, "weight", weight, [3 * width, width])
    dtype, shape = promote_types(x.dtype, weight.dtype), get_sizes(x)[has_steps:]
    wide = get_working_dtype(dtype)
    x = cast(x, wide)
    state = (
        broadcast_scalar(shape, 0, wide)
        if state is None
        else check_shape(name, "state", state, shape)
    )
    product = x @ cast(weight, wide).T
    gates = product[..., width:]
    if bias is not None:
        gates = gates + cast(check_shape(name, "bias", bias, [2 * width]), wide)
    forget, reset = sigmoid(gates[..., :width]), sigmoid(gates[..., width:])

    def advance(cell: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        cell = inputs[0] * cell + inputs[1]
        return cell, cell

    given = cast(state, wide), (forget, (1 - forget) * product[..., :width])
    last, cells = scan(advance, *given) if has_steps else advance(*given)
    return cast(reset * tanh(cells) + (1 - reset) * x, dtype), cast(last, dtype)


def sru_cell(
    x: ArrayLike, state: ArrayLike | None, weight: ArrayLike, bias: ArrayLike | None = None
) -> tuple[Array, Array]:
    """Return the output `h` and the state `c` after one step of a simple recurrent unit.

    `weight` is `(3 * features, features)`: the rows of the candidate `z`, the forget gate `f` and the
    reset gate `r`. `bias` is for the two gates. `c = f * state + (1 - f) * z`, where None stands for
    zeros, and `h = r * tanh(c) + (1 - r) * x`.

    >>> [part.tolist() for part in nd.nn.sru_cell([4.0], None, nd.zeros((3, 1)))]
    [[2.0], [0.0]]
    """
    return _run_sru("sru_cell", check_floats("sru_cell", "x", x, 1), state, weight, bias, False)


def sru(
    x: ArrayLike, state: ArrayLike | None, weight: ArrayLike, bias: ArrayLike | None = None
) -> tuple[Array, Array]:
    """Return the output of every step of `sru_cell` along `(steps, batch, features)`, and the last state.

    >>> nd.nn.sru(nd.ones((3, 1, 1)), [[8.0]], nd.zeros((3, 1)))[1].tolist()
    [[1.0]]
    """
    return _run_sru("sru", check_floats("sru", "x", x, 3, 3), state, weight, bias, True)
