"""Turns a lowered graph into a plan."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from nd4py._compiler.codegen import TileProgram
from nd4py._compiler.control import UPDATES, PrunedControl, delay_updates, prune_bodies
from nd4py._compiler.fusion import FusionGroup, find_fusion_groups
from nd4py._compiler.lower import LONG_ROW, LoweringTrace
from nd4py._compiler.prepack import pack_weights
from nd4py._core.arrays.lib import Op
from nd4py._core.kernels.lib import KERNELS
from nd4py._core.lazy_imports import import_module
from nd4py._core.plans.lib import Control, Plan
from nd4py._ir.graph import Node, get_aval, toposort
from nd4py._ir.trace_stack import suspend_traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Attrs, OpDef, TensorSpec, as_tuple, get_opdef

_NATIVE = "nd4py._compiler.native.compile"  # which most plans need not import
_ATTENTION = "nd4py._compiler.attention"
_TAKE_RANGE = Op("take", KERNELS["take_range"], get_opdef(take).parameters)
# From so many ops, ops times elements, and columns, machine code beats the blocked interpreter by enough.
_LEAST_OPS, _LEAST_WORK, _LEAST_COLUMNS = 4, 1 << 21, 32


def _compile_control(graph: LoweringTrace, node: Node) -> None:
    """Give a branch or a loop its step: machine code, or plans for its bodies."""
    control: Any = node.opdef
    if len(control.bodies) == 1 and import_module(_NATIVE).compile_loop(graph, node):
        return
    plans = []
    for body in control.bodies:
        body.graph.feeds, body.graph.is_eager, body.graph.is_body = body.feeds, graph.is_eager, True
        plans.append(make_plan(body.graph, body.results))
    node.opdef = Control(  # type: ignore[assignment]
        control.name, tuple(plans), control.carried, control.scanned, control.reverse
    )


def _is_long_chain(
    graph: LoweringTrace, group: FusionGroup, roles: dict[Node, str], output: SDVariable
) -> bool:
    if len(group.nodes) < _LEAST_OPS:
        return False
    dims = graph.sizes.fill_hints(output._dims)
    return (
        min(dims, default=0) > 0
        and dims[-1] >= _LEAST_COLUMNS
        and len(group.nodes) * math.prod(dims) >= _LEAST_WORK
        and all(
            roles[node] == "map" and node.outputs[0]._dims == output._dims for node in group.nodes
        )
    )


def _view_ranges(nodes: list[Node]) -> None:
    """Let a slice with traced bounds be a view, unless it is to be updated."""
    updated = {node.inputs[0] for node in nodes if node.opdef.name in UPDATES}
    for node in nodes:
        if node.opdef is get_opdef(take) and node.attrs[0] is not None:
            places = node.inputs[1]._node
            if places and places.opdef.name == "arange" and node.outputs[0] not in updated:
                node.opdef = _TAKE_RANGE  # type: ignore[assignment]


def _fuse_nodes(graph: LoweringTrace, results: list[SDVariable], name: str) -> list[Node]:
    """Return the nodes to run, in order, with each fused group as one."""
    plain = toposort(results)
    graph.guard_dropped_checks(plain)
    graph.share_constants({*results, *(x for node in plain for x in node.inputs)})
    plain = pack_weights(graph, plain, results)
    if not graph.is_body:  # where a view could keep a carried array from being updated in place
        _view_ranges(plain)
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
        is_long = (
            not graph.is_eager
            and len(outputs) == 1
            and _is_long_chain(graph, group, roles, outputs[0])
        )
        if is_long and (compiled := import_module(_NATIVE).compile_group(group.nodes, outputs[0])):
            nodes.append(compiled)
            continue
        program = TileProgram(group, roles, outputs, name)
        domain = graph.make_shape_token_from(group.domain, program.inputs)
        fused = Node(program.op, [domain, *program.inputs], (), group.nodes[-1].location)
        fused.outputs = tuple(outputs)
        nodes += [domain._node, fused] if domain._node else [fused]
    return list(dict.fromkeys(nodes))  # a shape token runs where it is first needed


def make_plan(graph: LoweringTrace, results: Sequence[Any], name: str = "fused kernel") -> Plan:
    """Close the graph, and compile what the results depend on. Fused steps fail under `name`."""
    variables = [graph.lift(x, "jit") for x in results]
    if graph.softmaxes:
        import_module(_ATTENTION).find_attention(graph, variables)
    if graph.control_flow_ops:
        prune_bodies(variables)
        for node in toposort(variables):
            if isinstance(node.opdef, PrunedControl):
                _compile_control(graph, node)
    nodes = _fuse_nodes(graph, variables, name)
    nodes = delay_updates(nodes) if graph.is_body or graph.donates else nodes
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
    """Return the plan for an eager call of an op without a kernel. The `short` symbols lie from 2 to LONG_ROW."""
    graph = LoweringTrace()
    graph.sizes.bounds.update(dict.fromkeys(short, (2, LONG_ROW)))
    graph.is_eager = True
    with suspend_traces():
        results = opdef.apply([graph.feed(*spec) for spec in specs], attrs)
        return make_plan(graph, as_tuple(results), "fused kernel" if opdef.bodies else opdef.name)
