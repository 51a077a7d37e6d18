"""Decides whether machine code repays a loop or a fused group, and makes it a node's op."""

from __future__ import annotations

import importlib.util
from typing import Any

from nd4py._backend.executable import compile_functions
from nd4py._backend.ir.builder import Unreachable
from nd4py._backend.ir.nodes import Function, walk
from nd4py._compiler.lower import LoweringTrace
from nd4py._compiler.native.groups import translate_group
from nd4py._compiler.native.loops import LoopFunction
from nd4py._compiler.native.signature import StepFunction
from nd4py._compiler.native.values import Unsuitable, is_small
from nd4py._compiler.sizes.environment import NeedsExactSizes
from nd4py._core.scripts.lib import LIMITS, CompiledStep, Executable
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable

# The nodes that a plan must run for compiling to pay: in a function that is made to be called often, and in
# an eager call. The former is taken to run a loop of unknown length for long.
_LEAST_WORK, _LEAST_EAGER_WORK = 1 << 12, 1 << 19
# In ops of the IR: what a step of a plan and a call of one of the engine's loops cost, and the most to compile.
_STEP_COST, _CALL_COST, _MOST_OPS = 150, 30, 8000


class GraphCode(Executable):
    """The machine code of a part of a graph. The location of a site is those of its node and the nodes around it."""

    def __init__(self, function: Function) -> None:
        self.library, address, self.sites = compile_functions([function])
        super().__init__(address, self.sites)

    def make_error(
        self, place: int, error: BaseException | None, details: tuple[int, ...]
    ) -> BaseException:
        """Return the exception of a site."""
        site = self.sites[place]
        error = site.error(site.message.format(*details)) if error is None else error
        for location in site.location:
            location.explain(error)
        return error


def _make_step(name: str, f: StepFunction) -> CompiledStep:
    count = len(f.inputs) + len(f.results) + len(f.written)
    if (
        count > LIMITS["arguments"]
        or f.word_count > LIMITS["words"] // 2
        or not importlib.util.find_spec("llvmlite")
    ):
        raise Unsuitable
    return CompiledStep(name, GraphCode(f.function), f.inputs, f.word_count, f.results, f.written)


def compile_group(nodes: list[Node], output: SDVariable) -> Node | None:
    """Return one node for a group of element-wise ops, or None if the blocked interpreter serves as well."""
    try:
        function, inputs = translate_group(nodes, output)
        if len(inputs) >= LIMITS["operands"]:
            return None
        step = _make_step(f"compiled[{', '.join(x.opdef.name for x in nodes)}]", function)
    except (Unsuitable, Unreachable):
        return None
    node = Node(step, inputs, (), nodes[-1].location)
    node.outputs = (output,)
    return node


def _check_open_sizes(graph: LoweringTrace, node: Node) -> None:
    """Values fit into registers only if their sizes are known, which repays a plan for each size."""
    step: Any = node.opdef
    for x in step.bodies[0].feeds[: step.carried + step.scanned]:
        if min(x._dims, default=0) < 0 and is_small(graph.sizes.fill_hints(x._dims)):
            raise NeedsExactSizes


def compile_loop(graph: LoweringTrace, node: Node) -> bool:
    """Return False, and leave the node alone, if a plan serves better."""
    try:
        found = LoopFunction(node, 1 if graph.is_eager else _LEAST_WORK)
        ops = list(walk(found.function.body))
        cost = len(ops) + _CALL_COST * sum(op.kind == "loop_call" for op in ops)
        is_short = found.work < (_LEAST_EAGER_WORK if graph.is_eager else _LEAST_WORK)
        if is_short or cost > min(_STEP_COST * (found.node_count + 1), _MOST_OPS):
            return False
        step = _make_step(f"compiled {node.opdef.name}", found)
    except (
        Unsuitable,
        Unreachable,
    ):  # the latter fails whatever the data, which a plan will report
        _check_open_sizes(graph, node)
        return False
    kept = [x for place, x in enumerate(node.outputs) if place not in found.written]
    node.outputs = (*kept, *(node.outputs[place] for place in found.written))
    node.opdef, node.inputs = step, [*node.inputs, *map(graph.constant, found.constants)]  # type: ignore[assignment]
    return True
