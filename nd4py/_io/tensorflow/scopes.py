"""Converts the steps of a block, with the branches and loops among them."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from nd4py._core.arrays.lib import Operand, asarray
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.const_eval import try_evaluate
from nd4py._io.importer.driver import SkippedNode
from nd4py._io.tensorflow.control_flow import branch_by_index, branch_by_truth, repeat_while
from nd4py._io.tensorflow.node_defs import SWITCHES, Definition, Tensor
from nd4py._io.tensorflow.v1_control_flow import Block, Choice, Conditions, NodeGroup
from nd4py._prims.asserts import depend
from nd4py._prims.dtypes import int32
from nd4py._prims.opdef import Array
from nd4py._prims.symbolic_shapes import is_traced

if TYPE_CHECKING:
    from nd4py._io.tensorflow.model import Model

_PASSING = frozenset({"NextIteration", "LoopCond", "Exit"})


class Result(NamedTuple):
    """A node's outputs, or None if it was refused.

    `waiting` are checks that must pass before the outputs are used. They are kept apart from integers,
    which would otherwise be unknown to shape rules. A node is `checked` if running it makes any check.
    """

    outputs: list[Any] | None
    waiting: tuple[Array, ...] = ()
    checked: bool = False


def depend_on_checks(x: Any, checks: Iterable[Array]) -> Any:
    """Return a tensor that is computed only if the checks pass."""
    return functools.reduce(depend, checks, x) if isinstance(x, Operand) else x


class BlockScope:
    """The results of a block's nodes, where the predicates have the values `assumed`.

    The outermost scope gives them their `names`.
    """

    def __init__(self, model: Model, block: Block, names: bool = False) -> None:
        self.model, self.block, self.names = model, block, names
        self.results: ChainMap[str, Result] = ChainMap()
        self.assumed: Conditions = {}

    def value(self, tensor: Tensor) -> Any:
        """Return a tensor that was converted."""
        name, place = tensor
        if name not in self.results:
            raise FormatError(
                f"{self.model.what} must use a tensor only in its own branch or loop, got {name!r} outside"
            )
        outputs = self.results[name].outputs
        if outputs is None:
            raise SkippedNode
        if place >= len(outputs):
            raise FormatError(
                f"{self.model.what} uses output {place} of {name!r}, which has {len(outputs)} outputs"
            )
        return outputs[place]

    def values(self, tensors: Sequence[Tensor], controls: Sequence[str] = ()) -> list[Any]:
        """Convert what these tensors need, and return them with their checks and those of `controls`."""
        self.run(self.block.list_needed([*(name for name, _ in tensors), *controls], self.results))
        return [
            depend_on_checks(self.value(tensor), self._checks([tensor[0]], controls))
            for tensor in tensors
        ]

    def join_checks(self, controls: Sequence[str]) -> Any:
        """Return a tensor that stands for the checks of these nodes."""
        self.values([], controls)
        return depend_on_checks(asarray(True), self._checks([], controls))

    def run(self, steps: Iterable[NodeGroup]) -> None:
        """Convert those of the steps that are live here."""
        for step in steps:
            if step.nodes[0].name in self.results or not self._holds(step.conditions):
                continue
            seen = self.model.check_count
            try:
                found = self._convert(step)
            except SkippedNode:
                self.results.update({node.name: Result(None) for node in step.nodes})
                continue
            checked = self.model.check_count > seen or any(
                self.results[name].checked for name in step.sources if name in self.results
            )
            for node, outputs in zip(step.nodes, found, strict=True):
                self._store(node, step, outputs, checked)

    def _holds(self, conditions: Conditions) -> bool:
        return all(self.assumed.get(pred, ...) == value for pred, value in conditions.items())

    def _checks(self, sources: Iterable[str], controls: Iterable[str]) -> tuple[Array, ...]:
        found: list[Any] = []
        for name in filter(self.results.__contains__, (*sources, *controls)):
            found += self.results[name].waiting
        for name in filter(self.results.__contains__, controls):
            outputs, _, checked = self.results[name]
            found += [x for x in outputs or () if checked and is_traced(x)][:1]
        return tuple({id(x): x for x in found}.values())

    def _store(self, node: Definition, step: NodeGroup, outputs: list[Any], checked: bool) -> None:
        takers = step.loop.list_by_type("Enter") if step.loop else [node]
        waiting = self._checks(step.sources, [name for x in takers for name in x.controls])
        floats = [isinstance(x, Operand) and x.dtype.is_fp_type for x in outputs]
        if waiting and floats and all(floats) and node.op_type != "Const":
            outputs, waiting = [depend_on_checks(x, waiting) for x in outputs], ()
        if self.names and node.op_type not in (*SWITCHES, "Assert", "Const"):
            named = self.model.name_outputs(node, [depend_on_checks(x, waiting) for x in outputs])
            outputs = outputs if waiting else named
        self.results[node.name] = Result(outputs, waiting, checked)

    def _convert(self, step: NodeGroup) -> list[list[Any]]:
        node = step.nodes[0]
        if step.loop:
            return self.model.run_structural("While", step.loop.name, lambda: self._loop(step))
        if node.op_type == "Merge":
            found = self.model.run_structural("Merge", node.name, lambda: self._merge(step.nodes))
            return [found[place : place + 2] for place in range(0, len(found), 2)]
        if node.op_type == "Const":  # its control inputs only place it in a branch or a loop
            return [self.model.get_constant(node, self.block)]
        inputs = list(map(self.value, node.inputs))
        if node.op_type in SWITCHES:
            return [
                self.model.run_structural(
                    node.op_type, node.name, lambda: self._switch(node, *inputs)
                )
            ]
        return [inputs if node.op_type in _PASSING else self.model.convert_node(node, inputs)]

    def _switch(self, node: Definition, x: Any, pred: Array) -> list[Any]:
        """A choice that is known already needs no branch, and the nodes on its way keep their names."""
        choice, decided = self.block.get_choice(node), try_evaluate(pred, weights=False)
        if decided is not None:
            ways = range(choice[1])
            self.assumed.setdefault(choice, int(decided) if int(decided) in ways else ways[-1])
        return [x] * choice[1]

    def _branch(self, merges: list[Definition], choice: Choice, way: int) -> list[Any]:
        inner = BlockScope(self.model, self.block)
        inner.results, inner.assumed = self.results.new_child(), self.assumed | {choice: way}
        return inner._merge(merges)

    def _merge(self, merges: list[Definition]) -> list[Any]:
        """Return the live input of each node and its place, branching until there is just one."""
        chosen = []
        for node in merges:
            options = [(place, self.block.get_conditions(x)) for place, x in enumerate(node.inputs)]
            live = [
                (place, conditions)
                for place, conditions in options
                if all(v is not None and self.assumed.get(p, v) == v for p, v in conditions.items())
            ]
            if not live:
                raise UnsupportedOpError("one input must be live in each branch, got none")
            pred = next((p for p in live[0][1] if p not in self.assumed), None)
            if pred is not None:
                functions = [
                    functools.partial(self._branch, merges, pred, way) for way in range(pred[1])
                ]
                (value,) = self.values([pred[0]])
                return (branch_by_index if value.dtype.is_int_type else branch_by_truth)(
                    value, functions
                )
            chosen.append(live[0][0])
        tensors = [node.inputs[at] for node, at in zip(merges, chosen, strict=True)]
        found = self.values(tensors, [name for node in merges for name in node.controls])
        return [
            x for value, at in zip(found, chosen, strict=True) for x in (value, asarray(at, int32))
        ]

    def _loop(self, step: NodeGroup) -> list[list[Any]]:
        block: Any = step.loop
        nodes, (test,) = block.nodes, block.list_by_type("LoopCond")
        entered = {
            node.name: Result([self.value(node.inputs[0])]) for node in block.list_by_type("Enter")
        }
        ends = [
            sorted(node.inputs, key=lambda x: nodes[x[0]].op_type == "NextIteration")
            for node in block.carried
        ]

        def inside(values: list[Any], goes_on: bool) -> BlockScope:
            scope = BlockScope(self.model, block)
            scope.assumed = {((test.name, 0), 2): goes_on}
            scope.results.update(entered)
            for node, x in zip(block.carried, values, strict=True):
                scope.results[node.name] = Result([x])
            if not goes_on:
                scope.results[test.name] = Result([asarray(False)])
            return scope

        start = inside([None] * len(ends), True).values([first for first, _ in ends])
        last = repeat_while(
            lambda values: inside(values, True).values([(test.name, 0)]),
            lambda values: inside(values, True).values([again for _, again in ends]),
            start,
            [
                nodes.find_origin(x) == (n.name, 0)
                for n, (_, x) in zip(block.carried, ends, strict=True)
            ],
        )
        return [[x] for x in inside(last, False).values([node.inputs[0] for node in step.nodes])]
