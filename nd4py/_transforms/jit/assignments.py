"""Assignments that a compiled function makes in Python's containers, and their repetition at each call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import GraphError
from nd4py._core.plans.lib import flatten, get_children, unflatten
from nd4py._ir.variable import is_weak
from nd4py._prims.symbolic_shapes import is_traced

# For the container at a place among the arguments' containers: its removed keys, and its new items.
Changes = dict[int, tuple[tuple[Any, ...], dict[Any, Any]]]


def _list_containers(tree: Any) -> Iterator[Any]:
    children = get_children(tree)
    if children is not None:
        yield tree
        for child in children.values() if isinstance(children, dict) else children:
            yield from _list_containers(child)


def _get_items(container: Any) -> dict[Any, Any]:
    children = get_children(container)
    return dict(children if isinstance(children, dict) else enumerate(children))


def watch_containers(tree: Any) -> Callable[[], Changes]:
    """Return a function that tells what has been assigned in the lists, dicts and dataclasses of a tree."""
    before = [(container, _get_items(container)) for container in _list_containers(tree)]

    def find_changes() -> Changes:
        changes: Changes = {}
        for place, (container, old) in enumerate(before):
            new = _get_items(container)
            items = {key: x for key, x in new.items() if key not in old or old[key] is not x}
            if items or len(old) != len(new):
                changes[place] = tuple(key for key in old if key not in new), items
        return changes

    return find_changes


def apply_changes(tree: Any, changes: Changes, captured: Container[int] = ()) -> None:
    """Make those assignments in another tree of the same structure.

    The function saw a copy of each container, so one that it could also reach in another way is refused.
    """
    containers = list(_list_containers(tree))
    counts = Counter(map(id, containers))
    for container in map(containers.__getitem__, changes):
        if counts[id(container)] > 1 or id(container) in captured:
            raise GraphError(
                f"jit: a {type(container).__name__} that the function assigns in must reach it only once, got one "
                "that is passed twice, or also captured; update its arrays in place instead"
            )
    for place, (removed, items) in changes.items():
        container = containers[place]
        is_object = not isinstance(container, dict | list)
        for key in reversed(removed):
            (object.__delattr__ if is_object else type(container).__delitem__)(container, key)
        for key, x in items.items():
            if is_object:
                object.__setattr__(container, key, x)
            elif isinstance(container, list):
                container[key : key + 1] = [x]
            else:
                container[key] = x


class AssignedValues:
    """Nested values from a trace, to be made again for each call of its plan.

    A leaf is an argument, an object that `is_kept`, or else a result of the plan, which is added to `outputs`.
    """

    def __init__(
        self, tree: Any, inputs: Sequence[Any], outputs: list[Any], is_kept: Callable[[Any], bool]
    ) -> None:
        leaves, self._structure = flatten(tree)
        sources = {id(x): ("argument", place) for place, x in enumerate(inputs)}
        for x in leaves:
            if id(x) not in sources and is_kept(x):
                sources[id(x)] = "object", x
            elif id(x) not in sources:
                sources[id(x)] = "number" if is_traced(x) and is_weak(x) else "result", len(outputs)
                outputs.append(x)
        self._sources: list[tuple[str, Any]] = [sources[id(x)] for x in leaves]

    def build(self, arguments: Sequence[Any], results: list[NDArray]) -> Any:
        """Return the values for a call with these leaves among its arguments, and these results."""
        getters: dict[str, Callable[[Any], Any]] = {
            "argument": arguments.__getitem__,
            "object": lambda x: x,
            "number": lambda place: results[place].item(),
            "result": results.__getitem__,
        }
        return unflatten(self._structure, [getters[kind](key) for kind, key in self._sources])
