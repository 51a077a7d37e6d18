"""Random samples as nodes of a `SameDiff` graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nd4py._compiler.lower import LoweringTrace
from nd4py._core.errors import GraphError
from nd4py._ir.rng_keys import next_rng_key
from nd4py._ir.trace_stack import traces
from nd4py._prims.opdef import Array
from nd4py.random._counts import Counts
from nd4py.random._distributions import Distributions
from nd4py.random._gamma_family import GammaFamily
from nd4py.random._inversions import Inversions

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


@dataclass(frozen=True)
class _Keys:
    """Supplies nodes, so that a loop or a `vmap` that has nothing else of the graph still joins it."""

    graph: SameDiff

    def __call__(self) -> Any:
        return self.graph._next_rng_key("random", None)


class GraphRandom(Distributions, Counts, Inversions, GammaFamily):
    """The distributions of a generator, as nodes that draw from a graph's `rng` on each run."""

    def __init__(self, graph: SameDiff) -> None:
        self._graph = graph

    def _next_traced_key(self, name: str, beside: Sequence[Any]) -> Array:
        if any(isinstance(graph, LoweringTrace) for graph in traces.open):
            raise GraphError(f"{name}: inside nd.jit needs a Generator, got a graph's `random`")
        return next_rng_key(name, _Keys(self._graph), beside)
