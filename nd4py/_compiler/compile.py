"""Turns a lowered graph into a plan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from nd4py._compiler.codegen import TileProgram
from nd4py._compiler.fusion import find_fusion_groups
from nd4py._compiler.lower import LoweringTrace
from nd4py._compiler.prepack import pack_weights
from nd4py._core.plans.lib import Plan
from nd4py._ir.graph import Node, get_aval, toposort
from nd4py._ir.trace_stack import suspend_traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import Attrs, OpDef, TensorSpec, as_tuple


def _prune_bodies(results: list[SDVariable]) -> None:
    """Compile each branch and loop, for those of its outputs that the results depend on."""
    live = set(results)
    for node in reversed(toposort(results)):
        if not live.isdisjoint(node.outputs):
            if prune := getattr(node.opdef, "prune", None):
                prune(node, {place for place, x in enumerate(node.outputs) if x in live})
            live.update(node.inputs)


def _fuse_nodes(graph: LoweringTrace, results: list[SDVariable], name: str) -> list[Node]:
    """Return the nodes to run, in order, with each fused group as one."""
    plain = toposort(results)
    graph.share_constants({*results, *(x for node in plain for x in node.inputs)})
    plain = pack_weights(graph, plain, results)
    groups, roles = find_fusion_groups(plain, graph.has_short_rows)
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
        domain = graph.make_shape_token(group.domain)
        fused = Node(program.op, [domain, *program.inputs], (), group.nodes[-1].location)
        fused.outputs = tuple(outputs)
        nodes += [domain._node, fused] if domain._node else [fused]
    return list(dict.fromkeys(nodes))  # a shape token runs where it is first needed


def make_plan(graph: LoweringTrace, results: Sequence[Any], name: str = "fused kernel") -> Plan:
    """Close the graph, and compile what the results depend on. Fused steps fail under `name`."""
    variables = [graph.lift(x, "jit") for x in results]
    if graph.control_flow_ops:
        _prune_bodies(variables)
    nodes = _fuse_nodes(graph, variables, name)
    read = {*variables, *(x for node in nodes for x in node.inputs)} if graph.key_sources else ()
    key_sources = {x: key_source for x, key_source in graph.key_sources.items() if x in read}
    feeds = [*graph.feeds, *key_sources]
    slots = {x: slot for slot, x in enumerate(feeds)}

    def assign_slots(values: Sequence[SDVariable]) -> list[int]:
        return [slots.setdefault(x, len(slots)) for x in values]

    steps = [
        (
            node.opdef,
            node.attrs,
            assign_slots(node.inputs),
            assign_slots(node.outputs),
            node.location,
        )
        for node in nodes
    ]
    result_slots = assign_slots(variables)
    contents = list(map(get_aval, slots))
    graph._close()
    return Plan(contents, len(feeds), steps, result_slots, list(key_sources.values()))


def compile_op(
    opdef: OpDef, specs: Iterable[TensorSpec], attrs: Attrs, short: Iterable[int] = ()
) -> Plan:
    """Return the plan for an eager call of an op without a kernel. `short` is as in `LoweringTrace`."""
    graph = LoweringTrace()
    graph.short.update(short)
    with suspend_traces():
        results = opdef.apply([graph.feed(*spec) for spec in specs], attrs)
        return make_plan(graph, as_tuple(results), "fused kernel" if opdef.bodies else opdef.name)
