"""Importing a GraphDef: its inputs, its constants and its functions."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, GraphError, UnsupportedOpError
from nd4py._graph.builder import find_free_name, make_output_names
from nd4py._io.importer.driver import (
    NESTING_LIMIT,
    Import,
    SkippedNode,
    check_expansion,
    check_input_shapes,
    merge_shape,
)
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.registry import Converter
from nd4py._io.tensorflow.attributes import Opaque, make_foreign_node
from nd4py._io.tensorflow.control_flow import (
    as_truth,
    branch_by_index,
    branch_by_truth,
    repeat_while,
)
from nd4py._io.tensorflow.converters import (  # noqa: F401 (they fill the registry)
    arithmetic,
    convolutions,
    images,
    indexing,
    layers,
    lists,
    matrices,
    random,
    rearranging,
    reductions,
    segments,
    shapes,
    variables,
)
from nd4py._io.tensorflow.functions import LibraryFunction, list_body, list_calls
from nd4py._io.tensorflow.node_defs import VARIABLES, Definition, Definitions, find_outputs
from nd4py._io.tensorflow.operands import read_type
from nd4py._io.tensorflow.proto import ModelFile
from nd4py._io.tensorflow.registry import REGISTRY
from nd4py._io.tensorflow.scopes import BlockScope, Result
from nd4py._io.tensorflow.v1_control_flow import Block
from nd4py.random._generator import default_rng

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


# The ops that are no entries of the table.
STRUCTURAL = (
    "Case",
    "Const",
    "Enter",
    "Exit",
    "If",
    "LoopCond",
    "Merge",
    "NextIteration",
    "PartitionedCall",
    "Placeholder",
    "PlaceholderV2",
    "PlaceholderWithDefault",
    "StatefulPartitionedCall",
    "StatelessCase",
    "StatelessIf",
    "StatelessWhile",
    "Switch",
    "While",
    "_SwitchN",
)
_PASS_TEXT = ("Identity", "Assert", "TensorArray")
_CUSTOM_GRADIENT = (
    "a model that trains must have no custom gradient, got one; "
    "import it without trainable=True, or give the op a converter that uses nd.custom_vjp"
)
_UNFROZEN = (
    "the graph has variables, whose values are not in the file; "
    "freeze it, or write the model with tf.saved_model.save and import its folder"
)


class Model(Import):
    """One import. It `trains` if weights are to become variables."""

    def __init__(
        self,
        graph: SameDiff,
        message: Any,
        nodes: Definitions,
        library: Mapping[str, Any],
        input_shapes: Any,
        ops: Mapping[str, Converter] | None,
        trains: bool,
    ) -> None:
        self.nodes, self.library, self.trains = nodes, library, trains
        own: dict[str, Converter] = {
            **dict.fromkeys(self.library, lambda node: self._call(node.op_type, node.inputs)),
            **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall"), self._call_partitioned),
            **dict.fromkeys(("If", "StatelessIf"), self._if),
            **dict.fromkeys(("Case", "StatelessCase"), self._case),
            **dict.fromkeys(("While", "StatelessWhile"), self._while),
            **dict.fromkeys(
                ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault"), self._add_input
            ),
        }
        super().__init__(
            graph, nodes.what, own | REGISTRY.add_user_converters(ops, graph, message), self.nodes
        )
        self._built_in = REGISTRY.list_built_in()
        inputs = [name for name, x in self.nodes.items() if x.op_type.startswith("Placeholder")]
        self.shapes = check_input_shapes("import_tensorflow", input_shapes, inputs)
        for name, shape in self.shapes.items():
            merge_shape(name, shape, self._read_declared_shape(self.nodes[name]))
        self.used = {name for node in self.nodes.values() for name, _ in node.inputs}
        self.check_count = 0
        self.seeds: list[int] = []
        self._functions: dict[str, LibraryFunction] = {}
        self._constants: dict[Definition, list[Any]] = {}
        self._calling: list[str] = []

    def convert_graph(self, outputs: Sequence[str]) -> None:
        """Convert every node, and end the import."""
        graph, nodes = self.graph, self.nodes.values()
        bodies = {name: list_calls(list_body(function)) for name, function in self.library.items()}
        check_expansion(self.what, list_calls(nodes), bodies)
        block = Block(self.nodes)
        BlockScope(self, block, names=True).run(block.steps)
        if self.unsupported:
            self.note_unsupported(nodes)
        if self.seeds:
            graph.rng = default_rng(self.seeds)
        graph._foreign_ops.update(node.op_type for node in nodes)
        graph._foreign_ops.update(x.op for own in self.library.values() for x in own.node_def)
        graph._model_info.inputs.update(dict.fromkeys(map(graph.get_variable, graph.inputs())))
        self.finish(outputs)

    def make_constants_trainable(self) -> None:
        """Make variables of the weights among the Const nodes."""
        constants = (x for x in self.graph.variables() if x._constant is not None)
        self.make_trainable(x for x in constants if x.name in self.names)

    def run_structural(self, op_type: str, name: str, function: Callable[[], Any]) -> list[Any]:
        """Return the results of `function`, and report its errors as a node's."""
        return self.convert(ForeignNode(op_type, name, [], {}), lambda _node: function())

    def note_unsupported(self, nodes: Iterable[Definition], seen: set[str] | None = None) -> None:
        """Note the unknown ops among nodes that cannot be converted for lack of their inputs."""
        seen = set() if seen is None else seen
        for node in nodes:
            if node.op_type not in self.converters and node.op_type not in STRUCTURAL:
                self._refuse_unknown(node)
            for name in {node.op_type, *node.functions}.intersection(self.library) - seen:
                seen.add(name)
                self.note_unsupported(list_body(self.library[name]), seen)

    def _refuse_unknown(self, node: Definition) -> SkippedNode:
        if node.op_type in VARIABLES:
            return self.refuse("variables", node.name, _UNFROZEN)
        return self.refuse(node.op_type, node.name)

    def get_constant(self, node: Definition, block: Block) -> list[Any]:
        """Return a Const node's value: a variable of the outermost graph, so that it can be trained."""
        if node not in self._constants:
            (value,) = self.run_structural("Const", node.name, lambda: [node.attributes["value"]])
            if not isinstance(value, NDArray | Opaque):
                raise FormatError(
                    f"{self.what}: the Const {node.name!r} must be a tensor, got {value!r}"
                )
            if isinstance(value, NDArray):
                name = node.name
                if block.nodes is not self.nodes:
                    name = find_free_name(self.graph, f"{self._calling[-1]}/{name}")
                    self.names.update([name] if value.dtype.is_fp_type else [])
                value = self.constant(name, value)
            self._constants[node] = [value]
        return self._constants[node]

    def convert_node(self, node: Definition, inputs: list[Any]) -> list[Any]:
        """Return the outputs of an ordinary node."""
        op_type = node.op_type
        if op_type not in self.converters:
            raise self._refuse_unknown(node)
        if op_type.startswith("Placeholder") and not inputs and not self._is_input(node):
            return []
        is_ours = self.converters[op_type] == self._built_in.get(op_type)
        if is_ours and not op_type.startswith(_PASS_TEXT) and Opaque in map(type, inputs):
            raise self.refuse(op_type, node.name, "inputs must be numbers or bools, got text")
        if is_ours and self.trains and node.has_custom_gradient:
            raise self.refuse(op_type, node.name, _CUSTOM_GRADIENT)
        if len(node.output_names) > 1:
            raise self.refuse(op_type, node.name, "the order of its named outputs is not known")
        (attributes,) = self.run_structural(op_type, node.name, lambda: node.attributes)
        self.check_count += op_type in ("Assert", "CheckNumerics", "CheckNumericsV2")
        self.seeds += [attributes[key] % 2**64 for key in ("seed", "seed2") if attributes.get(key)]
        foreign = make_foreign_node(op_type, node.name, inputs, attributes, node.output_count)
        if op_type in self.library:
            foreign._ignore(*attributes)  # a function that used one would be refused
        outputs = self.convert(foreign)
        if op_type.startswith("FusedBatchNorm"):
            self.mark_statistics(inputs[3:])
        return outputs

    def name_outputs(self, node: Definition, outputs: list[Any]) -> list[Any]:
        """Give the outputs of a node of the outermost graph their names."""
        if not outputs or (node.op_type.startswith("Placeholder") and outputs[0].name == node.name):
            return outputs
        names = make_output_names(node.name, len(outputs))
        self.names.update(names)
        return self.run_structural(
            node.op_type, node.name, lambda: list(map(self.bind, names, outputs))
        )

    def _read_declared_shape(self, node: Definition) -> Any:
        with contextlib.suppress(SkippedNode):
            return self.run_structural(node.op_type, node.name, lambda: node.attributes)[0].get(
                "shape"
            )

    def _is_input(self, node: Definition) -> bool:
        """Freezing leaves placeholders behind that nothing uses."""
        (attributes,) = self.run_structural(node.op_type, node.name, lambda: node.attributes)
        has_numbers = isinstance(attributes.get("dtype"), DataType)
        has_rank = attributes.get("shape") is not None or node.name in self.shapes
        if node.name not in self.used:
            return (
                has_numbers and has_rank and not node.name.startswith("unused_control_flow_input")
            )
        if attributes.get("dtype") == "resource":
            raise self.refuse("variables", node.name, _UNFROZEN)
        if has_numbers and not has_rank:
            raise GraphError(
                f"{self.what} does not give the rank of its input {node.name!r}; pass it as in "
                f"input_shapes={{{node.name!r}: (None, 3)}}, with None for a size that may vary"
            )
        return True

    def _add_input(self, node: ForeignNode) -> Any:
        node._ignore("shape", "dtype")
        if node.inputs and (self._calling or node.name not in self.shapes):
            return node.inputs[0]
        dtype, self.graph._scope = read_type(node, "dtype"), ""
        return self.graph.placeholder(
            node.name, dtype, self.shapes.get(node.name, node.attribute("shape", None))
        )

    def _find_function(self, name: str) -> LibraryFunction:
        if name not in self.library:
            raise FormatError(
                f"the library must have the function {name!r}, got none; is it cut off?"
            )
        if name not in self._functions:
            self._functions[name] = LibraryFunction(self.library[name], self.what)
        return self._functions[name]

    def _call(self, name: str, inputs: list[Any]) -> list[Any]:
        function = self._find_function(name)
        if name in self._calling:
            raise UnsupportedOpError(f"a function must not call itself, got {name!r}")
        if len(self._calling) >= NESTING_LIMIT:
            raise FormatError(f"functions may nest {NESTING_LIMIT} deep, got more")
        if len(inputs) != len(function.arguments):
            raise FormatError(f"{name!r} needs {len(function.arguments)} inputs, got {len(inputs)}")
        scope = BlockScope(self, function.block)
        for argument, x in zip(function.arguments, inputs, strict=True):
            scope.results[argument] = Result([x])
        self._calling.append(name)
        try:
            return scope.values(function.returns, function.controls) or [
                scope.join_checks(function.controls)
            ]
        finally:
            self._calling.pop()

    def _call_partitioned(self, node: ForeignNode) -> Any:
        node._ignore("config", "config_proto", "executor_type")
        return self._call(node.attribute("f"), node.inputs)

    def _list_branches(
        self, node: ForeignNode, names: Iterable[str]
    ) -> list[Callable[[], list[Any]]]:
        node._ignore("output_shapes")
        return [functools.partial(self._call, name, node.inputs[1:]) for name in names]

    def _if(self, node: ForeignNode) -> Any:
        names = map(node.attribute, ("else_branch", "then_branch"))
        return branch_by_truth(as_truth(node.inputs[0]), self._list_branches(node, names))

    def _case(self, node: ForeignNode) -> Any:
        return branch_by_index(
            node.inputs[0], self._list_branches(node, node.attribute("branches"))
        )

    def _while(self, node: ForeignNode) -> Any:
        node._ignore("output_shapes", "parallel_iterations")
        test, body = (
            functools.partial(self._call, node.attribute(key)) for key in ("cond", "body")
        )
        step = self._find_function(node.attribute("body"))
        pairs = zip(step.returns, step.arguments, strict=True)
        return repeat_while(
            test, body, node.inputs, [step.nodes.find_origin(x) == (own, 0) for x, own in pairs]
        )


def import_graph_def(
    graph: SameDiff,
    file: ModelFile,
    input_shapes: Any,
    trainable: bool,
    ops: Mapping[str, Converter] | None,
) -> None:
    """Fill `graph` with a frozen graph."""
    nodes = Definitions(file.message.node, file.what)
    library = {function.signature.name: function for function in file.message.library.function}
    model = Model(graph, file.message, nodes, library, input_shapes, ops, trainable)
    model.convert_graph(find_outputs(nodes))
    if trainable:
        model.make_constants_trainable()
