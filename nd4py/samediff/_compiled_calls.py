"""One tracing of a function under `jit`: its plan, what that is valid for, and its side effects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, overwrite
from nd4py._core.plans.lib import (
    flatten,
    get_children,
    guards_hold,
    layout_signature,
    unflatten,
)
from nd4py.samediff._bindings import Bindings
from nd4py.samediff._captures import Captures
from nd4py.samediff._graph import PYTHON_SCALARS, is_weak
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._planning import make_plan
from nd4py.samediff._scopes import get_values
from nd4py.samediff._traces import tracing, untraced

RESULT = "jit: the function's result"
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


def apply_changes(tree: Any, changes: Changes) -> None:
    """Make those assignments in another tree of the same structure."""
    containers = list(_list_containers(tree))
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


class CompiledCall:
    """A function, compiled for arguments like `leaves`, which `arrays` has as arrays.

    A leaf that is None in `arrays` is a random generator. `roots` are what the function's guards
    start from, and `volatile` the captured arrays that are known to change; see `Captures`.
    The plan holds while its `guards` do, and if it has a `layout`, only for arguments that `fits` accepts.
    """

    def __init__(
        self,
        fun: Callable[..., Any],
        roots: Iterable[Any],
        structure: tuple[Any, ...],
        leaves: Sequence[Any],
        arrays: Sequence[NDArray | None],
        volatile: list[NDArray],
    ) -> None:
        graph, bindings, self.volatile = Lowering(), Bindings(roots), volatile
        self.may_trace_captures = True  # unless the function turned out to need their values
        generators = {
            place: leaves[place]._make_stand_in() for place, x in enumerate(arrays) if x is None
        }
        states = [generator.state for generator in generators.values()]
        with untraced():
            with tracing(graph), Captures("jit", graph, bindings, volatile) as captures:
                inputs = [
                    generators[place]
                    if x is None
                    else captures.add_argument(
                        graph.feed(x.dtype, x.shape, type(leaf) in PYTHON_SCALARS), x
                    )
                    for place, (leaf, x) in enumerate(zip(leaves, arrays, strict=True))
                ]
                results = self._trace(fun, unflatten(structure, inputs))
                results += [storage.value for storage in captures.written]
            captures.finish()
            self._key_sources = self._feed_keys(graph, generators)
            self.plan = make_plan(graph, results)
        self._captured = [x for x, _ in captures.feeds.values()]
        self._targets = [captures.arguments.get(s, x) for s, x in captures.written.items()]
        self._pins = list(captures.pins.values())
        self._bindings = [*bindings.guards, *captures.guards]
        self.guards = [*self._bindings, *(guard for _, guard in self._pins)]
        own = [x for x in arrays if x is not None]
        self._places = [place for place, x in enumerate(arrays) if x is not None]
        self._shared = [*self._captured, *(x for x, _ in self._pins)]
        self.layout = layout_signature(own + self._shared) if captures.uses_layout else None
        self.is_reusable = not bindings.drew_numbers()
        for (place, stand_in), state in zip(generators.items(), states, strict=True):
            if stand_in.state != state:  # it has spawned others, or was given a state
                leaves[place].state, self.is_reusable = stand_in.state, False
        self._has_more_feeds = bool(self._captured or self._key_sources)
        self._has_effects = bool(self._targets or self._changes)

    def _trace(self, fun: Callable[..., Any], arguments: Any) -> list[Any]:
        """Return the values of the results, and then of what was assigned in the arguments' containers."""
        find_changes = watch_containers(arguments)
        results, self._structure = flatten(fun(*arguments[0], **arguments[1]))
        changes = find_changes()
        self._changes = {place: removed for place, (removed, _) in changes.items()}
        assigned, self._assigned_structure = flatten([items for _, items in changes.values()])
        self._counts = len(results), len(results) + len(assigned)
        self._numbers = list(map(is_weak, assigned))
        return get_values([as_operand(x, RESULT) for x in (*results, *assigned)])

    def _feed_keys(self, graph: Lowering, generators: dict[int, Any]) -> list[int]:
        """Make the keys from generators among the arguments feeds, and return the leaf for each."""
        places = {id(generator): place for place, generator in generators.items()}
        sources = []
        for key, supplier in list(graph.supplied.items()):
            if (place := places.get(id(getattr(supplier, "__self__", None)))) is not None:
                del graph.supplied[key]
                graph.feeds.append(key)
                sources.append(place)
        return sources

    def fits(self, arrays: list[NDArray]) -> bool:
        """Return whether the plan means the same as the function for arguments that lie so in memory."""
        return self.layout == layout_signature(arrays + self._shared)

    def list_volatile(self) -> list[NDArray]:
        """Return the captured arrays that are known to change, for the trace that replaces this one."""
        if not guards_hold(self._bindings) or not self.may_trace_captures:
            return []
        changed = [x for x, guard in self._pins if not guards_hold([guard])]
        return list({id(x): x for x in (*self.volatile, *changed)}.values())

    def list_feeds(self, arrays: list[NDArray], leaves: Sequence[Any]) -> list[NDArray]:
        """Return the plan's feeds for a call."""
        feeds = arrays + self._captured
        for place in self._key_sources:
            feeds.append(leaves[place]._next_key())
        return feeds

    def run(self, arrays: list[NDArray], leaves: Sequence[Any], arguments: Any) -> Any:
        """Return the function's result, and make its writes to `arguments` and to what it captured."""
        results = self.plan.run(self.list_feeds(arrays, leaves) if self._has_more_feeds else arrays)
        if self._has_effects:
            self._apply_effects(results, arrays, leaves, arguments)
        return unflatten(self._structure, results)

    def _apply_effects(
        self, results: list[NDArray], arrays: list[NDArray], leaves: Sequence[Any], arguments: Any
    ) -> None:
        first, last = self._counts
        for target, value in zip(self._targets, results[last:], strict=True):
            if not isinstance(target, int):
                overwrite(target, value)
            elif (leaf := leaves[self._places[target]]) is arrays[target] or arrays[
                target
            ].base is not None:
                overwrite(arrays[target], value)
            else:  # another library's array that had to be copied, such as a big-endian one
                leaf[...] = value
        if self._changes:
            pairs = zip(results[first:last], self._numbers, strict=True)
            items = unflatten(
                self._assigned_structure, [x.item() if weak else x for x, weak in pairs]
            )
            pairs_of = zip(self._changes.values(), items, strict=True)
            apply_changes(arguments, dict(zip(self._changes, pairs_of, strict=True)))
