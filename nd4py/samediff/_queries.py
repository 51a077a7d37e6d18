"""Running a part of a `SameDiff` graph: its outputs, or its gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.plans.lib import Plan, exact_signature, has_items
from nd4py.ops._record import Spec
from nd4py.ops._shapes import filled_like
from nd4py.samediff._bodies import replay
from nd4py.samediff._feeds import fed_arrays
from nd4py.samediff._graph import SDVariable, Supplier, ancestors, draw_key, is_continuous
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._plan_cache import PlanCache
from nd4py.samediff._planning import make_plan
from nd4py.samediff._scopes import get_mode, get_values, transformation
from nd4py.samediff._tape import Tape
from nd4py.samediff._traces import traces, untraced

Found = dict[SDVariable, Any]
Planned = tuple[Plan, list[SDVariable]]


def _supplier(key: SDVariable) -> Supplier:
    graph = key.same_diff
    return lambda: graph.rng._next_key()  # its generator may be replaced


def _describe_graph(variables: list[SDVariable]) -> list[Any]:
    graph = variables[0].same_diff
    own = (part for x in variables for part in (x._name, x._value))
    return [graph._queries.generation, *graph._losses, None, *graph._outputs, *own]


class Query:
    """Computes `outputs`, and the gradients of `losses` by `sources`, with a plan per feed shape.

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
        self.nodes = ancestors([*outputs, *losses])
        used = dict.fromkeys([*outputs, *losses, *(x for node in self.nodes for x in node.inputs)])
        self.leaves = [x for x in used if x._node is None]
        self.fed = [
            x for x in self.leaves if x._constant is None and x._role not in ("training", "key")
        ]
        self.plans: PlanCache[Planned] = PlanCache()

    def planned(self, caller: str, given: Mapping[str, Any]) -> tuple[Any, list[NDArray]]:
        """Return what `compile` gives for these placeholders, or None if one is traced, and the feeds."""
        key, arrays = exact_signature(fed_arrays(caller, given, self.fed), caller)
        if key is None:
            return None, arrays
        found = self.plans.get(key)
        return found or self.plans.put(
            key, self.compile([(x.dtype, x.shape) for x in arrays])
        ), arrays

    def run(self, caller: str, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the outputs and the gradients by name. A source without a gradient is left out."""
        planned, arrays = self.planned(caller, given)
        if traces.open:
            self._guard_graph()
        if planned is None or (traces.open and planned[0].suppliers):  # a trace must draw anew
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

    def compile(self, feeds: Sequence[Spec]) -> Planned:
        """Return the plan for these values of `fed`, and the sources whose gradients follow its outputs."""
        graph = Lowering()
        with untraced():
            values, grads = self.trace(graph, [graph.feed(*spec) for spec in feeds])
            return make_plan(graph, [*values.values(), *grads.values()]), list(grads)

    def trace(self, graph: Lowering | None, feeds: Sequence[Any]) -> tuple[Found, Found]:
        """Apply the ops to a value for each of `fed`. Return the outputs, and the gradients that exist."""
        tape, wanted = Tape(), set(filter(is_continuous, self.sources))

        def watched(variable: SDVariable, value: Any) -> Any:
            if variable not in wanted:
                return value
            # A composed op may hand an input through, whose gradient is not this output's.
            return +value if tape.owns(value) else tape.watch(value)

        values = dict(zip(self.fed, feeds, strict=True))
        for x in self.leaves:
            if x._role == "key" and x not in values:
                values[x] = (
                    draw_key(x.name, _supplier(x), feeds)
                    if graph is None
                    else graph._draw_key(x.name, _supplier(x))
                )
            elif x not in values:
                array = asarray(self.training) if x._constant is None else x._constant
                values[x] = array if graph is None else graph.constant(array)
            values[x] = watched(x, values[x])
        replay(self.nodes, values, watched if wanted else None)
        reached = [x for x in self.sources if x in wanted and x in values]
        seeds = [(values[x], filled_like(tape.unwrap(values[x]), 1, x.dtype)) for x in self.losses]
        grads = zip(reached, tape.gradients(seeds, [values[x] for x in reached]), strict=True)
        found = {x: tape.unwrap(values[x]) for x in self.outputs}
        return found, {x: grad for x, grad in grads if grad is not None}
