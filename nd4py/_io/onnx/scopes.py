"""Converting the nodes of a graph, a subgraph or a function's body."""

from __future__ import annotations

import contextlib
import functools
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx

from nd4py._core.arrays.lib import NDArray, Operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.const_eval import fold
from nd4py._io.importer.driver import NESTING_LIMIT, Import, SkippedNode, sort_topologically
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.registry import Converter
from nd4py._io.onnx.ranks import convert_cases
from nd4py._io.onnx.registry import widen
from nd4py._io.onnx.tensors import NIBBLE_TYPES, read_nibbles, read_tensor
from nd4py._prims.onnx_types import ONNX_CODES
from nd4py._prims.opdef import get_public_shape
from nd4py._prims.shape import cast

OLDEST = 7
_REFUSED = object()
_DEQUANTISING = ("DequantizeLinear", "com.microsoft::DequantizeLinear")


def get_op_type(node: Any) -> str:
    """Return a node's type, or a function's name, with its domain unless that is the default one."""
    name = getattr(node, "op_type", None) or node.name
    if not isinstance(name, str):  # protobuf gives bytes for what is not UTF-8
        raise FormatError(
            f"import_onnx: the model is damaged: an op's type must be text, got {name!r}"
        )
    name += f":{node.overload}" if getattr(node, "overload", "") else ""
    return name if node.domain in ("", "ai.onnx") else f"{node.domain}::{name}"


def list_subgraphs(node: Any) -> Iterator[Any]:
    """Yield the graphs among a node's attributes."""
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def op_types_in(nodes: Any) -> list[str]:
    """Return the type of each node, and of those in their subgraphs."""
    inner = (op_types_in(graph.node) for node in nodes for graph in list_subgraphs(node))
    return [*map(get_op_type, nodes), *(name for names in inner for name in names)]


def _reads(node: Any) -> Iterator[str]:
    yield from node.input
    for graph in list_subgraphs(node):
        own = {x.name for x in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [
            *(name for inner in graph.node for name in _reads(inner)),
            *(x.name for x in graph.output),
        ]
        yield from (name for name in used if name not in own)


def _find_typed_uses(graph: Any) -> set[str]:
    """Return the names that anything but a `DequantizeLinear` sees, for which their type could matter."""
    others = (node for node in graph.node if get_op_type(node) not in _DEQUANTISING)
    return {*(x.name for x in graph.output), *(name for node in others for name in _reads(node))}


def get_default_version(holder: Any, otherwise: int) -> int:
    """Return the version of the default op set that a model or a function imports."""
    return next(
        (int(x.version) for x in holder.opset_import if x.domain in ("", "ai.onnx")), otherwise
    )


def get_newest_version() -> int:
    """Return the newest op set that the installed package knows."""
    return int(onnx.defs.onnx_opset_version())


@functools.cache
def get_schema(op_type: str, version: int) -> Any:
    """Return ONNX's definition of an op, or None."""
    exists = isinstance(op_type, str) and 0 < version < 2**31 and onnx.defs.has(op_type, version)
    return onnx.defs.get_schema(op_type, version) if exists else None


def is_function(schema: Any) -> bool:
    """Return whether ONNX defines an op in terms of others."""
    return schema is not None and bool(schema.has_function or schema.has_context_dependent_function)


@functools.cache
def _get_defaults(op_type: str, version: int) -> dict[str, Any]:
    attributes = getattr(get_schema(op_type, version), "attributes", {})
    return {name: x.default_value for name, x in attributes.items() if x.default_value.type}


def _get_type(x: Any) -> bytes:
    if not isinstance(x, Operand):
        return b""
    return bytes(
        onnx.helper.make_tensor_type_proto(
            ONNX_CODES[str(x.dtype)], get_public_shape(x)
        ).SerializeToString()
    )


def _cast_result(x: Any, declared: DataType | None, first: DataType | None) -> Any:
    """Floats whose type no input declares take that of the first input."""
    if not isinstance(x, Operand):
        return x
    is_float = first is not None and first.is_fp_type and x.dtype.is_fp_type
    return cast(x, declared or (first if is_float else x.dtype))


class OnnxSubgraph:
    """A subgraph, which converters call with a list of its inputs."""

    def __init__(self, scope: NameScope, graph: Any) -> None:
        self.scope, self.graph, self.output_count = scope, graph, len(graph.output)

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        graph = self.graph
        if len(arguments) != len(graph.input):
            raise FormatError(
                f"the subgraph must take {len(arguments)} inputs, got {len(graph.input)}"
            )
        scope = self.scope.inner(
            self.scope.values.new_child(), self.scope.version, self.scope.attributes
        )
        scope.add_initializers(graph)
        scope.values.update(zip((x.name for x in graph.input), arguments, strict=True))
        scope.run(graph.node)
        return [scope.value(x.name) for x in graph.output]


class NameScope:
    """The values by name, and for a function's body the attributes that its caller gave."""

    def __init__(
        self, job: Import, path: str | None, functions: Mapping[str, Any], version: int
    ) -> None:
        self.job, self.path, self.functions, self.version = job, path, functions, version
        self.values: ChainMap[str, Any] = ChainMap()
        self.attributes: Mapping[str, Any] = {}
        self.depth, self.prefix = 0, ""

    def inner(
        self, values: ChainMap[str, Any], version: int, attributes: Mapping[str, Any]
    ) -> NameScope:
        """Return the scope of a subgraph or of a function's body."""
        if self.depth >= NESTING_LIMIT:
            raise FormatError(
                f"subgraphs and functions may nest {NESTING_LIMIT} deep, got more or a cycle"
            )
        scope = NameScope(self.job, self.path, self.functions, version)
        scope.values, scope.attributes, scope.depth = values, attributes, self.depth + 1
        scope.prefix = self.job.graph._scope
        return scope

    def value(self, name: str) -> Any:
        """Return a tensor; None for the empty name."""
        if name and name not in self.values:
            raise FormatError(f"{self.job.what} is not valid: nothing gives the tensor {name!r}")
        if self.values.get(name) is _REFUSED:
            raise SkippedNode
        return self.values.get(name)

    def define(self, name: str, value: Any) -> None:
        """Give a tensor its value. Only those of the outermost graph get names."""
        if not self.depth:
            value = self.job.bind(name, value)
        elif isinstance(value, Operand):
            found = fold(value)
            value = value if found is None else found
        self.values[name] = value

    def refuse(self, what: str, name: str, reason: Any) -> None:
        """Note an input or an initializer that cannot be imported."""
        self.job.refuse(what, name, reason)
        self.values[name] = _REFUSED

    def add_initializers(self, graph: Any, raw: list[NDArray | None] | None = None) -> None:
        """Read a graph's stored tensors. It uses up `raw`, the data that was taken out of each."""
        nibbles = {x.name for x in graph.initializer if x.data_type in NIBBLE_TYPES}
        nibbles -= _find_typed_uses(graph) if nibbles else set()
        for tensor in (*graph.initializer, *graph.sparse_initializer):
            name = getattr(tensor, "values", tensor).name
            what, data = f"{self.job.what}: the tensor {name!r}", raw.pop(0) if raw else None
            try:
                is_widened = name in nibbles and getattr(tensor, "data_type", 0) in NIBBLE_TYPES
                read = read_nibbles if is_widened else read_tensor
                self.define(name, read(tensor, self.path, what, data))
            except UnsupportedOpError as error:
                self.refuse("initializer", name, error)

    def run(self, nodes: Sequence[Any]) -> None:
        """Convert nodes, in whatever order they come."""
        makers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
        labels = [(place, node.name or node.op_type) for place, node in enumerate(nodes)]
        needs = {
            labels[place]: [labels[makers[x]] for x in _reads(node) if x in makers]
            for place, node in enumerate(nodes)
        }
        for place, _ in sort_topologically(needs, self.job.what):
            node = nodes[place]
            try:
                inputs = [self.value(name) for name in node.input]
                results = convert_cases(functools.partial(self._convert, node), inputs)
            except SkippedNode:
                self._note_unknown(node)
                self.values.update(dict.fromkeys(filter(None, node.output), _REFUSED))
                continue
            if any(node.output[len(results) :]):
                raise FormatError(
                    f"{self.job.what} is not valid: {node.op_type} gives {len(results)} outputs, "
                    f"got {list(node.output)}"
                )
            for name, result in zip(node.output, results, strict=False):
                if name:
                    self.define(name, result)

    def _describe(self, node: Any) -> str:
        return self.prefix + str(node.name or next(iter(node.output), node.op_type))

    def _note_unknown(self, node: Any) -> None:
        """Report the unknown op types in a node that is skipped, so that users see all at once."""
        op_type = get_op_type(node)
        if not (
            op_type in self.job.converters
            or op_type in self.functions
            or is_function(get_schema(op_type, self.version))
        ):
            self.job.refuse(op_type, self._describe(node))
        for graph in list_subgraphs(node):
            for inner in graph.node:
                self._note_unknown(inner)

    def _convert(self, proto: Any, inputs: list[Any]) -> list[Any]:
        op_type, given = get_op_type(proto), {}
        for attribute in proto.attribute:
            if not attribute.ref_attr_name or attribute.ref_attr_name in self.attributes:
                given[attribute.name] = self.attributes.get(attribute.ref_attr_name, attribute)
        name = self._describe(proto)
        if op_type == "BatchNormalization":
            self.job.mark_statistics(inputs[3:])
        converter: Converter | None = None
        if op_type in self.functions:
            converter = functools.partial(self._expand, self.functions[op_type], given)
        elif op_type not in self.job.converters and is_function(get_schema(op_type, self.version)):
            converter = functools.partial(self._expand_op, proto, given)
        attributes = {**_get_defaults(op_type, self.version), **given}
        try:
            values = {
                key: self.decode(x, f"{self.job.what}: node {name!r}")
                for key, x in attributes.items()
            }
        except UnsupportedOpError as error:
            raise self.job.refuse(op_type, name, error) from None
        node = ForeignNode(op_type, name, inputs, values, len(proto.output), self.version)
        node._ignore(*(key for key in attributes if key not in given))
        return self.job.convert(node, converter)

    def decode(self, attribute: Any, what: str) -> Any:
        """Return an attribute's value."""
        if not attribute.type:
            raise FormatError(f"{what} must give the attribute {attribute.name!r} a type, got none")

        def plain(value: Any) -> Any:
            if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
                return read_tensor(value, self.path, what)
            if isinstance(value, onnx.GraphProto):
                return OnnxSubgraph(self, value)
            return value.decode(errors="replace") if isinstance(value, bytes) else value

        value = onnx.helper.get_attribute_value(attribute)
        return list(map(plain, value)) if isinstance(value, list) else plain(value)

    def _expand_op(self, proto: Any, given: Mapping[str, Any], node: ForeignNode) -> list[Any]:
        """Compute in at least float32, as a definition's steps may overflow or round in 16 bits."""
        schema, function = get_schema(node.op_type, self.version), onnx.FunctionProto()
        pairs = zip(schema.inputs, node.inputs, strict=False)
        types = {own.type_str: x.dtype for own, x in pairs if isinstance(x, Operand)}
        node.inputs = [widen(x) if isinstance(x, Operand) else x for x in node.inputs]
        plain = bool(schema.has_function)
        versions = (
            schema.function_opset_versions
            if plain
            else schema.context_dependent_function_opset_versions
        )
        version = max((v for v in versions if v <= self.version), default=min(versions))
        if plain:
            function.ParseFromString(schema.get_function_with_opset_version(version))
        else:
            call = onnx.NodeProto(op_type=proto.op_type, input=proto.input, output=proto.output)
            for name, attribute in given.items():
                call.attribute.append(attribute)
                call.attribute[-1].name = name
            with contextlib.suppress(RuntimeError):
                make = schema.get_context_dependent_function_with_opset_version
                function.ParseFromString(
                    make(version, call.SerializeToString(), list(map(_get_type, node.inputs)))
                )
            if not function.node:
                raise UnsupportedOpError(
                    "ONNX cannot expand it for these attributes and input types"
                )
        node._ignore(*schema.attributes)
        results = self._expand(
            function, {**_get_defaults(node.op_type, self.version), **given}, node
        )
        first = next(iter(types.values()), None)
        return [
            _cast_result(x, types.get(own.type_str), first)
            for own, x in zip(schema.outputs, results, strict=False)
        ]

    def _expand(self, function: Any, given: Mapping[str, Any], node: ForeignNode) -> list[Any]:
        defaults = {attribute.name: attribute for attribute in function.attribute_proto}
        node._ignore(*function.attribute, *defaults)
        scope = self.inner(
            ChainMap(), get_default_version(function, self.version), {**defaults, **given}
        )
        scope.values.update({name: node.input(place) for place, name in enumerate(function.input)})
        scope.run(function.node)
        outputs = function.output[: node.output_count]
        return [scope.value(name) if name in scope.values else None for name in outputs]
