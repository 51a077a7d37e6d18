"""Random draws as nodes of a `SameDiff` graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nd4py._core.errors import GraphError
from nd4py.ops._record import Array
from nd4py.random._distributions import Distributions
from nd4py.samediff._building import Building
from nd4py.samediff._graph import draw_key
from nd4py.samediff._lowering import Lowering
from nd4py.samediff._traces import traces


@dataclass(frozen=True)
class _Keys:
    """Supplies nodes, so that a loop or a `vmap` that has nothing else of the graph still joins it."""

    graph: Building

    def __call__(self) -> Any:
        return self.graph._draw_key("random", None)


class GraphDraws(Distributions):
    """The distributions of a generator, as nodes that draw from a graph's `rng` on each run."""

    def __init__(self, graph: Building) -> None:
        self._graph = graph

    def _traced_key(self, name: str, beside: Sequence[Any]) -> Array:
        if any(isinstance(graph, Lowering) for graph in traces.open):
            raise GraphError(f"{name}: inside nd.jit needs a Generator, got a graph's `random`")
        return draw_key(name, _Keys(self._graph), beside)
