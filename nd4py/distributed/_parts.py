"""Running a part of a graph, here or on a worker."""

from __future__ import annotations

import io
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import nd4py as nd
from nd4py._core.errors import GraphError
from nd4py._core.lazy_imports import import_lock
from nd4py._graph.function import GraphFunction
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import OpDef, make_function
from nd4py._transforms.vmap.trace import BatchedOp

Arrays = dict[str, Any]
_loading = threading.Lock()


class GraphPart(GraphFunction):
    """A graph function that starts at `cuts`. All that is no constant is given to it, its random keys too."""

    def __init__(
        self,
        outputs: Sequence[SDVariable],
        sources: Sequence[SDVariable] = (),
        losses: Sequence[SDVariable] = (),
        training: bool = False,
        cuts: Collection[SDVariable] = (),
    ) -> None:
        super().__init__(outputs, sources, losses, training)
        cuts = set(cuts)  # in a list, `in` would compare with the op ==
        used, nodes = dict.fromkeys([*outputs, *losses]), []
        for node in reversed(self.nodes):
            if any(x in used and x not in cuts for x in node.outputs):
                nodes.append(node)
                used.update(dict.fromkeys(node.inputs))
        self.nodes = nodes[::-1]
        self.leaves = [x for x in used if x._node is None or x in cuts]
        self.fed = [x for x in self.leaves if x._constant is None and x._role != "training"]

    def __call__(self, given: Mapping[str, Any]) -> tuple[Arrays, Arrays]:
        """Return the outputs, and the gradients that exist. A stored variable need not be given."""
        feeds = [given.get(x.name, x._value) for x in self.fed]
        (plan, reached), arrays = self.find_plan("output", feeds)
        rest = iter(plan.run(arrays))
        return {x.name: next(rest) for x in self.outputs}, {x.name: next(rest) for x in reached}


def _list_custom_ops(nodes: Iterable[Node]) -> Iterator[OpDef]:
    for node in nodes:
        opdef = node.opdef
        while isinstance(opdef, BatchedOp):
            opdef = opdef.opdef
        if opdef.pickle_spec is not None:
            yield opdef
        for body in opdef.bodies:
            yield from _list_custom_ops(body.nodes)


class SerializedGraph:
    """A graph on its way, with the ops that users registered for it. A worker keeps its plans here."""

    def __init__(self, ops: list[Any], data: Any) -> None:
        self.ops, self.data = ops, data
        self._graph: nd.SameDiff | None = None
        self._parts: dict[Any, GraphPart] = {}

    @classmethod
    def from_graph(cls, caller: str, sd: nd.SameDiff) -> SerializedGraph:
        """Return the graph as it is now."""
        with import_lock:
            import cloudpickle

        file, ops = (
            io.BytesIO(),
            list(map(make_function, dict.fromkeys(_list_custom_ops(sd._nodes)))),
        )
        try:
            sd.save(file, save_updater_state=False)
        except GraphError as error:
            raise GraphError(f"{caller}: cannot send the graph to workers: {error}") from None
        for op in ops:
            try:
                cloudpickle.dumps(op)
            except Exception as error:
                raise GraphError(
                    f"{caller}: cannot send the op {op._opdef.op_name!r} to workers: {error}; "
                    "define it in a module that they can import"
                ) from error
        return cls(ops, nd.frombuffer(file.getvalue(), nd.uint8))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ops, self.data)

    def __sizeof__(self) -> int:
        return int(self.data.nbytes)

    def load_graph(self) -> nd.SameDiff:
        """Return the graph, which is read on first use."""
        with _loading:
            self._graph = self._graph or nd.SameDiff.load(io.BytesIO(self.data.tobytes()))
            return self._graph

    def find_part(
        self, outputs: Sequence[str], sources: Sequence[str], losses: Sequence[str]
    ) -> GraphPart:
        """Return the part, for training, with the variables of these names."""
        key = tuple(outputs), tuple(sources), tuple(losses)
        if key not in self._parts:
            first, second, third = ([*map(self.load_graph().get_variable, names)] for names in key)
            self._parts[key] = GraphPart(first, second, third, True)
        return self._parts[key]


def pass_through(value: Any) -> Any:
    """The task that brings a value to the workers. Unlike scattered data, it survives their loss."""
    return value
