"""The objective of a graph in which no loss is marked."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

import nd4py.loss as loss  # `from` would go through the lock of lazy imports
from nd4py._core.arrays.lib import OpFunction
from nd4py._core.errors import GraphError
from nd4py._graph.feeds import list_trainable
from nd4py._ir.graph import Node, toposort
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import OpDef, get_opdef
from nd4py._transforms.vmap.trace import BatchedOp

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff

_LOSSES = {get_opdef(x) for x in vars(loss).values() if isinstance(x, OpFunction)}


def _is_loss(opdef: OpDef) -> bool:
    return _is_loss(opdef.opdef) if isinstance(opdef, BatchedOp) else opdef in _LOSSES


def _holds_loss(opdef: OpDef) -> bool:
    if isinstance(opdef, BatchedOp):
        return _holds_loss(opdef.opdef)
    inner = (node.opdef for body in opdef.bodies for node in body.nodes)
    return any(_is_loss(x) or _holds_loss(x) for x in inner)


def find_losses(nodes: list[Node], trainable: Iterable[SDVariable]) -> list[SDVariable]:
    """Return the results of the functions of `nd.loss` among the nodes."""
    if flows := [node.outputs[0].name for node in nodes if _holds_loss(node.opdef)]:
        raise GraphError(
            "a gradient needs a marked loss if nd.loss is called inside a branch or a loop, got "
            f"such a call in {flows}: choose the objective with mark_as_loss or set_loss_variables"
        )
    losses = [node.outputs[0] for node in nodes if _is_loss(node.opdef)]
    if (total := _find_total(nodes, losses, trainable)) is not None:
        warnings.warn(
            f"the objective is the plain sum of {[x.name for x in losses]}, not {total.name!r}, "
            "which weights a loss or combines it with other terms; call mark_as_loss on the one "
            "that you mean",
            stacklevel=2,
        )
    return losses


def _find_total(
    nodes: list[Node], losses: list[SDVariable], trainable: Iterable[SDVariable]
) -> SDVariable | None:
    """Return a value that looks like the objective meant, as a metric such as `-loss` does not.

    It masks or averages the elements of a loss, or joins a loss with another term that is trained.
    """
    terms: dict[SDVariable, frozenset[SDVariable | None]] = {x: frozenset([x]) for x in losses}
    terms |= dict.fromkeys(trainable, frozenset([None]))
    for node in toposort(node.outputs[0] for node in nodes):
        if not _is_loss(node.opdef) and not node.opdef.no_grad:
            found = frozenset().union(*(terms.get(x, ()) for x in node.inputs))
            used = [x for x in node.inputs if x._node and _is_loss(x._node.opdef)]
            if len(found) > 1 or (node.opdef.name != "sum" and any(x.ndim for x in used)):
                return node.outputs[0]  # type: ignore[no-any-return]
            terms |= dict.fromkeys(node.outputs, found)
    return None


def find_objective(sd: SameDiff) -> list[SDVariable]:
    if sd._losses:
        return sd._losses
    if sd._found_losses[0] != len(sd._nodes):
        sd._found_losses = len(sd._nodes), find_losses(sd._nodes, list_trainable(sd))
    if not sd._found_losses[1]:
        raise GraphError(
            "a gradient needs a loss, got a graph with none: make one with nd.loss, or choose "
            "one with mark_as_loss or set_loss_variables"
        )
    return sd._found_losses[1]
