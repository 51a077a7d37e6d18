"""A step of training whose examples are shared out among workers.

Averaging the workers' gradients would be right only for a loss that is a plain mean. So the graph is cut instead.
Workers compute its *front*, in which each example stands alone. The *head*, which is usually just the loss, runs here
on the whole batch, and its gradients at the cuts go back through the front.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import nd4py as nd
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.errors import GraphError, ShapeError
from nd4py._graph.builder import find_free_name
from nd4py._graph.function import Found
from nd4py._ir.variable import SDVariable
from nd4py._prims.reductions import get_working_dtype
from nd4py.distributed._batch_independence import find_row_wise
from nd4py.distributed._examples import has_examples
from nd4py.distributed._parts import Arrays, GraphPart, SerializedGraph, pass_through
from nd4py.train._state import State
from nd4py.train._step import Outcome, TrainStep

Names = tuple[str, ...]


class _Opaque:
    """Dask searches containers for keys and tasks, and leaves other objects alone."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return sum(x.nbytes for x in self.value.values())


def _run_forward(
    cuts: Names, serialized: SerializedGraph, shared: _Opaque, shard: _Opaque
) -> Arrays:
    return serialized.find_part(cuts, (), ())(shared.value | shard.value)[0]


def _run_backward(
    names: tuple[Names, Names],
    serialized: SerializedGraph,
    shared: _Opaque,
    shard: _Opaque,
    seeds: _Opaque,
) -> Arrays:
    """It computes the front again, so that no worker holds anything that another could not."""
    return serialized.find_part((), *names)(shared.value | shard.value | seeds.value)[1]


def _list_names(variables: Sequence[SDVariable]) -> Names:
    return tuple(x.name for x in variables)


def _list_keys(part: GraphPart) -> list[SDVariable]:
    return [x for x in part.fed if x._role == "key"]


class DistributedStep(TrainStep):
    """Its own plan only updates: it is fed the outputs and the gradients after the usual arrays."""

    def __init__(self, client: Any, sd: nd.SameDiff, *arguments: Any) -> None:
        super().__init__(sd, *arguments)
        self.client, self.sd = client, sd
        self.row_wise: dict[Any, set[SDVariable]] = {}  # by the shapes, less the number of examples
        self.cut_for: set[SDVariable] | None = None
        self.trained: list[SDVariable] = []

    def take(self, feeds: list[nd.NDArray], state: State) -> Outcome:
        given = dict(zip(_list_names(self.fed), feeds, strict=True))
        lengths = {x.name: len(given[x.name]) for x in self.fed if has_examples(x)}
        if not lengths:
            raise GraphError(
                f"fit: needs examples in a placeholder whose first size is open, got {self.sd.inputs()}"
            )
        if len(set(lengths.values())) > 1 or not min(lengths.values()):
            raise ShapeError(
                f"fit: the placeholders' arrays must be equally long and not empty, got the lengths {lengths}"
            )
        shapes = {x: given[x.name].shape for x in self.fed}
        key = tuple(shape[has_examples(x) :] for x, shape in shapes.items())
        if key not in self.row_wise:
            row_wise = find_row_wise(self, shapes)
            self.row_wise[key] = next(
                (x for x in self.row_wise.values() if x == row_wise), row_wise
            )
        if self.row_wise[key] is not self.cut_for:
            self._cut(self.row_wise[key])
            self.cut_for = self.row_wise[key]
        values, grads = self._compute_batch(given, max(lengths.values()))
        self.trained = [x for x in self.sources if x.name in grads]
        found = [*(values[x.name] for x in self.outputs), *(grads[x.name] for x in self.trained)]
        return super().take([*feeds, *found], state)

    def _differentiate(self, graph: LoweringTrace, feeds: Sequence[Any]) -> tuple[Found, Found]:
        rest = iter(feeds[len(self.fed) :])
        return {x: next(rest) for x in self.outputs}, {x: next(rest) for x in self.trained}

    def _cut(self, row_wise: set[SDVariable]) -> None:
        """Find the front and the head, and send the graph."""
        ready = {x for node in self.nodes if row_wise >= {*node.outputs} for x in node.outputs}
        while True:
            cuts = [x for x in GraphPart(self.outputs, cuts=ready).fed if x._node]
            self.head = GraphPart(self.outputs, [*self.sources, *cuts], self.losses, True, cuts)
            self.front = GraphPart(cuts, training=True)
            # Each worker draws for itself, so the head must not repeat a sample of the front.
            both = {*_list_keys(self.head)} & {*_list_keys(self.front)}
            if not both:
                break
            ready -= {x for x in cuts if not both.isdisjoint(GraphPart([x]).fed)}
        self.weights, here = (
            [*filter({*part.fed}.__contains__, self.sources)] for part in (self.front, self.head)
        )
        if sum(x._value.size for x in here) > sum(x._value.size for x in self.weights):
            warnings.warn(
                "fit: most variables come after an op that mixes examples, such as a batch norm "
                "or an op of your own without declare_row_wise, "
                f"so this process trains them by itself: {list(_list_names(here))!s:.200}",
                stacklevel=2,
            )
        copy = self.sd.dup()
        self.seeded = {}  # by a cut's name: the placeholder for its gradient, and their product
        for x in (x for x in cuts if x.dtype.is_fp_type or x.dtype.is_complex):
            seed = copy.placeholder(find_free_name(copy, "seed"), x.dtype, [None] * x.ndim)
            self.seeded[x.name] = seed.name, nd.real(copy.get_variable(x.name) * seed).name
        self.serialized = self._submit(pass_through, SerializedGraph.from_graph("fit", copy))

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # see `pass_through`
            return self.client.submit(function, *arguments, pure=False)

    def _sample_keys(self, part: GraphPart) -> Arrays:
        return {x.name: self.sd.rng._next_key() for x in _list_keys(part)}

    def _compute_batch(self, given: Arrays, count: int) -> tuple[Arrays, Arrays]:
        """Return the outputs and the gradients for the whole batch."""
        if not self.front.outputs:
            return self.head(given | self._sample_keys(self.head))
        workers = min(count, max(1, len(self.client.nthreads())))
        ends = [count * place // workers for place in range(workers + 1)]
        spans = list(itertools.starmap(slice, itertools.pairwise(ends)))
        inputs = [x for x in self.front.fed if x._role != "key"]
        whole = {x.name: given[x.name] for x in inputs if not has_examples(x)}
        common = self.serialized, self._submit(pass_through, _Opaque(whole))
        shards = []
        for span in spans:
            rows = {x.name: given[x.name][span] for x in inputs if has_examples(x)}
            shards.append(self._submit(pass_through, _Opaque(rows | self._sample_keys(self.front))))
        cuts = _list_names(self.front.outputs)
        found = self.client.gather([self._submit(_run_forward, cuts, *common, x) for x in shards])
        joined = {name: nd.concat([part[name] for part in found]) for name in cuts}
        values, grads = self.head(given | joined | self._sample_keys(self.head))
        reached = {name: self.seeded[name] for name in cuts if name in grads}
        if not reached or not self.weights:
            return values, grads
        names = _list_names(self.weights), tuple(product for _, product in reached.values())
        futures = []
        for shard, span in zip(shards, spans, strict=True):
            seeds = {seed: grads[name][span] for name, (seed, _) in reached.items()}
            futures.append(self._submit(_run_backward, names, *common, shard, _Opaque(seeds)))
        found = self.client.gather(futures)
        for name, first in found[0].items():
            parts = [part[name] for part in (grads, *found) if name in part]
            wide = get_working_dtype(first.dtype)
            grads[name] = nd.asarray(sum(x.astype(wide, copy=False) for x in parts), first.dtype)
        return values, grads
