"""Finds the loops and branches in a graph of Enter, Switch, Merge and Exit nodes.

Enter and Exit bound a frame, which is one step of the frame around it. Within a frame, a node is
live under the conditions that Switch nodes put on its inputs, and a Merge ends such a condition.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from nd4py._core.errors import FormatError
from nd4py._io.importer.driver import sort_topologically
from nd4py._io.tensorflow.node_defs import SWITCHES, Definition, Definitions, Tensor

Choice = tuple[Tensor, int]  # a predicate or an index, and the number of ways that it chooses among
# The way that each choice must go; None if it must go several, and the node never runs.
Conditions = dict[Choice, int | None]


class NodeGroup(NamedTuple):
    """One node, the Merge nodes of one conditional, or the Exit nodes of a `loop`."""

    nodes: list[Definition]
    sources: list[str]
    conditions: Conditions
    loop: Block | None = None


def _find_frames(nodes: Definitions) -> dict[str, tuple[str, ...]]:
    """Return the path of frames that each node is in, with the nodes in order."""
    frames: dict[str, tuple[str, ...]] = {}
    needs = {name: _list_forward_sources(nodes, node) for name, node in nodes.items()}
    for name in sort_topologically(needs, nodes.what):
        paths = (frames[s][:-1] if nodes[s].op_type == "Exit" else frames[s] for s in needs[name])
        frames[name] = max(paths, key=len, default=())
        if nodes[name].op_type == "Enter":
            frames[name] += (str(nodes[name].attributes.get("frame_name")),)
    return frames


def _list_forward_sources(nodes: Definitions, node: Definition) -> list[str]:
    is_merge = node.op_type == "Merge"
    return [s for s in node.sources if not (is_merge and nodes[s].op_type == "NextIteration")]


def _conjoin(sets: Iterable[Conditions]) -> Conditions:
    found: Conditions = {}
    for conditions in sets:
        for pred, value in conditions.items():
            found[pred] = value if found.get(pred, value) == value else None
    return found


class Block:
    """The steps of one frame, in an order in which they can run."""

    def __init__(
        self,
        nodes: Definitions,
        frames: dict[str, tuple[str, ...]] | None = None,
        path: tuple[str, ...] = (),
    ) -> None:
        self.nodes, self.name = nodes, path[-1] if path else ""
        frames = _find_frames(nodes) if frames is None else frames
        self.own = [nodes[name] for name, frame in frames.items() if frame == path]
        self.carried = [
            n for n in self.own if len(_list_forward_sources(nodes, n)) < len(n.sources)
        ]
        given = {node.name for node in (*self.carried, *self.list_by_type("Enter"))}
        steps = [NodeGroup([n], [] if n.name in given else n.sources, {}) for n in self.own]
        self._check_arities(bool(path))
        depth = len(path) + 1
        for inner in dict.fromkeys(f[:depth] for f in frames.values() if f[: depth - 1] == path):
            if inner != path:
                block = Block(nodes, frames, inner)
                sources = [name for node in block.list_by_type("Enter") for name in node.sources]
                steps.append(NodeGroup(block.list_by_type("Exit"), sources, {}, block))
        self._conditions: dict[str, Conditions] = {}
        self.steps = self._sort(self._group(self._sort(steps)))
        self._places = {n.name: place for place, step in enumerate(self.steps) for n in step.nodes}

    def list_by_type(self, op_type: str) -> list[Definition]:
        """Return the frame's own nodes of one type."""
        return [node for node in self.own if node.op_type == op_type]

    def get_conditions(self, tensor: Tensor) -> Conditions:
        """Return the conditions under which a tensor has a value."""
        node, found = self.nodes[tensor[0]], self._conditions.get(tensor[0], {})
        return (
            _conjoin([found, {self.get_choice(node): tensor[1]}])
            if node.op_type in SWITCHES
            else found
        )

    def get_choice(self, switch: Definition) -> Choice:
        """Return what decides among the outputs of a Switch."""
        return self.nodes.find_origin(switch.inputs[1]), switch.attributes.get("num_outs", 2)

    def list_needed(self, names: Iterable[str], done: Container[str]) -> list[NodeGroup]:
        """Return the steps that these nodes still need, with their own."""
        places: set[int] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in done and name in self._places and self._places[name] not in places:
                places.add(self._places[name])
                pending += self.steps[self._places[name]].sources
        return [self.steps[place] for place in sorted(places)]

    def _check_arities(self, is_loop: bool) -> None:
        counts = {
            "Switch": 2,
            "_SwitchN": 2,
            "Enter": 1,
            "Exit": 1,
            "NextIteration": 1,
            "LoopCond": 1,
        }
        for node in self.own:
            wanted = 2 if node in self.carried else counts.get(node.op_type, len(node.inputs))
            if len(node.inputs) != wanted or (node.op_type == "Merge" and not node.inputs):
                raise FormatError(
                    f"{self.nodes.what} is not valid: {node.op_type} node {node.name!r}: "
                    f"needs {wanted or 2} inputs, got {len(node.inputs)}"
                )
        tests = len(self.list_by_type("LoopCond"))
        if tests != is_loop or (self.carried and not is_loop):
            raise FormatError(
                f"{self.nodes.what} must have Enter nodes and one LoopCond in each loop, "
                f"got {tests} LoopCond nodes in the frame {self.name!r}"
            )

    def _sort(self, steps: list[NodeGroup]) -> list[NodeGroup]:
        steps = [step for step in steps if step.nodes]
        first = {node.name: step.nodes[0].name for step in steps for node in step.nodes}
        by_name = {step.nodes[0].name: step for step in steps}
        needs = {name: [first.get(s) for s in step.sources] for name, step in by_name.items()}
        return [by_name[name] for name in sort_topologically(needs, self.nodes.what)]

    def _group(self, steps: list[NodeGroup]) -> list[NodeGroup]:
        """Fill in the conditions, and join the Merge nodes that can share one branch."""
        groups: dict[Any, NodeGroup] = {}
        rounds: dict[
            str, dict[Any, int]
        ] = {}  # how often each choice was made on the way to a node
        for step in steps:
            node = step.nodes[0]
            takers = (
                step.loop.list_by_type("Enter") if step.loop else [node] if step.sources else []
            )
            sets = [self.get_conditions(x) for taker in takers for x in taker.inputs]
            earlier: dict[Any, int] = {}
            for source in step.sources:
                for choice, count in rounds.get(source, {}).items():
                    earlier[choice] = max(count, earlier.get(choice, 0))
            key: Any = node.name
            if node.op_type == "Merge" and sets:
                shared = {p: v for p, v in sets[0].items() if all(s.get(p, ...) == v for s in sets)}
                choice = next((p for s in sets for p in s if p not in shared), None)
                earlier[choice] = earlier.get(choice, 0) + 1
                key, sets = (choice, earlier[choice], frozenset(shared.items())), [shared]
            if node.op_type != "Merge":
                sets += [self._conditions.get(name, {}) for n in takers for name in n.controls]
            conditions = _conjoin(sets)
            group = groups.setdefault(key, NodeGroup([], [], conditions, step.loop))
            group.nodes.extend(step.nodes)
            group.sources.extend(step.sources)
            for member in step.nodes:
                self._conditions[member.name], rounds[member.name] = conditions, earlier
        return list(groups.values())
