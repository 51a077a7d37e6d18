"""Branches and loops of a lowered graph, with only the values that are needed, and the order of their steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from nd4py._compiler.lower import LoweringTrace
from nd4py._core.plans.lib import Control
from nd4py._ir.graph import Node, toposort
from nd4py._ir.variable import SDVariable

UPDATES = ("scatter", "update_slice")


class Body(NamedTuple):
    """A part of a graph that is still open."""

    graph: LoweringTrace
    feeds: list[SDVariable]
    results: list[SDVariable]


@dataclass(eq=False)
class PrunedControl:
    """Stands for the op of a node. The fields are those of `Control`."""

    name: str
    bodies: list[Body]
    carried: int = 0
    scanned: int = 0
    reverse: bool = False


def prune_bodies(results: list[SDVariable]) -> None:
    """Leave each branch and loop those of its outputs that the results depend on."""
    live = set(results)
    for node in reversed(toposort(results)):
        if not live.isdisjoint(node.outputs):
            if prune := getattr(node.opdef, "prune", None):
                prune(node, {place for place, x in enumerate(node.outputs) if x in live})
                for body in getattr(node.opdef, "bodies", ()):
                    prune_bodies(body.results)
            live.update(node.inputs)


def delay_updates(nodes: list[Node]) -> list[Node]:
    """Return nodes in an order in which an update follows the other reads of its array, so that it can be in place."""
    readers: dict[SDVariable, list[Node]] = {}
    makers = {x: node for node in nodes for x in node.outputs}
    for node in nodes:
        for x in node.inputs:
            readers.setdefault(x, []).append(node)
    order: dict[Node, None] = {}
    for node in nodes:
        is_control = isinstance(node.opdef, PrunedControl | Control)
        updated = node.inputs if is_control else node.inputs[: node.opdef.name in UPDATES]
        for reader in (reader for x in updated if x.ndim for reader in readers[x]):
            order |= _list_pending(reader, node, makers, order)
        order[node] = None
    return list(order)


def _list_pending(
    reader: Node, update: Node, makers: dict[SDVariable, Node], done: dict[Node, None]
) -> dict[Node, None]:
    """Return a reader after the nodes that it still waits for, or nothing if it waits for an update, or is one."""
    found: dict[Node, None] = {}
    stack = [(reader, False)]
    while stack:
        node, is_ready = stack.pop()
        if node is update or (node not in done and node.opdef.name in UPDATES):
            return {}
        if is_ready:
            found[node] = None
        elif node not in done and node not in found:
            stack += [(node, True), *((makers[x], False) for x in node.inputs if x in makers)]
    return found
