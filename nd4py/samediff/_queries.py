"""Running a part of a `SameDiff` graph: its outputs, or its gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.plans.lib import Plan, exact_signature
from nd4py.ops._record import Spec, as_tuple
from nd4py.ops._shapes import filled_like
from nd4py.samediff._feeds import fed_arrays
from nd4py.samediff._graph import SDVariable, ancestors
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._planning import PlanCache, make_plan
from nd4py.samediff._tape import Tape, is_continuous


class Query:
    """Computes `outputs`, and the gradients of `losses` by `sources`, with a plan per feed shape."""

    def __init__(
        self,
        outputs: Sequence[SDVariable],
        sources: Sequence[SDVariable],
        losses: Sequence[SDVariable],
    ) -> None:
        self.outputs, self.sources, self.losses = outputs, sources, losses
        self.nodes = ancestors([*outputs, *losses])
        used = dict.fromkeys([*outputs, *losses, *(x for node in self.nodes for x in node.inputs)])
        self.leaves = [x for x in used if x._node is None]
        self.fed = [x for x in self.leaves if x._constant is None]
        self.plans: PlanCache[tuple[Plan, list[SDVariable]]] = PlanCache()

    def run(self, caller: str, given: Mapping[str, Any]) -> dict[str, NDArray]:
        """Return the results by name. A source without a gradient is left out."""
        key, arrays = exact_signature(fed_arrays(caller, given, self.fed), caller)
        plan, variables = self.plans.get(key) or self.plans.put(
            key, self.compile([(x.dtype, x.shape) for x in arrays])
        )
        return {x.name: value for x, value in zip(variables, plan.run(arrays), strict=True)}

    def compile(self, feeds: Sequence[Spec]) -> tuple[Plan, list[SDVariable]]:
        """Return the plan for these values of `fed`, and the variable of each of its results."""
        graph = Lowering()
        tape = Tape()
        wanted = {x for x in self.sources if is_continuous(x)}
        values: dict[SDVariable, Any] = {}

        def define(variable: SDVariable, value: Any) -> None:
            values[variable] = (
                tape.watch(value) if variable in wanted and not tape.owns(value) else value
            )

        for x, spec in zip(self.fed, feeds, strict=True):
            define(x, graph.feed(*spec))
        for x in self.leaves:
            if x._constant is not None:
                define(x, graph.constant(x._constant))
        for node in self.nodes:
            results = as_tuple(node.record.apply([values[x] for x in node.inputs], node.attrs))
            for x, result in zip(node.outputs, results, strict=True):
                # A composed op may hand an input through, whose gradient is not this output's.
                define(x, +result if x in wanted and tape.owns(result) else result)
        found = {x: tape.unwrap(values[x]) for x in self.outputs}
        reached = [x for x in self.sources if x in wanted and x in values]
        seeds = [(values[x], filled_like(tape.unwrap(values[x]), 1, x.dtype)) for x in self.losses]
        grads = tape.gradients(seeds, [values[x] for x in reached])
        found.update((x, grad) for x, grad in zip(reached, grads, strict=True) if grad is not None)
        return make_plan(graph, list(found.values())), list(found)
