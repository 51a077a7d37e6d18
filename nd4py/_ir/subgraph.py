"""Functions as graphs, and the higher-order ops that hold them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._ir.constants import make_scalar_key, snapshot
from nd4py._ir.graph import KeySource, Node, Trace, infer_specs, pack_outputs, toposort
from nd4py._ir.trace_stack import traces
from nd4py._ir.variable import SDVariable, is_inexact
from nd4py._prims.opdef import Array, ArrayLike, Attrs, Dims, OpDef, as_tuple


def _is_counter(node: Node) -> bool:
    """Return whether a node adds or subtracts 1, as a loop's counter does. That needs no check for overflow."""
    step = node.inputs[-1]._constant
    return node.opdef.name in ("add", "subtract") and step is not None and step.item() == 1


def eval_graph(
    nodes: Iterable[Node],
    values: dict[SDVariable, Any],
    adjust: Callable[[SDVariable, Any], Any] | None = None,
) -> None:
    """Apply each node's op to the values of its inputs, and add those of its outputs to `values`."""
    outer = traces.location
    try:
        for node in nodes:
            traces.location = node.location
            inputs = [values.get(x, x._constant) for x in node.inputs]
            results = as_tuple(node.opdef.apply(inputs, node.attrs))
            if node.outputs[0]._weak and type(results[0]) is SDVariable and not _is_counter(node):
                results = (results[0]._graph._check_overflow(node.opdef, inputs, results[0]),)
            for x, result in zip(node.outputs, results, strict=True):
                values[x] = adjust(x, result) if adjust else result
    except Exception as error:
        node.location.explain(error)
        raise
    finally:
        traces.location = outer


class Subgraph:
    """A function from `inputs` to `outputs` that uses nothing else but constants."""

    def __init__(self, inputs: Sequence[SDVariable], outputs: Sequence[SDVariable]) -> None:
        self.inputs, self.outputs, self.nodes = list(inputs), list(outputs), toposort(outputs)

    def __call__(
        self, arguments: Sequence[Any], adjust: Callable[[SDVariable, Any], Any] | None = None
    ) -> list[Any]:
        values = dict(zip(self.inputs, arguments, strict=True))
        eval_graph(self.nodes, values, adjust)
        return [values.get(x, x._constant) for x in self.outputs]

    def make_key(self) -> Hashable:
        """Return what is equal for two subgraphs that compute the same."""
        places: dict[SDVariable, Hashable] = {x: place for place, x in enumerate(self.inputs)}

        def identify(variables: Iterable[Any]) -> Hashable:
            return tuple(places[x] if x in places else _make_constant_key(x) for x in variables)

        steps = []
        for node in self.nodes:
            op = node.opdef.make_key(), node.opdef.make_attrs_key(node.attrs), node.outputs[0]._weak
            steps.append((op, identify(node.inputs)))
            for x in node.outputs:
                places[x] = len(places)
        return tuple(steps), identify(self.outputs)

    def forward_deps(self, flags: Sequence[bool], differentiable_only: bool = False) -> list[bool]:
        """Return which outputs depend on the values of the flagged inputs, or only those that do so differentiably."""
        found = {x for x, flag in zip(self.inputs, flags, strict=True) if flag}
        for node in self.nodes:
            marks = [x in found for x in node.inputs]
            if any(marks) and not (differentiable_only and node.opdef.no_grad):
                pairs = zip(
                    node.outputs, node.opdef.forward_deps(marks, len(node.outputs)), strict=True
                )
                found.update(
                    x for x, mark in pairs if mark and (not differentiable_only or is_inexact(x))
                )
        return [x in found for x in self.outputs]

    def backward_deps(self, flags: Sequence[bool]) -> list[bool]:
        """Return which inputs may get a gradient from the flagged outputs."""
        found = {x for x, flag in zip(self.outputs, flags, strict=True) if flag}
        for node in reversed(self.nodes):
            if not node.opdef.no_grad and not found.isdisjoint(node.outputs):
                found.update(filter(is_inexact, node.inputs))
        return [x in found for x in self.inputs]


def _make_constant_key(x: Any) -> Hashable:
    return make_scalar_key(x._constant) if x._constant.size == 1 else x


class SubgraphTrace(Trace):
    """Records a function. What it takes from outside becomes further inputs: `captured`.

    While it is open it takes the ops on outer variables too, or a branch's ops would run
    whether it is chosen or not.
    """

    _takes_outer_ops = _runs_later = True

    def __init__(self, beside: Sequence[Any] = ()) -> None:
        super().__init__()
        self.beside = beside  # the outer values that its inputs stand for
        self.captured: dict[int, tuple[Any, SDVariable]] = {}
        self.outer: dict[SDVariable, Any] = {}  # the same the other way
        self.rng_keys: dict[SDVariable, tuple[str, KeySource | None]] = {}

    def add_parameter(self, dtype: DataType, dims: Dims, weak: bool = False) -> SDVariable:
        """Add an input."""
        variable = SDVariable._make(self, dtype, dims)
        variable._weak = weak
        return variable

    def lift(self, x: Any) -> SDVariable:
        """Return any array or variable as a variable of this graph."""
        if isinstance(x, NDArray):
            x = snapshot(x)
            if x.size == 1:
                variable = self.add_parameter(x.dtype, x.shape)
                variable._constant = x
                return variable
        elif x._graph is self:
            return x  # type: ignore[no-any-return]
        if id(x) not in self.captured:
            variable = self.add_parameter(x.dtype, x._dims)
            variable._constant = x if isinstance(x, NDArray) else x._constant  # for shape rules
            self.captured[id(x)], self.outer[variable] = (x, variable), x
        return self.captured[id(x)][1]

    def _close(self) -> None:
        """The nodes live on in a subgraph, which must not keep the arrays of one call alive."""
        super()._close()
        for variable in self.outer:
            variable._constant = None
        self.beside, self.captured, self.outer = (), {}, {}

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        inputs = list(map(self.lift, inputs))
        node = self._make_node(opdef, inputs, attrs, infer_specs(opdef, inputs, attrs))
        node.outputs[0]._weak = weak
        return pack_outputs(opdef, node.outputs)

    def _next_rng_key(self, name: str, key_source: KeySource | None) -> SDVariable:
        key = self.add_parameter(DataType.UINT64, (4,))
        self.rng_keys[key] = name, key_source
        return key


Gradients = list[Array | None]


Pullback = Callable[[Sequence[Array | None]], Gradients]


def _any_inputs(*inputs: ArrayLike) -> None:
    """The signature of every higher-order op."""


class HigherOrderOp(OpDef):
    """Takes any number of inputs and no attributes, and gives a tuple."""

    gives_tuple = True

    def __init__(self, name: str) -> None:
        super().__init__(_any_inputs, name=name, internal=True, listed=False)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        return list(self.apply(inputs, ()))

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        return self.decompose(inputs, attrs)
