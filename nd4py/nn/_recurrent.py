"""LSTM and GRU, with PyTorch's order of gates and layout of weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from nd4py._ops.elementwise.trigonometry import tanh
from nd4py._ops.manipulation import swapaxes
from nd4py._prims import reductions
from nd4py._prims.activations import sigmoid
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import promote_types
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import cast, expand_dims
from nd4py._prims.symbolic_shapes import broadcast_scalar, copy_array, get_sizes
from nd4py._prims.validation import get_known_size
from nd4py._transforms.control_flow.api import scan
from nd4py.nn._arguments import check_floats, check_shape
from nd4py.nn._sequences import check_lengths

State = tuple[Array, ...]  # the output comes first


def _split_gates(x: Array, count: int) -> list[Array]:
    width = x._dims[-1] // count
    return [x[..., gate * width : (gate + 1) * width] for gate in range(count)]


def _lstm_step(from_input: Array, from_hidden: Array, state: State) -> State:
    admit, forget, candidate, emit = _split_gates(from_input + from_hidden, 4)
    cell = sigmoid(forget) * state[1] + sigmoid(admit) * tanh(candidate)
    return sigmoid(emit) * tanh(cell), cell


def _gru_step(from_input: Array, from_hidden: Array, state: State) -> State:
    given, held = _split_gates(from_input, 3), _split_gates(from_hidden, 3)
    reset, update = sigmoid(given[0] + held[0]), sigmoid(given[1] + held[1])
    candidate = tanh(given[2] + reset * held[2])
    return (candidate + update * (state[0] - candidate),)


class _Kind(NamedTuple):
    gates: int
    parts: tuple[str, ...]  # of the state
    step: Callable[[Array, Array, State], State] | None  # None if it needs a second product


_LSTM = _Kind(4, ("h", "c"), _lstm_step)
_GRU = _Kind(3, ("h",), _gru_step)
_GRU_RESET_FIRST = _Kind(3, ("h",), None)


class _Layer:
    """Checked weights and a first state, in the type that they are computed in."""

    def __init__(
        self, name: str, kind: _Kind, x: Array, batch_axes: range, state: Any, *weights: Any
    ) -> None:
        w_ih, w_hh, b_ih, b_hh = weights
        hidden = get_known_size(name, check_floats(name, "w_hh", w_hh, 2, 2), 1)
        rows, shape = kind.gates * hidden, [*get_sizes(x, batch_axes), hidden]
        w_hh = check_shape(name, "w_hh", w_hh, [rows, hidden])  # first, since it sets the sizes
        w_ih = check_shape(name, "w_ih", w_ih, [rows, *get_sizes(x, [-1])])
        self.name, self.kind = name, kind
        self.dtype = promote_types(x.dtype, promote_types(w_ih.dtype, w_hh.dtype))
        wide = reductions.get_working_dtype(self.dtype)
        b_ih, self.b_hh = (
            b if b is None else cast(check_shape(name, what, b, [rows]), wide)
            for what, b in (("b_ih", b_ih), ("b_hh", b_hh))
        )
        self.w_hh = cast(w_hh, wide).T
        projection = cast(x, wide) @ cast(w_ih, wide).T
        self.from_input = projection if b_ih is None else projection + b_ih
        if state is None:
            state = [broadcast_scalar(shape, 0, wide)] * len(kind.parts)
        elif len(kind.parts) == 1:
            state = [state]
        elif not isinstance(state, tuple | list) or len(state) != 2:
            raise TypeError(f"{name}: state must be (h, c) or None, got {type(state).__name__}")
        parts = zip(kind.parts, state, strict=True)
        self.state = tuple(cast(check_shape(name, what, s, shape), wide) for what, s in parts)

    def step(self, from_input: Array, state: State) -> State:
        if self.kind.step is None:
            return (self.reset_first(from_input, state[0]),)
        product = state[0] @ self.w_hh
        return self.kind.step(
            from_input, product if self.b_hh is None else product + self.b_hh, state
        )

    def reset_first(self, from_input: Array, h: Array) -> Array:
        given = _split_gates(from_input if self.b_hh is None else from_input + self.b_hh, 3)
        weights = _split_gates(self.w_hh, 3)
        reset, update = (sigmoid(given[gate] + h @ weights[gate]) for gate in (0, 1))
        candidate = tanh(given[2] + (reset * h) @ weights[2])
        return candidate + update * (h - candidate)

    def finish(self, state: State) -> Any:
        parts = tuple(cast(part, self.dtype) for part in state)
        return parts if len(parts) > 1 else parts[0]

    def within(self, lengths: ArrayLike) -> Array:
        """Return whether each step of each sequence counts."""
        steps = self.from_input
        lengths = check_lengths(self.name, lengths, steps, 0, 1)
        return expand_dims(expand_dims(make_positions(steps, 0), 1) < lengths, 2)


def _run_cell(name: str, kind: _Kind, x: ArrayLike, *arguments: Any) -> Any:
    x = check_floats(name, "x", x, 1)
    layer = _Layer(name, kind, x, range(x.ndim - 1), *arguments)
    return layer.finish(layer.step(layer.from_input, layer.state))


def _run_sequence(
    name: str,
    kind: _Kind,
    x: ArrayLike,
    lengths: Any,
    reverse: bool,
    batch_first: bool,
    *arguments: Any,
) -> tuple[Array, Any]:
    x = check_floats(name, "x", x, 3, 3)
    layer = _Layer(name, kind, swapaxes(x, 0, 1) if batch_first else x, range(1, 2), *arguments)
    layer.w_hh = copy_array(layer.w_hh)  # once, in the order in which every step's product reads it

    def advance(state: State, inputs: tuple[Array, ...]) -> tuple[State, Array]:
        new = layer.step(inputs[0], state)
        if lengths is None:
            return new, new[0]
        kept = tuple(where(inputs[1], *pair) for pair in zip(new, state, strict=True))
        return kept, where(inputs[1], new[0], 0)

    inputs = (layer.from_input,) if lengths is None else (layer.from_input, layer.within(lengths))
    state, outputs = scan(advance, layer.state, inputs, reverse=reverse)
    return cast(swapaxes(outputs, 0, 1) if batch_first else outputs, layer.dtype), layer.finish(
        state
    )


def lstm_cell(
    x: ArrayLike,
    state: tuple[ArrayLike, ArrayLike] | None,
    w_ih: ArrayLike,
    w_hh: ArrayLike,
    b_ih: ArrayLike | None = None,
    b_hh: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return the state `(h, c)` after one step of an LSTM; None stands for a state of zeros.

    `w_ih` is `(4 * hidden, inputs)` and `w_hh` is `(4 * hidden, hidden)`. Their rows, and the biases,
    are those of the input gate, the forget gate, the candidate and the output gate.

    >>> h, c = nd.nn.lstm_cell([1.0], ([0.0], [2.0]), nd.zeros((4, 1)), nd.zeros((4, 1)))
    >>> c.tolist()
    [1.0]
    """
    return _run_cell("lstm_cell", _LSTM, x, state, w_ih, w_hh, b_ih, b_hh)  # type: ignore[no-any-return]


def gru_cell(
    x: ArrayLike,
    state: ArrayLike | None,
    w_ih: ArrayLike,
    w_hh: ArrayLike,
    b_ih: ArrayLike | None = None,
    b_hh: ArrayLike | None = None,
    *,
    reset_after: bool = True,
) -> Array:
    """Return the state after one step of a GRU; None stands for a state of zeros.

    `w_ih` is `(3 * hidden, inputs)` and `w_hh` is `(3 * hidden, hidden)`. Their rows, and the biases,
    are those of the reset gate, the update gate and the candidate. The reset follows the product
    with `w_hh`, as in PyTorch; unless `reset_after` is false, and it acts on the state, as in ND4J.

    >>> nd.nn.gru_cell([1.0], [2.0], nd.zeros((3, 1)), nd.zeros((3, 1))).tolist()
    [1.0]
    """
    kind = _GRU if reset_after else _GRU_RESET_FIRST
    return _run_cell("gru_cell", kind, x, state, w_ih, w_hh, b_ih, b_hh)  # type: ignore[no-any-return]


def lstm(
    x: ArrayLike,
    state: tuple[ArrayLike, ArrayLike] | None,
    w_ih: ArrayLike,
    w_hh: ArrayLike,
    b_ih: ArrayLike | None = None,
    b_hh: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    reverse: bool = False,
    batch_first: bool = False,
) -> tuple[Array, tuple[Array, Array]]:
    """Return the `h` of every step of `lstm_cell` along sequences, and the last state `(h, c)`.

    `x` and the outputs are `(steps, batch, features)`, unless `batch_first`. Beyond its entry in
    `lengths`, a sequence keeps its state and gives zeros. `reverse` runs from each one's end.

    >>> outputs, (h, c) = nd.nn.lstm(nd.ones((7, 2, 3)), None, nd.ones((20, 3)), nd.ones((20, 5)))
    >>> outputs.shape, h.shape
    ((7, 2, 5), (2, 5))
    """
    return _run_sequence(
        "lstm", _LSTM, x, lengths, reverse, batch_first, state, w_ih, w_hh, b_ih, b_hh
    )


def gru(
    x: ArrayLike,
    state: ArrayLike | None,
    w_ih: ArrayLike,
    w_hh: ArrayLike,
    b_ih: ArrayLike | None = None,
    b_hh: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    reverse: bool = False,
    batch_first: bool = False,
    reset_after: bool = True,
) -> tuple[Array, Array]:
    """Return the state after every step of `gru_cell` along sequences, and the last one; see `lstm`.

    >>> w = nd.zeros((3, 1))
    >>> nd.nn.gru(nd.ones((3, 1, 1)), [[8.0]], w, w, lengths=[2])[0].ravel().tolist()
    [4.0, 2.0, 0.0]
    """
    kind = _GRU if reset_after else _GRU_RESET_FIRST
    return _run_sequence(
        "gru", kind, x, lengths, reverse, batch_first, state, w_ih, w_hh, b_ih, b_hh
    )
