"""Branches and loops of a lowered graph, once it is known which of their values are needed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from nd4py._compiler.lower import LoweringTrace
from nd4py._ir.graph import toposort
from nd4py._ir.variable import SDVariable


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
