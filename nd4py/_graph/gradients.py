"""Adds gradients to a `SameDiff` graph, as further variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import as_operand
from nd4py._graph.builder import (
    find_free_name,
    forget_gradient,
    lift,
    name_constants,
    unpack_arguments,
)
from nd4py._graph.feeds import list_trainable
from nd4py._graph.objective import find_objective
from nd4py._ir.graph import Node, toposort
from nd4py._ir.variable import SDVariable, is_inexact
from nd4py._prims.asserts import assert_shape
from nd4py._prims.shape import broadcast_scalar_like, cast
from nd4py._transforms.autodiff.tape import compute_input_gradients

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def add_node_gradients(sd: SameDiff, node: Node, grads: Sequence[Any]) -> list[SDVariable]:
    """Build a gradient variable for each input of a node; zeros for an input that has none."""
    if len(grads) != len(node.outputs):
        raise ValueError(
            f"do_diff: needs a gradient, or None, for each of {len(node.outputs)} outputs, got {len(grads)}"
        )
    need = "a gradient must have its output's shape"
    given = [
        None
        if grad is None or not is_inexact(out)
        else cast(assert_shape(as_operand(grad, "do_diff"), out, "do_diff", need), out.dtype)
        for grad, out in zip(grads, node.outputs, strict=True)
    ]
    needs = [is_inexact(x) and any(grad is not None for grad in given) for x in node.inputs]
    found = compute_input_gradients(node, given, needs) if any(needs) else [None] * len(needs)
    variables = [
        lift(sd, broadcast_scalar_like(x, 0, x.dtype) if grad is None else grad, "do_diff")
        for grad, x in zip(found, node.inputs, strict=True)
    ]
    name_constants(sd, variables)
    return variables


def accumulate_gradient(sd: SameDiff, variable: SDVariable, grad: SDVariable) -> SDVariable:
    """Add `grad` to the variable's gradient so far. The sum takes over the name `<variable>-grad`."""
    earlier = sd._gradients.get(variable)
    total = lift(sd, +grad if earlier is None else earlier + grad, "diff")
    name = earlier.name if earlier is not None else find_free_name(sd, f"{variable.name}-grad")
    if earlier is not None:
        earlier.rename(find_free_name(sd, name))
    sd._gradients[variable] = total.rename(name)
    return total


def add_loss_gradients(sd: SameDiff, names: tuple[Any, ...]) -> None:
    """Do the work of `SameDiff.create_grad_function`."""
    sources = list(map(sd.get_variable, unpack_arguments(names))) or list_trainable(sd)
    sd._losses = losses = find_objective(sd)  # a later loss would outdate the new nodes
    nodes, varied = toposort(losses), set(filter(is_inexact, sources))
    for node in nodes:
        if not varied.isdisjoint(node.inputs):
            varied.update(filter(is_inexact, node.outputs))
    totals: dict[SDVariable, Any] = {
        x: broadcast_scalar_like(x, 1, x.dtype) for x in losses if x in varied
    }
    for node in reversed(nodes):
        needs = [x in varied for x in node.inputs]
        if any(needs) and any(x in totals for x in node.outputs):
            found = compute_input_gradients(node, [totals.get(x) for x in node.outputs], needs)
            for x, grad in zip(node.inputs, found, strict=True):
                if grad is not None:
                    totals[x] = totals[x] + grad if x in totals else grad
    for x in filter(totals.__contains__, dict.fromkeys(sources)):
        forget_gradient(sd, x)
        total = lift(sd, totals[x], "create_grad_function")
        name_constants(sd, [total])
        accumulate_gradient(sd, x, total)
