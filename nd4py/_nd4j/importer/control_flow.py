"""Finds the branches and loops among a file's Enter, Switch, Merge and Exit nodes, and converts the nodes in order.

Each node is live under *conditions*: the ways that predicates must go, and the loops that it lies in. A scope
converts the nodes whose conditions it assumes, and opens inner scopes at a Merge or an Exit. SameDiff's loops
have no LoopCond, and take values from outside without an Enter, so TensorFlow's frames cannot describe them.
"""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.driver import NESTING_LIMIT, SkippedNode, sort_topologically
from nd4py._io.tensorflow.control_flow import branch_by_truth, repeat_while
from nd4py._nd4j.importer.flat_graph import FlatGraph, FlatNode
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast

if TYPE_CHECKING:
    from nd4py._nd4j.importer.model import Model

# For a predicate's name, the way that it goes. For a loop's frame, which is a number, None.
Conditions = dict[str | int, int | None]
_ARITIES = {"enter": 1, "exit": 1, "loop_cond": 1, "next_iteration": 1, "merge": 2, "switch": 2}


def get_role(node: FlatNode) -> str:
    """Return which op of control flow a node is, or "" for any other."""
    name = node.op_name.lower()
    return name if name in _ARITIES and not node.family else ""


def find_dependents(nodes: Iterable[FlatNode], names: Iterable[str]) -> set[str]:
    """Return these variables, and all that are computed from them."""
    users: dict[str, list[FlatNode]] = {}
    for node in nodes:
        for name in node.inputs:
            users.setdefault(name, []).append(node)
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += [output for node in users.get(name, ()) for output in node.outputs]
    return found


class Flow:
    """The structure of a file's nodes, each of which is known by its place in the list."""

    def __init__(self, file: FlatGraph) -> None:
        self.file, self.nodes = file, file.nodes
        self.sources = {
            name: place for place, node in enumerate(self.nodes) for name in node.outputs
        }
        self._check_nodes()
        self.loops: dict[int, list[int]] = {}  # the Merge nodes of each frame
        self.frames: dict[int, int] = {}  # of those and of the Exit nodes
        self._find_loops()
        self.needs = {place: self._list_needs(place) for place in range(len(self.nodes))}
        order = sort_topologically(self.needs, file.what)
        self.ranks = {place: rank for rank, place in enumerate(order)}
        self.predicates: dict[int, str | None] = {}  # of the Merge nodes that end a branch
        self.conditions: dict[int, Conditions] = {}
        for place in order:
            self.conditions[place] = self._find_conditions(place)

    def _check_nodes(self) -> None:
        if len(self.sources) < sum(len(node.outputs) for node in self.nodes):
            raise FormatError(
                f"{self.file.what} must give each variable one source, got one with two"
            )
        for node in self.nodes:
            role = get_role(node)
            counts = len(node.inputs), len(node.outputs)
            if role and counts != (_ARITIES[role], 1 + (role == "switch")):
                raise FormatError(
                    f"{self.file.what} is not valid: {role} node {node.name!r}: needs {_ARITIES[role]} inputs "
                    f"and {1 + (role == 'switch')} outputs, got {counts[0]} and {counts[1]}"
                )

    def find_source(self, name: str, role: str) -> int | None:
        """Return the node that gives a variable, if it has this role."""
        place = self.sources.get(name)
        return place if place is not None and get_role(self.nodes[place]) == role else None

    def split_inputs(self, merge: int) -> tuple[str, str]:
        """Return the first value of a loop's Merge, and its next."""
        first, second = self.nodes[merge].inputs
        return (
            (first, second)
            if self.find_source(first, "next_iteration") is None
            else (second, first)
        )

    def find_carried(self, name: str) -> int | None:
        """Return the Merge of a loop whose value a Switch passes on as this variable."""
        switch = self.find_source(name, "switch")
        merge = None if switch is None else self.find_source(self.nodes[switch].inputs[0], "merge")
        return merge if merge in self.frames else None

    def _find_loops(self) -> None:
        numbers: dict[Any, int] = {}
        for place, node in enumerate(self.nodes):
            if get_role(node) == "merge":
                first, second = self.split_inputs(place)
                enter = self.find_source(first, "enter")
                if enter is not None and self.find_source(second, "next_iteration") is not None:
                    own = self.nodes[enter]
                    name = tuple(own.properties.get("frameName") or own.arguments["i"])
                    self.frames[place] = numbers.setdefault(name, len(numbers))
                    self.loops.setdefault(self.frames[place], []).append(place)
        for place, node in enumerate(self.nodes):
            if get_role(node) == "exit":
                merge = self.find_carried(node.inputs[0])
                if merge is None:
                    raise FormatError(
                        f"{self.file.what} must have a loop before each Exit, got none for {node.name!r}"
                    )
                self.frames[place] = self.frames[merge]

    def list_inputs(self, place: int) -> list[str]:
        """Return the variables that must exist before a node. For an Exit, those are its whole loop."""
        node = self.nodes[place]
        if get_role(node) == "exit":
            merges = self.loops[self.frames[place]]
            return [*node.inputs, *(name for merge in merges for name in self.nodes[merge].inputs)]
        return [self.split_inputs(place)[0]] if place in self.frames else node.inputs

    def _list_controls(self, names: Iterable[str]) -> list[str]:
        """Return those that place a constant in a branch."""
        return [
            x
            for name in names
            if name in self.file.variables
            for x in self.file.variables[name].controls
        ]

    def _list_needs(self, place: int) -> list[int]:
        inputs = self.list_inputs(place)
        names = [*inputs, *self._list_controls(inputs), *self.nodes[place].controls]
        return [self.sources[name] for name in names if name in self.sources]

    def _find_origin(self, name: str) -> str:
        """Return the predicate that this one only passes on."""
        while name in self.sources:
            node = self.nodes[self.sources[name]]
            if node.op_name != "identity" or len(node.inputs) != 1:
                break
            name = node.inputs[0]
        return name

    def get_conditions(self, name: str) -> Conditions:
        """Return the conditions under which a variable has a value."""
        found: Conditions = {}
        for own in [name] if name in self.sources else self._list_controls([name]):
            found |= self.conditions.get(self.sources.get(own, -1), {})
            switch = self.find_source(own, "switch")
            if switch is not None and self.find_carried(own) is None:
                found[self._find_origin(self.nodes[switch].inputs[1])] = self.nodes[
                    switch
                ].outputs.index(own)
        return found

    def _find_conditions(self, place: int) -> Conditions:
        node, role = self.nodes[place], get_role(self.nodes[place])
        sets = list(map(self.get_conditions, [*self.list_inputs(place), *node.controls]))
        found: Conditions = {key: way for conditions in sets for key, way in conditions.items()}
        if role == "exit":
            found.pop(self.frames[place], None)
        elif place in self.frames:
            found[self.frames[place]] = None
        elif role == "merge":
            differing = [
                key
                for key in found
                if isinstance(key, str) and sets[0].get(key) != sets[1].get(key)
            ]
            innermost = max(
                differing,
                key=lambda name: self.ranks.get(self.sources.get(name, -1), -1),
                default=None,
            )
            self.predicates[place] = innermost
            found.pop(innermost or "", None)
        if len(found) > NESTING_LIMIT:
            raise FormatError(
                f"{self.file.what} may nest branches and loops {NESTING_LIMIT} deep, got more"
            )
        return found


class Scope:
    """The values of the variables where some conditions are `assumed`. None stands for one that was refused."""

    def __init__(
        self, model: Model, flow: Flow, values: ChainMap[str, Any], assumed: Conditions
    ) -> None:
        self.model, self.flow, self.values, self.assumed = model, flow, values, assumed
        self._results: dict[int, dict[int, Any]] = {}  # of each loop's Merge nodes

    def _open(self, assumed: Conditions, values: dict[str, Any]) -> Scope:
        return Scope(self.model, self.flow, self.values.new_child(values), self.assumed | assumed)

    def _get(self, name: str) -> Any:
        if name not in self.values:
            raise FormatError(
                f"{self.model.what} must use a variable only in its own branch or loop, got {name!r} outside"
            )
        if self.values[name] is None:
            raise SkippedNode
        return self.values[name]

    def evaluate(self, names: Sequence[str]) -> list[Any]:
        """Convert what these variables need, and return them."""
        flow, needed = self.flow, set()
        pending = [flow.sources[name] for name in names if name in flow.sources]
        while pending:
            place = pending.pop()
            if place not in needed and not all(
                name in self.values for name in flow.nodes[place].outputs
            ):
                needed.add(place)
                pending += flow.needs[place]
        self.run(needed)
        return list(map(self._get, names))

    def run(self, places: Iterable[int]) -> None:
        """Convert those of the nodes that are live here."""
        for place in sorted(places, key=self.flow.ranks.__getitem__):
            node = self.flow.nodes[place]
            if self.flow.conditions[place].items() <= self.assumed.items():
                try:
                    found = self._convert(place)
                    if not self.assumed and get_role(node) != "switch":
                        found = self.model.name_outputs(node, found)
                except SkippedNode:
                    found = [None] * len(node.outputs)
                self.values.update(zip(node.outputs, found, strict=False))

    def _convert(self, place: int) -> list[Any]:
        node, role = self.flow.nodes[place], get_role(self.flow.nodes[place])
        if role in ("exit", "merge"):
            convert = self._exit if role == "exit" else self._merge
            return self.model.run_structural(node, functools.partial(convert, place))
        inputs = list(map(self._get, node.inputs))
        return [inputs[0]] * len(node.outputs) if role else self.model.convert_node(node, inputs)

    def _merge(self, place: int) -> list[Any]:
        predicate, inputs = self.flow.predicates.get(place), self.flow.nodes[place].inputs
        if predicate is None:
            raise UnsupportedOpError(
                "one input must depend on a Switch, got no predicate that tells them apart"
            )
        ways = [self.flow.get_conditions(name).get(predicate) for name in inputs]
        ordered = inputs[::-1] if ways[0] == 1 or ways[1] == 0 else inputs

        def follow(way: int) -> list[Any]:
            return self._open({predicate: way}, {}).evaluate([ordered[way]])

        truth = cast(reshape(self.evaluate([predicate])[0], ()), DataType.BOOL)
        return branch_by_truth(truth, [functools.partial(follow, way) for way in (0, 1)])

    def _exit(self, place: int) -> list[Any]:
        flow, frame, name = self.flow, self.flow.frames[place], self.flow.nodes[place].inputs[0]
        if frame not in self._results:
            merges = flow.loops[frame]
            carried = [flow.nodes[merge].outputs[0] for merge in merges]
            first, following = zip(*map(flow.split_inputs, merges), strict=True)
            predicate = flow.nodes[flow.sources[name]].inputs[1]

            def evaluate(names: Sequence[str], values: list[Any]) -> list[Any]:
                return self._open({frame: None}, dict(zip(carried, values, strict=True))).evaluate(
                    names
                )

            last = repeat_while(
                lambda values: [reshape(evaluate([predicate], values)[0], ())],
                functools.partial(evaluate, following),
                self.evaluate(first),
                [False] * len(merges),
            )
            self._results[frame] = dict(zip(merges, last, strict=True))
        return [self._results[frame][flow.find_carried(name) or 0]]
