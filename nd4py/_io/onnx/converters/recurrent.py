"""ONNX's RNN, GRU and LSTM, whose gates may have any activation."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from nd4py import nn
from nd4py._core.errors import ShapeError, UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.registry import converts, widen
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.trigonometry import tanh
from nd4py._ops.joining import split, stack
from nd4py._prims.creation import make_positions
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, expand_dims, reshape_like, transpose
from nd4py._prims.symbolic_shapes import broadcast_scalar, get_sizes, move_axis
from nd4py._transforms.control_flow.tracing import Values, trace_loop

Activation = Callable[[Array], Array]
# Each with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[float, ...]]] = {
    "relu": (nn.relu, ()),
    "tanh": (tanh, ()),
    "sigmoid": (nn.sigmoid, ()),
    "softsign": (nn.softsign, ()),
    "softplus": (nn.softplus, ()),
    "elu": (nn.elu, (1.0,)),
    "leakyrelu": (nn.leaky_relu, (0.01,)),
    "hardsigmoid": (nn.hard_sigmoid, (0.2, 0.5)),
    "thresholdedrelu": (lambda x, alpha: where(x > alpha, x, 0), (1.0,)),
    "affine": (lambda x, alpha, beta: x * alpha + beta, (1.0, 0.0)),
    "scaledtanh": (lambda x, alpha, beta: tanh(x * beta) * alpha, (1.0, 1.0)),
}
_USUAL = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}


def _read_activations(node: ForeignNode, kind: str, directions: int) -> list[Activation]:
    sources = (
        iter(node.attribute("activation_alpha", ())),
        iter(node.attribute("activation_beta", ())),
    )
    found: list[Activation] = []
    for name in node.attribute("activations", _USUAL[kind] * directions):
        if name.lower() not in _ACTIVATIONS:
            raise UnsupportedOpError(
                f"an activation must be one of {list(_ACTIVATIONS)}, got {name!r}"
            )
        function, defaults = _ACTIVATIONS[name.lower()]
        numbers = list(map(next, sources, defaults))
        found.append(functools.partial(lambda f, n, x: f(x, *n), function, numbers))
    return found


class Cell:
    """One direction. A step takes the input's share of the gates, and the state."""

    def __init__(self, node: ForeignNode, direction: int, activations: list[Activation]) -> None:
        def own(place: int) -> Any:
            return None if node.input(place) is None else widen(node.inputs[place][direction])

        self.w, self.r = (self.read_weights(node, place, direction) for place in (1, 2))
        bias, self.peepholes = own(3), own(7)
        halves: Any = (0, 0) if bias is None else split(bias, 2)
        self.input_bias, self.state_bias = halves
        self.activations, self.limit = activations, node.attribute("clip", None)
        self.coupled, self.linear_first = (
            node.attribute("input_forget", 0),
            node.attribute("linear_before_reset", 0),
        )

    def read_weights(self, node: ForeignNode, place: int, direction: int) -> Any:
        """Return what `project` takes for the matrices at this place among the inputs."""
        return widen(node.inputs[place][direction])

    def project(self, x: Array, weights: Any) -> Array:
        """Return the share of the gates that comes from inputs or from the state."""
        return x @ weights.T

    def gate(self, which: int, x: Array) -> Array:
        return self.activations[which](
            x if self.limit is None else clip(x, -self.limit, self.limit)
        )

    def rnn(self, x: Array, h: Array) -> list[Array]:
        return [self.gate(0, x + h @ self.r.T + self.state_bias)]

    def gru(self, x: Array, h: Array) -> list[Array]:
        own, mixed = split(x, 3, 1), split(h @ self.r.T + self.state_bias, 3, 1)
        update, reset = (self.gate(0, own[place] + mixed[place]) for place in (0, 1))
        if self.linear_first:
            kept = reset * mixed[2]
        else:
            kept = (reset * h) @ split(self.r, 3)[2].T
            kept = kept if isinstance(self.state_bias, int) else kept + split(self.state_bias, 3)[2]
        return [(1 - update) * self.gate(1, own[2] + kept) + update * h]

    def lstm(self, x: Array, h: Array, c: Array) -> list[Array]:
        enter, leave, forget, new = split(x + self.project(h, self.r) + self.state_bias, 4, 1)
        if self.peepholes is not None:
            by_enter, by_leave, by_forget = split(self.peepholes, 3)
            enter, forget = enter + by_enter * c, forget + by_forget * c
        enter = self.gate(0, enter)
        c = (1 - enter if self.coupled else self.gate(0, forget)) * c + enter * self.gate(1, new)
        leave = leave if self.peepholes is None else leave + by_leave * c
        return [self.gate(0, leave) * self.activations[2](c), c]


def _run(advance: Any, inputs: Array, start: Values, lengths: Any, reverse: bool) -> Values:
    def step(states: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
        after = list(map(reshape_like, advance(rows[1], *states), states))
        if lengths is None:
            return after, after[:1]
        live = expand_dims(rows[0] < lengths, 1)
        return [where(live, *pair) for pair in zip(after, states, strict=True)], [
            where(live, after[0], 0)
        ]

    last, outputs = trace_loop(
        "a recurrent layer", step, start, [make_positions(inputs, 0), inputs], (), reverse
    )
    return [*outputs, *last]


def run_layer(node: ForeignNode, kind: str, make_cell: type[Cell], state_axis: int) -> Any:
    """Return the outputs of an RNN, GRU or LSTM whose second matrices have the state along `state_axis`."""
    batch_first, width = (
        node._read_choice("layout", (0, 1), 0),
        get_sizes(node.inputs[2])[state_axis],
    )
    if isinstance(width, int) and node.attribute("hidden_size", width) != width:
        raise ShapeError(
            f"hidden_size must be that of R, {width}, got {node.attribute('hidden_size')}"
        )
    turns = node._read_choice(
        "direction",
        {"forward": [False], "reverse": [True], "bidirectional": [False, True]},
        "forward",
    )
    x, activations, count = (
        widen(node.inputs[0]),
        _read_activations(node, kind, len(turns)),
        len(_USUAL[kind]),
    )
    x = move_axis(x, 0, 1) if batch_first else x
    results = []
    for direction, reverse in enumerate(turns):
        cell = make_cell(node, direction, activations[direction * count :][:count])
        start = [
            broadcast_scalar([get_sizes(x)[1], width], 0, x.dtype)
            if state is None
            else widen(state[:, direction] if batch_first else state[direction])
            for state in map(node.input, (5, 6) if kind == "LSTM" else (5,))
        ]
        advance = getattr(cell, kind.lower())
        results.append(
            _run(advance, cell.project(x, cell.w) + cell.input_bias, start, node.input(4), reverse)
        )
    outputs, *states = (
        cast(stack(parts), node.inputs[0].dtype) for parts in zip(*results, strict=True)
    )
    if batch_first:
        return [transpose(outputs, (2, 1, 0, 3)), *(move_axis(state, 0, 1) for state in states)]
    return [move_axis(outputs, 0, 1), *states]


converts(*_USUAL)(lambda node: run_layer(node, node.op_type, Cell, 2))
