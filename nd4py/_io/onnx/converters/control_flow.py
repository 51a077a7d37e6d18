"""ONNX's branches, loops and optionals."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import Operand, asarray
from nd4py._core.errors import DataTypeError, ShapeError, UnsupportedOpError
from nd4py._io.importer.const_eval import try_evaluate
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.sequences import ValueCodec
from nd4py._io.onnx.ranks import branch_by_rank, settle_ranks
from nd4py._io.onnx.registry import converts
from nd4py._ops.manipulation import flip, moveaxis
from nd4py._prims.reshape import reshape
from nd4py._prims.symbolic_shapes import get_sizes, make_shape
from nd4py._transforms.control_flow.tracing import Values, trace_branch, trace_loop


def _check_tensors(values: Values) -> Values:
    values = settle_ranks(values)
    if not all(isinstance(x, Operand) for x in values):
        raise UnsupportedOpError("must pass on tensors here, got a sequence or an optional")
    return values


@converts("If")
def _if(node: ForeignNode) -> Any:
    bodies, flag = (node.attribute("else_branch"), node.attribute("then_branch")), node.inputs[0]
    value = try_evaluate(flag, weights=False)
    if value is not None:
        return bodies[bool(value)]([])
    flag, layout = reshape(flag, ()), ValueCodec()
    functions = [lambda *_, body=body: _check_tensors(layout.flatten(body([]))) for body in bodies]
    try:
        try:
            results = trace_branch("If", flag, functions, [])
        except ShapeError:
            results = branch_by_rank(flag, functions)
    except DataTypeError as error:
        raise UnsupportedOpError(f"{error}; input_shapes may decide the condition") from None
    return layout.unflatten(results)


@converts("Loop")
def _loop(node: ForeignNode) -> Any:
    body, layout, states = node.attribute("body"), ValueCodec(), len(node.inputs[2:])
    start = _check_tensors(layout.flatten(node.inputs[2:]))
    limit, flag = (None if x is None else reshape(x, ()) for x in (node.input(0), node.input(1)))

    def goes_on(count: Any, holds: Any) -> Any:
        # Without an initial condition, the body's condition is ignored.
        holds = asarray(True) if flag is None else holds
        return holds if limit is None else holds & (count < limit)

    def step(carried: Values, _rows: Values, _fixed: Values) -> tuple[Values, Values]:
        holds, *results = body([*carried[1:3], *layout.unflatten(carried[3:])])
        count, holds = carried[1] + 1, reshape(_check_tensors([holds])[0], ())
        after = _check_tensors(layout.flatten(results[:states]))
        return [goes_on(count, holds), count, holds, *after], _check_tensors(results[states:])

    first = asarray(0), asarray(True) if flag is None else flag
    last, stacks = trace_loop("Loop", step, [goes_on(*first), *first, *start])
    return [*layout.unflatten(last[3:]), *stacks]


@converts("Scan")
def _scan(node: ForeignNode) -> Any:
    body, count = node.attribute("body"), node.attribute("num_scan_inputs")
    if node.version < 9 and node.inputs[0] is not None:
        raise UnsupportedOpError("sequence_lens must be left out")
    inputs = node.inputs[node.version < 9 :]
    states = len(inputs) - count

    def run_listed(name: str, length: int) -> Any:
        return node.attribute(name, [0] * length)

    backward = run_listed("directions" if node.version < 9 else "scan_input_directions", count)
    axes, outputs = run_listed("scan_input_axes", count), body.output_count - states
    turns = list(
        zip(
            run_listed("scan_output_directions", outputs),
            run_listed("scan_output_axes", outputs),
            strict=True,
        )
    )

    def step(carried: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
        results = _check_tensors(body([*carried, *rows[1:]]))
        return results[:states], results[states:]

    def scan_step(values: Values) -> Values:
        arrays = [moveaxis(x, axis, 0) for x, axis in zip(values[states:], axes, strict=True)]
        arrays = [flip(x, 0) if back else x for x, back in zip(arrays, backward, strict=True)]
        last, stacks = trace_loop(
            "Scan", step, values[:states], [make_shape(get_sizes(arrays[0], [0])), *arrays]
        )
        pairs = zip(stacks, turns, strict=True)
        return [*last, *(moveaxis(flip(x, 0) if back else x, 0, axis) for x, (back, axis) in pairs)]

    if node.version < 9:  # each input has a batch axis
        return trace_loop("Scan", lambda _, rows, __: ([], scan_step(rows)), [], inputs)[1]
    return scan_step(inputs)


converts("Optional")(lambda node: node._ignore("type") or [node.input(0)])
converts("OptionalHasElement")(lambda node: asarray(node.input(0) is not None))
converts("OptionalGetElement", "Identity")(lambda node: [node.inputs[0]])
