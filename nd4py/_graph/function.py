"""Running a part of a `SameDiff` graph: its outputs, or its gradients."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._compiler.cache import PlanCache
from nd4py._compiler.compile import make_plan
from nd4py._compiler.lower import LoweringTrace
from nd4py._compiler.sizes.environment import NeedsExactSizes, ShapeEnvironment
from nd4py._compiler.sizes.patterns import MOST_VARIANTS, Pattern, declare_symbols, make_pattern
from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.errors import GraphError
from nd4py._core.plans.lib import Plan, has_items, make_signature_key
from nd4py._graph.builder import Name, resolve_name
from nd4py._graph.feeds import collect_feeds, takes_feed
from nd4py._graph.objective import find_objective
from nd4py._ir.graph import KeySource, toposort
from nd4py._ir.rng_keys import next_rng_key
from nd4py._ir.subgraph import eval_graph
from nd4py._ir.trace_stack import suspend_traces, traces
from nd4py._ir.variable import SDVariable, is_inexact
from nd4py._prims.opdef import TensorSpec, get_spec
from nd4py._prims.shape import broadcast_scalar_like
from nd4py._transforms.autodiff.tape import Tape
from nd4py._transforms.functionalize.scopes import get_mode, get_values, transformation

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff

Feeds = Mapping[Any, Any] | None
Found = dict[SDVariable, Any]
Planned = tuple[Plan, list[Any]]


def _make_key_source(key: SDVariable) -> KeySource:
    graph = key.same_diff
    return lambda: graph.rng._next_key()  # its generator may be replaced


def _describe_graph(variables: list[SDVariable]) -> list[Any]:
    graph = variables[0].same_diff
    own = (part for x in variables for part in (x._name, x._value))
    return [graph._functions.generation, *graph._losses, None, *graph._outputs, *own]


class GraphFunction:
    """Computes `outputs`, and the gradients of `losses` by `sources`, with plans for the shapes of its feeds.

    `fed` has the placeholders and stored variables that it reads. A plan draws its own random keys.
    """

    def __init__(
        self,
        outputs: Sequence[SDVariable],
        sources: Sequence[SDVariable],
        losses: Sequence[SDVariable],
        training: bool = False,
    ) -> None:
        self.outputs, self.sources = list(dict.fromkeys(outputs)), list(dict.fromkeys(sources))
        self.losses, self.training = losses, training
        self.nodes = toposort([*outputs, *losses])
        used = dict.fromkeys([*outputs, *losses, *(x for node in self.nodes for x in node.inputs)])
        self.leaves = [x for x in used if x._node is None]
        self.fed = [
            x for x in self.leaves if x._constant is None and x._role not in ("training", "key")
        ]
        self.plans: PlanCache[tuple[Plan, list[Any], ShapeEnvironment]] = PlanCache()
        self._exact_patterns: set[Pattern] = set()  # for which symbols would not serve

    @functools.cached_property
    def _open_places(self) -> list[int]:
        """Those of the open sizes in a signature of the feeds."""
        signature = [size for x in self.fed for size in (0, *x._dims)]
        return [place for place, size in enumerate(signature) if size < 0]

    def find_plan(self, caller: str, feeds: list[Any]) -> tuple[Any, list[NDArray]]:
        """Return what `compile` gives for these values of `fed`, or None if one is traced, and the arrays."""
        signature, arrays = make_signature_key(feeds, caller)
        if signature is None:
            return None, arrays
        if entry := self.plans.get(signature):
            return entry[:2], arrays
        pattern, sizes = make_pattern(signature, self._open_places)
        if sizes and pattern not in self._exact_patterns:
            # A fault comes again below, with the real sizes.
            with contextlib.suppress(Exception, NeedsExactSizes):
                return self._find_general_plan(pattern, sizes, arrays)[:2], arrays
        graph = LoweringTrace()
        planned = self.compile(graph, map(get_spec, arrays))
        self.plans.put(signature, (*planned, graph.sizes))
        self._exact_patterns.update([pattern] * bool(sizes))
        return planned, arrays

    def _find_general_plan(self, pattern: Pattern, sizes: list[int], arrays: list[NDArray]) -> Any:
        """Return the entry in which the open sizes are symbols."""
        for variant in range(MOST_VARIANTS):
            entry = self.plans.get((pattern, variant))
            if entry is None:
                graph = LoweringTrace()
                shapes = declare_symbols(graph.sizes, pattern, sizes)
                planned = self.compile(graph, zip((x.dtype for x in arrays), shapes, strict=True))
                return self.plans.put((pattern, variant), (*planned, graph.sizes))
            if entry[2].admits(sizes):
                return entry
        raise NeedsExactSizes

    def run(self, caller: str, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the outputs and the gradients by name. A source without a gradient is left out."""
        planned, arrays = self.find_plan(caller, collect_feeds(caller, given, self.fed))
        if traces.open:
            self._guard_graph()
        if planned is None or (traces.open and planned[0].key_sources):  # a trace must draw anew
            values, grads = transformation(lambda: self.trace(None, get_values(arrays)))()
            reached, results = list(grads), [*values.values(), *grads.values()]
        else:
            reached, results = planned[1], planned[0].run(arrays)
        rest = iter(results)
        return {x.name: next(rest) for x in self.outputs}, {x.name: next(rest) for x in reached}

    def _guard_graph(self) -> None:
        """Have a function that `jit` is tracing traced again after an edit of the graph, or a step of `fit`."""
        captures, named = get_mode().captures, [*self.outputs, *self.sources, *self.fed]
        if captures and named:
            state = tuple(_describe_graph(named))
            captures.guards.append(
                (lambda named: has_items(state, _describe_graph(named)), named, True)
            )

    def compile(self, graph: LoweringTrace, specs: Iterable[TensorSpec]) -> Planned:
        """Return the plan for these values of `fed`, and the sources whose gradients follow its outputs."""
        with suspend_traces():
            values, grads = self.trace(graph, [graph.feed(*spec) for spec in specs])
            return make_plan(graph, [*values.values(), *grads.values()]), list(grads)

    def trace(self, graph: LoweringTrace | None, feeds: Sequence[Any]) -> tuple[Found, Found]:
        """Apply the ops to a value for each of `fed`. Return the outputs, and the gradients that exist."""
        tape, wanted = Tape(), set(filter(is_inexact, self.sources))

        def watch(variable: SDVariable, value: Any) -> Any:
            if variable not in wanted:
                return value
            # A composite op may hand an input through, whose gradient is not this output's.
            return +value if tape.owns(value) else tape.watch(value)

        values = dict(zip(self.fed, feeds, strict=True))
        for x in self.leaves:
            if x._role == "key" and x not in values:
                values[x] = (
                    next_rng_key(x.name, _make_key_source(x), feeds)
                    if graph is None
                    else graph._next_rng_key(x.name, _make_key_source(x))
                )
            elif x not in values:
                array = asarray(self.training) if x._constant is None else x._constant
                values[x] = array if graph is None else graph.constant(array)
            values[x] = watch(x, values[x])
        eval_graph(self.nodes, values, watch if wanted else None)
        reached = [x for x in self.sources if x in wanted and x in values]
        seeds = [
            (values[x], broadcast_scalar_like(tape.unwrap(values[x]), 1, x.dtype))
            for x in self.losses
        ]
        grads = zip(reached, tape.backward(seeds, [values[x] for x in reached]), strict=True)
        found = {x: tape.unwrap(values[x]) for x in self.outputs}
        return found, {x: grad for x, grad in grads if grad is not None}


def rename_results(
    sd: SameDiff, found: dict[str, NDArray], names: list[Name]
) -> dict[str, NDArray]:
    """Return results under the names that asked for them, which may end in ":0"."""
    if all(map(found.__contains__, names)):
        return found
    pairs = ((name, sd.get_variable(name).name) for name in names)
    return {n if isinstance(n, str) else own: found[own] for n, own in pairs if own in found}


def find_function(
    sd: SameDiff,
    caller: str,
    placeholders: Feeds,
    outputs: Sequence[Name],
    sources: Sequence[Name],
    training: bool,
) -> tuple[GraphFunction, dict[str, Any]]:
    if not isinstance(placeholders, Mapping | None):
        raise TypeError(f"{caller}: placeholders must be a dict, got {type(placeholders).__name__}")
    if not outputs and not sources:
        raise GraphError(f"{caller}: needs the name of at least one variable, got none")
    given: dict[str, Any] = {}
    for fed, value in (placeholders or {}).items():
        given[resolve_placeholder(sd, caller, fed, given)] = value
    parts = (
        tuple(map(sd.get_variable, outputs)),
        tuple(map(sd.get_variable, sources)),
        tuple(find_objective(sd) if sources else ()),
    )
    key = bool(training), *(tuple(map(id, part)) for part in parts)
    return sd._functions.fetch(key, GraphFunction, *parts, bool(training)), given


def resolve_placeholder(sd: SameDiff, caller: str, key: Name, fed: Container[str] = ()) -> str:
    known = sd._variables
    found = known.get(resolve_name(key, known)) if isinstance(key, str) else sd.get_variable(key)
    if found is None or not takes_feed(sd, caller, found):
        raise GraphError(f"{caller}: can feed only the placeholders {sd.inputs()}, got {key!r}")
    if found.name in fed:
        raise GraphError(f"{caller}: placeholder {found.name!r} needs one value, got two")
    return found.name
