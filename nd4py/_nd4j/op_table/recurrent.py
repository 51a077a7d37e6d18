"""ND4J's recurrent layers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nd4py._nd4j.op_table.operands import call_tensorflow, choose, decode
from nd4py._nd4j.op_table.registry import BArg, IArg, TArg, TArgs, defines
from nd4py._ops.elementwise.activations import elu, hard_sigmoid, leaky_relu, softsign
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.trigonometry import tanh
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import flip
from nd4py._ops.searching import where
from nd4py._prims.activations import relu, sigmoid, softplus
from nd4py._prims.arithmetic import add
from nd4py._prims.creation import make_positions
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import concat, transpose
from nd4py._prims.symbolic_shapes import broadcast_scalar, get_sizes, move_axis
from nd4py._prims.validation import get_known_size
from nd4py._transforms.control_flow.api import scan
from nd4py.nn._recurrent import gru
from nd4py.nn._sequences import sru_cell

Activation = Callable[[Array], Array]
# By ND4J's number: how many t arguments an activation takes, and its function of them and an array.
_ACTIVATIONS: list[tuple[int, Callable[..., Array]]] = [
    (0, tanh),
    (0, relu),
    (0, sigmoid),
    (2, lambda x, alpha, beta: alpha * x + beta),
    (1, leaky_relu),
    (1, lambda x, cutoff: where(x > cutoff, x, 0)),
    (2, lambda x, alpha, beta: alpha * tanh(beta * x)),
    (0, lambda x: hard_sigmoid(x, 0.2)),
    (1, elu),
    (0, softsign),
    (0, softplus),
]
# By lstmLayer's number of a format, the axes of the steps, the batch and the features.
_FORMATS = [(0, 1, 2), (1, 0, 2), (2, 0, 1), (0, 1, 2)]
_FORWARD, _BACKWARD, _SUM, _CONCAT, _STACK = range(5)


def _read_activation(code: int, numbers: Iterator[float]) -> Activation:
    count, function = decode("an activation", code, _ACTIVATIONS)
    own = [number for _, number in zip(range(count), numbers, strict=False)]
    if len(own) < count:
        raise ValueError(f"the activation {code} needs {count} t arguments, got {len(own)}")
    return lambda x: function(x, *own)


def _restore(x: Array, order: tuple[int, ...]) -> Array:
    return transpose(x, [order.index(axis) for axis in range(3)])


class _Lstm(NamedTuple):
    """The settings that both directions share."""

    gate: Activation
    candidate: Activation
    output: Activation
    limit: float

    def run(
        self,
        x: Array,
        active: Array | None,
        reverse: bool,
        w: Array,
        w_hidden: Array,
        bias: Any,
        hidden: Any,
        cell: Any,
        peepholes: Any,
    ) -> list[Array]:
        """Return the output of each step, and the last output and cell."""
        width = get_known_size("lstmLayer", w_hidden, 0)
        zeros = broadcast_scalar([*get_sizes(x, [1]), width], 0, x.dtype)

        def advance(state: tuple[Array, Array], rows: tuple[Array, ...]) -> Any:
            total, before = rows[0] + state[0] @ w_hidden, state[1]
            enter, forget, fresh, leave = (total[:, n * width : (n + 1) * width] for n in range(4))
            if peepholes is not None:
                enter = enter + before * peepholes[:width]
                forget = forget + before * peepholes[width : 2 * width]
            after = self.gate(forget) * before + self.gate(enter) * self.candidate(fresh)
            after = clip(after, -self.limit, self.limit) if self.limit else after
            leave = leave if peepholes is None else leave + after * peepholes[2 * width :]
            y = self.gate(leave) * self.output(after)
            if active is None:
                return (y, after), y
            return (where(rows[1], y, state[0]), where(rows[1], after, before)), where(
                rows[1], y, 0
            )

        from_input = x @ w if bias is None else x @ w + bias
        start = choose("a state", hidden, zeros), choose("a state", cell, zeros)
        last, outputs = scan(
            advance,
            start,
            (from_input,) if active is None else (from_input, active),
            reverse=reverse,
        )
        return [outputs, *(y if active is None else where(active.any(0), y, 0) for y in last)]


@defines("lstmLayer", outputs=-1)
def _lstm_layer(
    x: Array,
    w: Array,
    w_hidden: Array,
    *optional: Array,
    data_format: IArg,
    direction: IArg,
    gate_activation: IArg,
    cell_activation: IArg,
    out_activation: IArg,
    cell_clip: TArg,
    activation_numbers: TArgs = (),
    has_bias: BArg,
    has_lengths: BArg,
    has_hidden: BArg,
    has_cell: BArg,
    has_peepholes: BArg,
    gives_sequence: BArg,
    gives_hidden: BArg,
    gives_cell: BArg,
) -> list[Array]:
    flags = has_bias, has_lengths, has_hidden, has_cell, has_peepholes
    if len(optional) != sum(flags):
        raise ValueError(
            f"needs the {3 + sum(flags)} inputs that its b arguments name, got {3 + len(optional)}"
        )
    given, numbers = iter(optional), iter(activation_numbers)
    bias, lengths, *others = (next(given) if flag else None for flag in flags)
    gate, candidate, output = (
        _read_activation(code, numbers)
        for code in (gate_activation, cell_activation, out_activation)
    )
    layer, order = (
        _Lstm(gate, candidate, output, cell_clip),
        decode("the data format", data_format, _FORMATS),
    )
    parameters: list[Any] = [w, w_hidden, bias, *others]
    x, active = transpose(x, order), None
    if lengths is not None:
        steps = make_positions(x, 0)[:, None, None]
        # Alone, the backward direction takes the last steps. In a pair it takes the first, as the other does.
        active = (flip(steps, 0) if direction == _BACKWARD else steps) < reshape(lengths, (-1, 1))
    if decode("the direction", direction, range(5)) <= _BACKWARD:
        sequence, *last = layer.run(x, active, direction == _BACKWARD, *parameters)
    else:
        sides: Any = [[p if p is None else p[side] for p in parameters] for side in (0, 1)]
        both = layer.run(x, active, False, *sides[0]), layer.run(x, active, True, *sides[1])
        pair, *ends = zip(*both, strict=True)
        sequence = (
            add(*pair)
            if direction == _SUM
            else concat(pair, 2)
            if direction == _CONCAT
            else stack(pair, 1)
        )
        last = list(map(stack, ends))
    found = [sequence if direction == _STACK else _restore(sequence, order), *last]
    return [
        y for y, flag in zip(found, (gives_sequence, gives_hidden, gives_cell), strict=True) if flag
    ]


@defines("lstmBlockCell", outputs=7)
def _lstm_block_cell(
    x: Array,
    cell: Array,
    hidden: Array,
    w: Array,
    peep_input: Array,
    peep_forget: Array,
    peep_output: Array,
    bias: Array,
    *,
    has_peepholes: IArg,
    forget_bias: TArg,
    cell_clip: TArg,
) -> list[Array]:
    return call_tensorflow(
        "LSTMBlockCell",
        x,
        cell,
        hidden,
        w,
        peep_input,
        peep_forget,
        peep_output,
        bias,
        use_peephole=bool(has_peepholes),
        forget_bias=forget_bias,
        cell_clip=cell_clip,
    )


@defines("lstmBlock", outputs=7)
def _lstm_block(
    length: Array,
    x: Array,
    cell: Array,
    hidden: Array,
    w: Array,
    peep_input: Array,
    peep_forget: Array,
    peep_output: Array,
    bias: Array,
    *,
    has_peepholes: IArg,
    data_format: IArg,
    forget_bias: TArg,
    cell_clip: TArg,
) -> list[Array]:
    """ND4J runs every step, whatever `length` says. Java's class puts it after `x`."""
    order = decode("the data format", data_format, [(0, 1, 2), (2, 0, 1), (1, 0, 2)])

    def advance(state: tuple[Array, Array], rows: Array) -> Any:
        found = _lstm_block_cell(
            rows,
            *state,
            w,
            peep_input,
            peep_forget,
            peep_output,
            bias,
            has_peepholes=has_peepholes,
            forget_bias=forget_bias,
            cell_clip=cell_clip,
        )
        return (found[1], found[6]), tuple(found)

    stacks = scan(advance, (cell, hidden), transpose(length if length.ndim == 3 else x, order))[1]
    return [_restore(y, order) for y in stacks]


@defines("gruCell", outputs=4)
def _gru_cell(
    x: Array,
    hidden: Array,
    w_gates: Array,
    w_candidate: Array,
    gate_bias: Array,
    candidate_bias: Array,
) -> list[Array]:
    return call_tensorflow(
        "GRUBlockCell", x, hidden, w_gates, w_candidate, gate_bias, candidate_bias
    )


@defines("gru")
def _gru(x: Array, hidden: Array, w: Array, w_hidden: Array, bias: Array) -> Array:
    return gru(x, hidden, w.mT, w_hidden.mT, bias, reset_after=True)[0]


@defines("sruCell", outputs=2)
def _sru_cell(x: Array, cell: Array, w: Array, bias: Array) -> tuple[Array, Array]:
    return sru_cell(x, cell, w.mT, bias)


@defines("sru", outputs=2)
def _sru(x: Array, w: Array, bias: Array, cell: Array, mask: Array | None = None) -> list[Array]:
    """The steps are the last axis."""

    def advance(before: Array, rows: Array) -> Any:
        y, after = sru_cell(rows if mask is None else rows * mask, before, w, bias)
        return after, (y, after)

    return [move_axis(y, 0, -1) for y in scan(advance, cell, move_axis(x, -1, 0))[1]]
