"""Importing a GraphDef: its inputs, its constants and its functions."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping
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
)
from nd4py._io.tensorflow.node_defs import Definition, Definitions, find_outputs
from nd4py._io.tensorflow.operands import read_type
from nd4py._io.tensorflow.proto import FREEZING, read_graph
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
_VARIABLES = frozenset(
    {"Variable", "VariableV2", "VarHandleOp", "ReadVariableOp", "ResourceGather"}
)
_PASS_TEXT = ("Identity", "Assert", "TensorArray")
_UNFROZEN = "the graph has variables, whose values are not in the file" + FREEZING


class LibraryFunction:
    """A function of the graph's library."""

    def __init__(self, message: Any, what: str) -> None:
        self.name = message.signature.name
        self.arguments = [argument.name for argument in message.signature.input_arg]
        self.nodes = Definitions(message.node_def, what, self.arguments)
        returned = {pair.key: pair.value for pair in message.ret}
        self.returns = [
            self.nodes.resolve_tensor(returned[x.name]) for x in message.signature.output_arg
        ]
        self.controls = [self.nodes.resolve_tensor(pair.value)[0] for pair in message.control_ret]
        self.block = Block(self.nodes)


class Model(Import):
    """One import."""

    def __init__(
        self, graph: SameDiff, source: Any, input_shapes: Any, ops: Mapping[str, Converter] | None
    ) -> None:
        message, what = read_graph(source)
        self.nodes = Definitions(message.node, what)
        self.library = {function.signature.name: function for function in message.library.function}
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
            graph, what, own | REGISTRY.add_user_converters(ops, graph, message), self.nodes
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
                inner = self.library[name].node_def
                self.note_unsupported((Definition(x.name, x.op, x.attr) for x in inner), seen)

    def _refuse_unknown(self, node: Definition) -> SkippedNode:
        if node.op_type in _VARIABLES:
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


def _list_calls(nodes: Iterable[Definition]) -> list[str]:
    return [name for node in nodes for name in (node.op_type, *filter(None, node.functions))]


def import_model(
    graph: SameDiff,
    source: Any,
    input_shapes: Any,
    trainable: bool,
    ops: Mapping[str, Converter] | None,
) -> None:
    """Fill `graph` with the model in `source`."""
    model = Model(graph, source, input_shapes, ops)
    bodies = {
        name: _list_calls(Definition(x.name, x.op, x.attr) for x in function.node_def)
        for name, function in model.library.items()
    }
    check_expansion(model.what, _list_calls(model.nodes.values()), bodies)
    block = Block(model.nodes)
    BlockScope(model, block, names=True).run(block.steps)
    if model.unsupported:
        model.note_unsupported(model.nodes.values())
    if model.seeds:
        graph.rng = default_rng(model.seeds)
    graph._foreign_ops.update(node.op_type for node in model.nodes.values())
    graph._foreign_ops.update(
        x.op for function in model.library.values() for x in function.node_def
    )
    graph._model_info.inputs.update(dict.fromkeys(map(graph.get_variable, graph.inputs())))
    model.finish(find_outputs(model.nodes))
    if trainable:
        stored = (x for x in graph.variables() if x._constant is not None and x.name in model.names)
        model.make_trainable(stored)
