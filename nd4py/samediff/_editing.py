"""Changes to a `SameDiff` graph that go through an op object."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import GraphError
from nd4py.ops._record import Attrs
from nd4py.ops._shapes import cast, filled_like, require_shape
from nd4py.samediff._graph import Node, SDVariable, ancestors, inferred
from nd4py.samediff._tape import input_gradients, is_continuous

if TYPE_CHECKING:
    from nd4py.samediff._samediff import SameDiff


def output_names(base: str, count: int) -> list[str]:
    """Return `base`, `base:1`, `base:2`, ..."""
    return [base, *(f"{base}:{index}" for index in range(1, count))]


def rename_outputs(graph: SameDiff, node: Node, base: str) -> None:
    """Name a node's outputs after `base`: all of them, or none if a name is taken."""
    names = output_names(base, len(node.outputs))
    for name, output in zip(names, node.outputs, strict=True):
        if graph.has_variable(name) and name != output.name:
            raise GraphError(f"a variable's name must be unique in its graph, got {name!r} twice")
    for name, output in zip(names, node.outputs, strict=True):
        output.rename(name)


def rewire(graph: SameDiff, node: Node, inputs: Sequence[Any], attrs: Attrs) -> None:
    """Give a node other inputs and settings, and infer again from there. An error changes nothing."""
    name = node.record.name
    variables = [graph._adopt(x, name) for x in inputs]
    if node in ancestors(variables):
        raise GraphError(f"{name}: an input must not depend on the op's own output, got a cycle")
    before = node.inputs, node.attrs
    specs: dict[SDVariable, Any] = {}
    node.inputs, node.attrs = variables, attrs
    try:
        for later in ancestors(other.outputs[0] for other in graph._nodes):
            if later is node or any(x in specs for x in later.inputs):
                found = inferred(later.record, later.inputs, later.attrs)
                if len(found) != len(later.outputs):
                    raise GraphError(
                        f"{name}: must keep its {len(later.outputs)} outputs, got {len(found)}"
                    )
                for x, spec in zip(later.outputs, found, strict=True):
                    specs[x] = x._dtype, x._dims
                    x._dtype, x._dims = spec
    except BaseException:
        node.inputs, node.attrs = before
        for x, spec in specs.items():
            x._dtype, x._dims = spec
        raise
    graph._name_constants(variables)
    graph._queries.clear()


def node_gradients(graph: SameDiff, node: Node, grads: Sequence[Any]) -> list[SDVariable]:
    """Build a gradient variable for each input of a node; zeros for an input that has none."""
    if len(grads) != len(node.outputs):
        raise ValueError(
            f"do_diff: needs a gradient, or None, for each of {len(node.outputs)} outputs, got {len(grads)}"
        )
    need = "a gradient must have its output's shape"
    given = [
        None
        if grad is None or not is_continuous(out)
        else cast(require_shape(as_operand(grad, "do_diff"), out, "do_diff", need), out.dtype)
        for grad, out in zip(grads, node.outputs, strict=True)
    ]
    needs = [is_continuous(x) and any(grad is not None for grad in given) for x in node.inputs]
    found = input_gradients(node, given, needs) if any(needs) else [None] * len(needs)
    variables = [
        graph._adopt(filled_like(x, 0, x.dtype) if grad is None else grad, "do_diff")
        for grad, x in zip(found, node.inputs, strict=True)
    ]
    graph._name_constants(variables)
    return variables


def accumulate_gradient(graph: SameDiff, variable: SDVariable, grad: SDVariable) -> SDVariable:
    """Add `grad` to the variable's gradient so far. The sum takes over the name `<variable>-grad`."""
    earlier = graph._gradients.get(variable)
    total = graph._adopt(+grad if earlier is None else earlier + grad, "diff")
    name = earlier.name if earlier is not None else graph._free_name(f"{variable.name}-grad")
    if earlier is not None:
        earlier.rename(graph._free_name(name))
    graph._gradients[variable] = total.rename(name)
    return total
