"""Importing a SameDiff file: its variables, its nodes and its outputs."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import Operand, asarray
from nd4py._core.errors import DataTypeError, FormatError, GraphError, UnsupportedOpError
from nd4py._graph.builder import lift
from nd4py._io.importer.driver import Import, check_input_shapes, merge_shape
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.attributes import Opaque
from nd4py._nd4j.importer.calls import call_op, describe_op, find_op_name
from nd4py._nd4j.importer.control_flow import Flow, Scope, find_dependents, get_role
from nd4py._nd4j.importer.flat_graph import FlatGraph, FlatNode, FlatVariable
from nd4py._nd4j.importer.tensor_arrays import TENSOR_ARRAY_OPS, convert_tensor_array
from nd4py._nd4j.op_table.registry import Context
from nd4py._prims.dtypes import int8
from nd4py._prims.shape import cast

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def _drop_counters(file: FlatGraph) -> FlatGraph:
    """SameDiff gives each loop a counter, which is a Merge of itself that no result needs."""
    merges = [x for x in file.nodes if get_role(x) == "merge" and set(x.outputs) & set(x.inputs)]
    counters = {name for node in merges for name in node.inputs}
    dropped = find_dependents(file.nodes, counters)
    nodes = [node for node in file.nodes if dropped.isdisjoint(node.outputs)]
    dropped |= {
        name for node in file.nodes for name in node.inputs if not dropped.isdisjoint(node.outputs)
    }
    dropped -= {name for node in nodes for name in (*node.inputs, *node.outputs)}
    variables = {name: x for name, x in file.variables.items() if name not in dropped}
    return file._replace(nodes=nodes, variables=variables)


class Model(Import):
    """One import."""

    def __init__(self, graph: SameDiff, file: FlatGraph, input_shapes: Any) -> None:
        self.file = _drop_counters(file)
        outputs = [name for node in self.file.nodes for name in node.outputs]
        super().__init__(graph, file.what, {}, [*self.file.variables, *outputs])
        inputs = [name for name, x in file.variables.items() if x.is_placeholder]
        self.shapes = check_input_shapes("import_nd4j", input_shapes, inputs)
        self.used = {name for node in self.file.nodes for name in node.inputs}

    def run_structural(self, node: FlatNode, function: Callable[[], Any]) -> list[Any]:
        """Return the results of `function`, and report its errors as a node's."""
        return self.convert(ForeignNode(describe_op(node), node.name, [], {}), lambda _: function())

    def add_variable(self, x: FlatVariable) -> Any:
        """Add a variable that no node gives. Return None for a placeholder that has no use and no rank."""
        if x.dtype is None:
            return Opaque()
        if x.is_placeholder:
            return self._add_placeholder(x)
        if x.array is None:
            raise FormatError(
                f"{self.what} must have values or a node for each variable, got neither for {x.name!r}"
            )
        if x.is_trainable and x.dtype.is_fp_type:
            return self.graph.var(x.name, x.array)
        return self.constant(x.name, x.array)

    def _add_placeholder(self, x: FlatVariable) -> Any:
        if x.shape and max(x.shape) >= 1 << 31:
            raise FormatError(
                f"{self.what} must give {x.name!r} sizes below 2**31, got {max(x.shape)}"
            )
        if x.shape is None and x.array is not None:  # the last value that it was fed
            x = x._replace(shape=[-1] * x.array.ndim)
        shape = (
            merge_shape(x.name, self.shapes[x.name], x.shape) if x.name in self.shapes else x.shape
        )
        if shape is None and x.name not in self.used:
            return None
        if shape is None:
            raise GraphError(
                f"{self.what} does not give the rank of its input {x.name!r}; pass it as in "
                f"input_shapes={{{x.name!r}: (None, 3)}}, with None for a size that may vary"
            )
        try:
            return self.graph.placeholder(x.name, x.dtype, shape)
        except (ValueError, TypeError) as error:
            if x.name in self.shapes:
                raise
            raise FormatError(f"{self.what} is not valid: {error}") from None

    def convert_node(self, node: FlatNode, inputs: list[Any]) -> list[Any]:
        """Return the outputs of an ordinary node, in the types that the file states, as ND4J gives them."""
        name = find_op_name(node)
        if name is None and node.op_name not in TENSOR_ARRAY_OPS:
            raise self.refuse(describe_op(node), node.name)

        types = [getattr(self.file.variables.get(output), "dtype", None) for output in node.outputs]

        def convert() -> list[Any]:
            operands = inputs[:1] if name == "Assert" else inputs  # the others are its message
            if name is None:
                found = convert_tensor_array(self.file, node, inputs)
            elif name == "identity" and len(inputs) == 1:
                found = inputs
            elif all(isinstance(x, Operand) for x in operands):
                context = Context(lift(self.graph, asarray(0, int8), name), len(node.outputs))
                found = call_op(name, node, operands, context, next(iter(types), None))
            else:
                raise UnsupportedOpError(
                    "inputs must be numbers or bools, got text, a sequence or a tensor array"
                )
            if len(found) < len(node.outputs):
                raise UnsupportedOpError(
                    f"gives {len(found)} outputs, got names for {len(node.outputs)}"
                )
            pairs = zip(found, types, strict=False)
            return [cast(y, dtype) if dtype and isinstance(y, Operand) else y for y, dtype in pairs]

        return self.run_structural(node, convert)

    def name_outputs(self, node: FlatNode, outputs: list[Any]) -> list[Any]:
        """Give the outputs of a node of the outermost graph their names."""
        return self.run_structural(node, lambda: list(map(self.bind, node.outputs, outputs)))

    def find_outputs(self, labels: Iterable[str]) -> list[str]:
        """Return the results that nothing uses. Those that need labels give way to the predictions before them."""
        nodes = self.file.nodes
        is_loss = {name for node in nodes if "loss" in node.op_name for name in node.outputs}
        for_training = find_dependents(nodes, [*labels, *is_loss.intersection(self.file.losses)])
        fed = find_dependents(
            nodes, (name for name, x in self.file.variables.items() if x.is_placeholder)
        )
        predictions = [node for node in nodes if for_training.isdisjoint(node.outputs)]
        predictions = [
            node for node in predictions if not for_training or fed.intersection(node.outputs)
        ]

        def list_ends(among: list[FlatNode]) -> list[str]:
            used = {name for node in among for name in node.inputs}
            return [
                name
                for node in among
                if used.isdisjoint(node.outputs) and get_role(node) != "switch"
                for name in node.outputs
            ]

        return list_ends(predictions) or list_ends(nodes)


def import_model(
    graph: SameDiff, file: FlatGraph, input_shapes: Any, labels: Iterable[str]
) -> None:
    """Fill `graph` with the content of a file. `labels` are the placeholders that only training needs."""
    model = Model(graph, file, input_shapes)
    flow = Flow(model.file)
    stored = {
        name: model.add_variable(x)
        for name, x in model.file.variables.items()
        if name not in flow.sources
    }
    Scope(model, flow, ChainMap(stored), {}).run(range(len(flow.nodes)))
    for node in flow.nodes:  # also those that were skipped for lack of their inputs
        if not (get_role(node) or find_op_name(node) or node.op_name in TENSOR_ARRAY_OPS):
            model.refuse(describe_op(node), node.name)
    graph._foreign_ops.update(node.op_name or describe_op(node) for node in flow.nodes)
    model.finish(model.find_outputs(labels))
    try:
        graph.set_loss_variables(file.losses)
    except (GraphError, DataTypeError) as error:
        raise FormatError(f"{file.what} must name float variables as its losses: {error}") from None
