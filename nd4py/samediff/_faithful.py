"""Plans that stand in for eager calls, and so must give their very bits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.plans.lib import Plan
from nd4py.ops import _products, _reductions, _shapes
from nd4py.ops._record import record_of
from nd4py.samediff._graph import Node, SDVariable, ancestors
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._planning import make_plan
from nd4py.samediff._simplify import is_plain_map
from nd4py.samediff._traces import untraced

_SUM, _MATMUL = record_of(_reductions.sum), record_of(_products.matmul)
_TRANSPOSE = record_of(_shapes.transpose)
_ONE_TILE = 256  # elements that a fused kernel is sure to add up in one piece
_MAX_CONSTANT = 1024  # elements, so that the plans which are kept hold little memory


def _sums_alike(nodes: list[Node]) -> bool:
    """Return whether floats are added in the order in which eager ops would add them.

    That order follows the layout, and only eager element-wise ops keep that of a transposed input.
    """
    sums = [x for x in nodes if x.record in (_SUM, _MATMUL) and x.outputs[0].dtype.kind in "fc"]
    shapes = [node.inputs[0]._dims for node in sums if node.record is _SUM]
    if any(min(dims, default=0) < 0 or math.prod(dims) > _ONE_TILE for dims in shapes):
        return False
    permuted: set[SDVariable] = set()
    for node in nodes if sums else ():
        follows = not permuted.isdisjoint(node.inputs)
        if follows and is_plain_map(node):
            return False
        in_order = (tuple(range(node.outputs[0].ndim)),)
        if follows or (node.record is _TRANSPOSE and node.attrs != in_order):
            permuted.update(node.outputs)
    return True


def faithful_plan(function: Callable[[list[Any]], list[Any]], inputs: list[NDArray]) -> Plan | None:
    """Return a plan of `function` for row-major arrays like these, or None if it has no such plan."""
    graph = Lowering()
    with untraced():
        try:
            results = function([graph.feed(x.dtype, x.shape) for x in inputs])
        except (TypeError, ValueError, IndexError):  # it needs the values of an input
            return None
        variables = [graph.adopt(x, "plan") for x in results]
        if not _sums_alike(ancestors(variables)):
            return None
        plan = make_plan(graph, variables)
    held = sum(x.size for x in plan.slots if isinstance(x, NDArray) and any(x.strides))
    return plan if held <= _MAX_CONSTANT else None
