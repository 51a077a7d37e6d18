"""Turns a lowered graph into a plan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.plans.lib import Plan
from nd4py.samediff._fusion import fused_groups
from nd4py.samediff._graph import Node, SDVariable, ancestors, known_of
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._tile_programs import TileProgram
from nd4py.samediff._weights import pack_weights


def _prune_bodies(results: list[SDVariable]) -> None:
    """Compile each branch and loop, for those of its outputs that the results depend on."""
    live = set(results)
    for node in reversed(ancestors(results)):
        if not live.isdisjoint(node.outputs):
            if prune := getattr(node.record, "prune", None):
                prune(node, {place for place, x in enumerate(node.outputs) if x in live})
            live.update(node.inputs)


def _fused_nodes(graph: Lowering, results: list[SDVariable], name: str) -> list[Node]:
    """Return the nodes to run, in order, with each fused group as one."""
    plain = ancestors(results)
    graph.share_constants({*results, *(x for node in plain for x in node.inputs)})
    plain = pack_weights(graph, plain, results)
    groups, roles = fused_groups(plain, graph.has_short_rows)
    shared = set(results)
    for group in groups:
        members = set(group.nodes)
        shared.update(x for node in group.nodes for x in node.inputs if x._node not in members)
    nodes: list[Node] = []
    for group in groups:
        if sum(roles[node] != "alias" for node in group.nodes) < 2:
            nodes += group.nodes
            continue
        outputs = [node.outputs[0] for node in group.nodes if node.outputs[0] in shared]
        program = TileProgram(group, roles, outputs, name)
        domain = graph.template(group.domain)
        fused = Node(program.op, [domain, *program.inputs], (), group.nodes[-1].origin)
        fused.outputs = tuple(outputs)
        nodes += [domain._node, fused] if domain._node else [fused]
    return list(dict.fromkeys(nodes))  # a template runs where it is first needed


def make_plan(graph: Lowering, results: Sequence[Any], name: str = "fused kernel") -> Plan:
    """Close the graph, and compile what the results depend on. Fused steps fail under `name`."""
    variables = [graph.adopt(x, "jit") for x in results]
    if graph.steps:
        _prune_bodies(variables)
    nodes = _fused_nodes(graph, variables, name)
    read = {*variables, *(x for node in nodes for x in node.inputs)} if graph.supplied else ()
    supplied = {x: supplier for x, supplier in graph.supplied.items() if x in read}
    feeds = [*graph.feeds, *supplied]
    slots = {x: slot for slot, x in enumerate(feeds)}

    def numbered(values: Sequence[SDVariable]) -> list[int]:
        return [slots.setdefault(x, len(slots)) for x in values]

    steps = [
        (node.record, node.attrs, numbered(node.inputs), numbered(node.outputs), node.origin)
        for node in nodes
    ]
    result_slots = numbered(variables)
    contents = list(map(known_of, slots))
    graph._close()
    return Plan(contents, len(feeds), steps, result_slots, list(supplied.values()))
