"""ONNX's branches, loops, sequences and optionals."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import Operand, asarray
from nd4py._core.errors import DataTypeError, ShapeError, UnsupportedOpError
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._foreign.values import known
from nd4py.formats._onnx.shapes import cut
from nd4py.formats._onnx.table import converts
from nd4py.ops._arguments import known_size
from nd4py.ops._axes import flip, moveaxis
from nd4py.ops._dimensions import sized, sizes_of
from nd4py.ops._joining import stack
from nd4py.ops._shapes import concat, reshape, squeeze
from nd4py.samediff._flow_tracing import Values, branch, loop


class TensorSequence(list[Any]):
    """A sequence of tensors, whose length the import knows."""


def _tensors(values: Values) -> Values:
    if not all(isinstance(x, Operand) for x in values):
        raise UnsupportedOpError(
            "a branch or a loop must pass on tensors, got a sequence or an optional"
        )
    return values


@converts("If")
def _if(node: ForeignNode) -> Any:
    bodies, flag = (node.attribute("else_branch"), node.attribute("then_branch")), node.inputs[0]
    value = known(flag, weights=False)
    if value is not None:
        return bodies[bool(value)]([])
    try:
        return branch(
            "If",
            reshape(flag, ()),
            [lambda _, body=body: _tensors(body([])) for body in bodies],
            [],
        )
    except (ShapeError, DataTypeError) as error:
        raise UnsupportedOpError(f"{error}; input_shapes may decide the condition") from None


@converts("Loop")
def _loop(node: ForeignNode) -> Any:
    body, start = node.attribute("body"), _tensors(node.inputs[2:])
    limit, flag = (None if x is None else reshape(x, ()) for x in (node.input(0), node.input(1)))

    def goes_on(count: Any, holds: Any) -> Any:
        holds = (
            asarray(True) if flag is None else holds
        )  # without it, the body's condition is ignored
        return holds if limit is None else holds & (count < limit)

    def step(carried: Values, _rows: Values, _fixed: Values) -> tuple[Values, Values]:
        holds, *results = _tensors(body(carried[1:]))
        count, holds = carried[1] + 1, reshape(holds, ())
        return [goes_on(count, holds), count, holds, *results[: len(start)]], results[len(start) :]

    first = asarray(0), asarray(True) if flag is None else flag
    last, stacks = loop("Loop", step, [goes_on(*first), *first, *start])
    return [*last[3:], *stacks]


@converts("Scan")
def _scan(node: ForeignNode) -> Any:
    body, count = node.attribute("body"), node.attribute("num_scan_inputs")
    if node.version < 9 and node.inputs[0] is not None:
        raise UnsupportedOpError("sequence_lens must be left out")
    inputs = node.inputs[node.version < 9 :]
    states = len(inputs) - count

    def listed(name: str, length: int) -> Any:
        return node.attribute(name, [0] * length)

    backward = listed("directions" if node.version < 9 else "scan_input_directions", count)
    axes, outputs = listed("scan_input_axes", count), body.output_count - states
    turns = list(
        zip(
            listed("scan_output_directions", outputs),
            listed("scan_output_axes", outputs),
            strict=True,
        )
    )

    def step(carried: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
        results = _tensors(body([*carried, *rows[1:]]))
        return results[:states], results[states:]

    def scanned(values: Values) -> Values:
        arrays = [moveaxis(x, axis, 0) for x, axis in zip(values[states:], axes, strict=True)]
        arrays = [flip(x, 0) if back else x for x, back in zip(arrays, backward, strict=True)]
        last, stacks = loop(
            "Scan", step, values[:states], [sized(sizes_of(arrays[0], [0])), *arrays]
        )
        pairs = zip(stacks, turns, strict=True)
        return [*last, *(moveaxis(flip(x, 0) if back else x, 0, axis) for x, (back, axis) in pairs)]

    if node.version < 9:  # each input has a batch axis
        return loop("Scan", lambda _, rows, __: ([], scanned(rows)), [], inputs)[1]
    return scanned(inputs)


def _position(node: ForeignNode, place: int, default: int, beyond: int = 0) -> int:
    position, length = int(node.constant(place, default)), len(node.inputs[0])
    if not -length <= position < length + beyond:
        raise IndexError(f"the position must be within a sequence of {length}, got {position}")
    return position + length if position < 0 else position


converts("SequenceConstruct")(lambda node: TensorSequence(node.inputs))
converts("SequenceEmpty")(lambda node: node._ignore("dtype") or TensorSequence())
converts("SequenceLength")(lambda node: asarray(len(node.inputs[0])))
converts("SequenceAt")(lambda node: node.inputs[0][_position(node, 1, 0)])
converts("Optional")(lambda node: node._ignore("type") or [node.input(0)])
converts("OptionalHasElement")(lambda node: asarray(node.input(0) is not None))
converts("OptionalGetElement", "Identity")(lambda node: [node.inputs[0]])


@converts("SequenceInsert")
def _insert(node: ForeignNode) -> Any:
    items = node.inputs[0]
    place = _position(node, 2, len(items), beyond=1)
    return TensorSequence([*items[:place], node.inputs[1], *items[place:]])


@converts("SequenceErase")
def _erase(node: ForeignNode) -> Any:
    items, place = node.inputs[0], _position(node, 1, -1)
    return TensorSequence([*items[:place], *items[place + 1 :]])


@converts("SequenceMap")
def _map(node: ForeignNode) -> Any:
    body, length = node.attribute("body"), len(node.inputs[0])
    calls = [
        body([x[n] if isinstance(x, TensorSequence) else x for x in node.inputs])
        for n in range(length)
    ]
    return [
        TensorSequence(results[place] for results in calls) for place in range(body.output_count)
    ]


@converts("ConcatFromSequence")
def _joined(node: ForeignNode) -> Any:
    return (stack if node.attribute("new_axis") else concat)(node.inputs[0], node.attribute("axis"))


@converts("SplitToSequence")
def _split(node: ForeignNode) -> Any:
    x, axis, keeps = node.inputs[0], node.attribute("axis"), node.attribute("keepdims")
    if node.input(1) is not None and node.inputs[1].ndim:
        return TensorSequence(cut(x, axis, node._elements(1)))
    if x._dims[axis] < 0:
        raise UnsupportedOpError("the size of the axis must be known; see input_shapes")
    step, length = int(node.constant(1, 1)), known_size("SplitToSequence", x, axis)
    parts = cut(x, axis, [min(step, length - start) for start in range(0, length, step)])
    return TensorSequence(
        parts if keeps or node.input(1) is not None else [squeeze(x, axis) for x in parts]
    )
