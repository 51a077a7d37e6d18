"""The objective of a graph in which no loss is marked."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

from nd4py import loss
from nd4py._core.arrays.lib import OpFunction
from nd4py._core.errors import GraphError
from nd4py.ops._record import Record, record_of
from nd4py.samediff._batching import Batched
from nd4py.samediff._graph import Node, SDVariable, ancestors

_LOSSES = {record_of(x) for x in vars(loss).values() if isinstance(x, OpFunction)}


def _is_loss(record: Record) -> bool:
    return _is_loss(record.record) if isinstance(record, Batched) else record in _LOSSES


def _holds_loss(record: Record) -> bool:
    if isinstance(record, Batched):
        return _holds_loss(record.record)
    inner = (node.record for body in record.bodies for node in body.nodes)
    return any(_is_loss(x) or _holds_loss(x) for x in inner)


def find_losses(nodes: list[Node], trainable: Iterable[SDVariable]) -> list[SDVariable]:
    """Return the results of the functions of `nd.loss` among the nodes."""
    if flows := [node.outputs[0].name for node in nodes if _holds_loss(node.record)]:
        raise GraphError(
            "a gradient needs a marked loss if nd.loss is called inside a branch or a loop, got "
            f"such a call in {flows}: choose the objective with mark_as_loss or set_loss_variables"
        )
    losses = [node.outputs[0] for node in nodes if _is_loss(node.record)]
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
    for node in ancestors(node.outputs[0] for node in nodes):
        if not _is_loss(node.record) and not node.record.no_grad:
            found = frozenset().union(*(terms.get(x, ()) for x in node.inputs))
            used = [x for x in node.inputs if x._node and _is_loss(x._node.record)]
            if len(found) > 1 or (node.record.name != "sum" and any(x.ndim for x in used)):
                return node.outputs[0]  # type: ignore[no-any-return]
            terms |= dict.fromkeys(node.outputs, found)
    return None
