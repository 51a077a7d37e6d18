"""One tracing of a function under `jit`: its plan, what that is valid for, and its side effects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from nd4py._compiler.compile import make_plan
from nd4py._compiler.control import UPDATES
from nd4py._compiler.lower import LoweringTrace
from nd4py._compiler.sizes.environment import NeedsExactSizes
from nd4py._compiler.sizes.patterns import Symbols, declare_symbols
from nd4py._core.arrays.lib import (
    NDArray,
    as_operand,
    get_base_array,
    is_scalar,
    overwrite,
    set_mode,
)
from nd4py._core.errors import GraphError
from nd4py._core.numpy_interop import shares_memory
from nd4py._core.plans.lib import flatten, guards_hold, make_layout_key, unflatten
from nd4py._ir.graph import toposort
from nd4py._ir.trace_stack import open_trace, suspend_traces
from nd4py._ir.variable import PYTHON_SCALARS, SDVariable
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._transforms.functionalize.scopes import get_values
from nd4py._transforms.functionalize.views import identify
from nd4py._transforms.jit.assignments import AssignedValues, apply_changes, watch_containers
from nd4py._transforms.jit.bindings import Bindings
from nd4py._transforms.jit.captures import Captures
from nd4py._transforms.jit.locks import lock_arrays

RESULT = "jit: the function's result"


def is_generator(leaf: Any) -> bool:
    """Return whether a leaf is a generator of `nd.random`."""
    return hasattr(type(leaf), "_next_key")


def is_converted(leaf: Any, operand: Any) -> bool:
    """Return whether an operand is a copy of another library's array, such as of a big-endian one."""
    return (
        type(operand) is NDArray
        and operand.base is None
        and leaf is not operand
        and not is_scalar(operand)
    )


def refuse_converted(when: str) -> GraphError:
    """Return the error for a write that would reach only the copy of an argument."""
    return GraphError(
        f"jit: cannot write to an argument that had to be copied, such as a big-endian array, got one {when}; "
        "convert it with nd.asarray before the call"
    )


class CompiledCall:
    """A function, compiled for arguments like `leaves`, of which `arrays` has all but the generators.

    `roots` are what the function's guards start from, and `volatile` the captured arrays that are
    known to change; see `Captures`. The plan holds while its `guards` do, and if it has a `layout`,
    only for arguments that `fits` accepts. Unless it `is_reusable`, it holds only for this call.
    With `symbols`, a pattern and the values of its names, it holds for the values that `sizes` admits.
    """

    def __init__(
        self,
        fun: Callable[..., Any],
        roots: Iterable[Any],
        structure: tuple[Any, ...],
        leaves: Sequence[Any],
        arrays: list[NDArray],
        volatile: list[NDArray],
        symbols: Symbols | None = None,
    ) -> None:
        graph, bindings, self._volatile = LoweringTrace(), Bindings(roots), volatile
        shapes = declare_symbols(graph.sizes, *symbols) if symbols else [x.shape for x in arrays]
        self.may_trace_captures = True  # unless the function turned out to need their values
        self._places = [place for place, x in enumerate(leaves) if not is_generator(x)]
        inputs = [x._make_stand_in() if is_generator(x) else x for x in leaves]
        generators = {place: (x, x.state) for place, x in enumerate(inputs) if is_generator(x)}
        with suspend_traces():
            with open_trace(graph), Captures("jit", graph, bindings.foreign, volatile) as captures:
                mode = set_mode(None)  # or the arguments' shapes would be locked, as if captured
                try:
                    for place, x, dims in zip(self._places, arrays, shapes, strict=True):
                        feed = graph.feed(x.dtype, dims, type(leaves[place]) in PYTHON_SCALARS)
                        inputs[place] = captures.add_argument(feed, x)
                finally:
                    set_mode(mode)
                results = self._trace(fun, structure, inputs, bindings, captures)
            if volatile and captures.lacked_values:
                raise GraphError("jit: the function has caught an error about a traced value")
            if symbols and (graph.has_lost_sizes or captures.lacked_values):
                raise NeedsExactSizes
            writes = captures.list_writes()
            self._captured = captures.finish()
            self._key_sources = self._feed_keys(graph, inputs)
            self._donated = self._find_donated(graph, results, writes, len(arrays))
            graph.donates = bool(self._donated)
            self.plan = make_plan(graph, [*results, *(value for _, value in writes)])
        self.sizes, self.read_sizes = graph.sizes, captures.read_sizes
        self._first_write, self._targets = len(results), [target for target, _ in writes]
        self._pins, self._owners = list(captures.pins.values()), bindings.owners
        self._bindings = [*bindings.guards, *captures.guards]
        self.guards = [*self._bindings, *(guard for _, guard in self._pins)]
        self._shared = [*self._captured, *captures.unseen, *(x for x, _ in self._pins)]
        self.layout = make_layout_key(arrays + self._shared) if captures.uses_layout else None
        # A function that has changed what it reads must run again to change it again.
        self.is_reusable = not bindings.foreign.has_advanced() and guards_hold(self.guards)
        for place, (stand_in, state) in generators.items():
            if stand_in.state != state:  # it has spawned others, or was given a state
                leaves[place].state, self.is_reusable = stand_in.state, False
        self.can_run_again = not (self._donated or self._key_sources)  # after a run has failed
        self._has_effects = bool(self._targets or self._assigned or self._key_sources)

    def _trace(
        self,
        fun: Callable[..., Any],
        structure: tuple[Any, ...],
        inputs: list[Any],
        bindings: Bindings,
        captures: Captures,
    ) -> list[Any]:
        """Return the values of the results, and then of what was assigned in containers and to outer names."""
        args, kwargs = arguments = unflatten(structure, inputs)
        find_changes = watch_containers(arguments)
        results, self._structure = flatten(fun(*args, **kwargs))
        outputs = [as_operand(x, RESULT) for x in results if not is_generator(x)]
        changes = find_changes()
        rebound = [
            pair for pair in bindings.list_changes() if any(map(is_traced, flatten(pair[1])[0]))
        ]
        self._removed = {place: removed for place, (removed, _) in changes.items()}
        self._setters = [setter for setter, _ in rebound]
        self._generator_places = [place for place, x in enumerate(results) if is_generator(x)]
        assigned = (
            [results[place] for place in self._generator_places],
            [items for _, items in changes.values()],
            [value for _, value in rebound],
        )

        def is_kept(x: Any) -> bool:
            return captures.has(get_base_array(x)) if type(x) is NDArray else not is_traced(x)

        self._assigned = (
            AssignedValues(assigned, inputs, outputs, is_kept) if any(assigned) else None
        )
        return get_values(outputs)

    def _feed_keys(self, graph: LoweringTrace, inputs: list[Any]) -> list[int]:
        """Make the keys from generators among the arguments feeds, and return the leaf for each."""
        places = {id(x): place for place, x in enumerate(inputs)}
        sources = []
        for key, key_source in list(graph.key_sources.items()):
            if (place := places.get(id(getattr(key_source, "__self__", None)))) is not None:
                del graph.key_sources[key]
                graph.feeds.append(key)
                sources.append(place)
        return sources

    def _find_donated(
        self, graph: LoweringTrace, results: list[Any], writes: list[tuple[Any, Any]], count: int
    ) -> dict[int, int]:
        """Return the feeds that the plan may update in place, each with the place of its final value."""
        values = [x for x in (*results, *(x for _, x in writes)) if type(x) is SDVariable]
        nodes = toposort(values) if writes else []
        updated = Counter(node.inputs[0] for node in nodes if node.opdef.name in UPDATES)
        # A loop updates whatever it carries.
        updated.update(
            x for node in nodes if node.opdef in graph.control_flow_ops for x in node.inputs
        )
        places, donated = {x: place for place, x in enumerate(graph.feeds)}, {}
        for place, (target, x) in enumerate(writes, len(results)):
            while type(x) is SDVariable and x._node and x._node.opdef.name in UPDATES:
                x = x._node.inputs[0] if updated[x._node.inputs[0]] == 1 else None
            feed = places.get(x, -1) if type(x) is SDVariable else -1
            if isinstance(target, int) or feed < count:
                is_own = isinstance(target, int) and feed == target
            else:
                is_own = identify(self._captured[feed - count]) == identify(target)
            if is_own and writes[place - len(results)][1] is not x:
                donated[feed] = place
        return donated

    def fits(self, arrays: list[NDArray]) -> bool:
        """Return whether the plan means the same as the function for arguments that lie so in memory."""
        return self.layout is None or self.layout == make_layout_key(arrays + self._shared)

    def may_hold_again(self) -> bool:
        """Return whether all its guards hold, but for those of flags and modes, which tend to change back."""
        return guards_hold(
            [
                guard
                for guard in self.guards
                if not (isinstance(guard[1], str) and type(guard[2]) in (bool, str))
            ]
        )

    def has_current_bindings(self) -> bool:
        """Return whether at most the values of pinned arrays have changed."""
        return guards_hold(self._bindings)

    def list_volatile(self) -> list[NDArray]:
        """Return the captured arrays that are known to change, for the trace that replaces this one."""
        changed = [x for x, guard in self._pins if not guards_hold([guard])]
        return list({id(x): x for x in (*self._volatile, *changed)}.values())

    def list_feeds(self, arrays: list[NDArray], leaves: Sequence[Any]) -> list[NDArray]:
        """Return the plan's feeds for a call."""
        feeds = arrays + self._captured
        for place in self._key_sources:
            feeds.append(leaves[place]._next_key())
        return feeds

    def run(self, arrays: list[NDArray], leaves: Sequence[Any], arguments: Any) -> Any:
        """Return the function's result, and make its writes to `arguments` and to what it captured."""
        if not self._has_effects:
            return unflatten(self._structure, self.plan.run(arrays + self._captured))
        with lock_arrays(arrays[x] if isinstance(x, int) else x for x in self._targets):
            return self._run_with_effects(arrays, leaves, arguments)

    def _run_with_effects(
        self, arrays: list[NDArray], leaves: Sequence[Any], arguments: Any
    ) -> Any:
        converted = self._find_converted(arrays, leaves)
        results = self.plan.run(self.list_feeds(arrays, leaves), self._donated)
        generators = self._assigned and self._assign(
            self._assigned.build(leaves, results), arguments
        )
        if self._targets:
            self._write(results[self._first_write :], arrays, converted)
        if generators:
            for place, generator in zip(self._generator_places, generators, strict=True):
                results.insert(place, generator)
        return unflatten(self._structure, results)

    def _assign(self, assigned: Any, arguments: Any) -> Any:
        """Make the assignments, and return the generators among the results."""
        generators, items, rebound = assigned
        if items:
            changes = zip(
                self._removed, zip(self._removed.values(), items, strict=True), strict=True
            )
            apply_changes(arguments, dict(changes), self._owners)
        for setter, value in zip(self._setters, rebound, strict=True):
            setter(value)
        return generators

    def _find_converted(self, arrays: list[NDArray], leaves: Sequence[Any]) -> dict[int, Any]:
        """Return the written arguments of which `arrays` has copies. Copies do not show what overlaps."""
        converted = {}
        for target in self._targets:
            if isinstance(target, int) and is_converted(
                leaf := leaves[self._places[target]], arrays[target]
            ):
                if sum(other is leaf or shares_memory(leaf, other) for other in leaves) > 1:
                    raise refuse_converted("that overlaps another argument")
                converted[target] = leaf
        return converted

    def _write(
        self, values: list[NDArray], arrays: list[NDArray], converted: dict[int, Any]
    ) -> None:
        for target, value in zip(self._targets, values, strict=True):
            if isinstance(target, NDArray):
                overwrite(target, value)
            elif target in converted:
                converted[target][...] = value
            else:
                overwrite(arrays[target], value)
