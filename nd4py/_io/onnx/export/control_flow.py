"""Exporting branches and loops."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._io.onnx.export.shapes import LONG, list_sizes
from nd4py._io.onnx.export.trace import ExportCall, exports
from nd4py._ops.manipulation import flip
from nd4py._prims.gather_scatter import take
from nd4py._transforms.control_flow.ops import Branch, Loop


@exports(Branch)
def _branch(use: ExportCall, pred: Any, *operands: Any) -> Any:
    bodies = use.opdef.bodies
    if isinstance(pred, NDArray):
        return tuple(bodies[bool(pred)](operands))
    if_false, if_true = (
        use.graph.trace_subgraph(lambda body=body: body(operands)) for body in bodies
    )
    return tuple(
        use.graph.add_node("If", [pred], use.specs, else_branch=if_false, then_branch=if_true)
    )


@exports(Loop)
def _loop(use: ExportCall, *inputs: Any) -> Any:
    loop: Any = use.opdef
    carried, scanned, fixed = loop.split_inputs(inputs)
    count: Any = asarray(list_sizes(use, scanned[0])[0], LONG) if scanned else None

    def step(number: Any, holds: Any, *values: Any) -> list[Any]:
        row = count - 1 - number if loop.reverse else number
        results = loop.bodies[0]([*values, *(take(x, row, 0) for x in scanned), *fixed])
        return [holds if scanned else results[0], *results]

    body = use.graph.trace_subgraph(
        step, [(LONG, ()), (DataType.BOOL, ()), *use.specs[: loop.carried]]
    )
    results = use.graph.add_node(
        "Loop", [count, True if scanned else carried[0], *carried], use.specs, body=body
    )
    return tuple(
        flip(x, 0) if loop.reverse and place >= loop.carried else x
        for place, x in enumerate(results)
    )
