"""Reading an ONNX model into a graph."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.errors import FormatError, GraphError, UnsupportedOpError
from nd4py._core.lazy_imports import import_extra, import_lock
from nd4py._core.runtime.lib import release_cached
from nd4py._io.files import count_bytes_left
from nd4py._io.importer.driver import Import, check_expansion, check_input_shapes, merge_shape
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.source import make_format_error, open_source
from nd4py._io.onnx.converters import (  # noqa: F401 (they fill the registry)
    control_flow,
    elementwise,
    indexing,
    layers,
    norms,
    quantised,
    recurrent,
    reductions,
    resizing,
    sampling,
    sequences,
    shapes,
    signals,
)
from nd4py._io.onnx.converters.contrib import attention  # noqa: F401 (likewise, with its siblings)
from nd4py._io.onnx.metadata import read_metadata, read_size_names
from nd4py._io.onnx.ranks import RankChoice
from nd4py._io.onnx.registry import REGISTRY
from nd4py._io.onnx.wire import split_model
from nd4py._ir.graph import make_symbol
from nd4py._prims.onnx_types import onnx_type

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


_CALLER = "import_onnx"


def parse_model(source: Any) -> tuple[Any, str, list[NDArray | None]]:
    """Return the `ModelProto`, how errors about it begin, and the raw data that was taken out of its initializers."""
    onnx = import_extra(_CALLER, "onnx", "onnx")
    with import_lock:
        from google.protobuf.message import DecodeError

    if isinstance(source, onnx.ModelProto):
        return source, f"{_CALLER}: the ModelProto", []
    with open_source(source, _CALLER) as (stream, what):
        size = count_bytes_left(stream)
        data, tensors = (stream.read(), []) if size is None else split_model(stream, size)
    model = onnx.ModelProto()
    try:
        model.ParseFromString(data)
    except (DecodeError, UnicodeError):
        model.Clear()
    if not model.ir_version or not model.HasField("graph"):
        if data[:1] == b"\n" and any(
            op in data[:4096] for op in (b"\x12\x05Const", b"\x12\x0bPlaceholder")
        ):
            raise FormatError(
                f"{what} must be an ONNX model, got a TensorFlow graph; use nd.import_tensorflow"
            )
        raise make_format_error(what, "an ONNX model", data)
    if not model.opset_import:
        raise FormatError(f"{what} is cut off or damaged: it must name its op sets, got none")
    return model, what, tensors


def _read_input_shape(value: Any, given: dict[str, Any], what: str) -> Any:
    tensor = value.type.tensor_type
    sizes = [
        x.dim_value if x.HasField("dim_value") and x.dim_value >= 0 else None
        for x in tensor.shape.dim
    ]
    declared = sizes if tensor.HasField("shape") else None
    if value.name in given:
        return merge_shape(value.name, given[value.name], declared)
    if declared is None:
        raise GraphError(
            f"{what} does not say how many axes its input {value.name!r} has; pass "
            f"input_shapes={{{value.name!r}: (None, ...)}}"
        )
    return declared


def _make_default(x: Any, declared: Any, given: dict[str, Any], what: str) -> None:
    """Turn an initializer into an input with a default, before any node can read it as a constant."""
    has_shape = declared.type.tensor_type.HasField("shape") or x.name in given
    sizes = _read_input_shape(declared, given, what) if has_shape else x.shape
    if len(sizes) != x.ndim or any(
        n not in (None, -1, own) for n, own in zip(sizes, x.shape, strict=True)
    ):
        raise (GraphError if x.name in given else FormatError)(
            f"{what} has a default of shape {x.shape} for its input {x.name!r}, got the shape {tuple(sizes)}"
        )
    x._value, x._constant, x._role = asarray(x._constant, copy=True), None, "frozen"
    x._dims = tuple(make_symbol() if n in (None, -1) else int(n) for n in sizes)


def _keep_interface(graph: SameDiff, model: Any, inputs: Iterable[str]) -> None:
    info = graph._model_info
    info.inputs.update(dict.fromkeys(map(graph.get_variable, filter(graph.has_variable, inputs))))
    info.metadata.update(read_metadata(model))
    for value in (*model.graph.output, *model.graph.input):
        if any(names := read_size_names(value)) and graph.has_variable(value.name):
            info.size_names[graph.get_variable(value.name)] = names


def _find_merged_parameters(model: Any, stored: set[str]) -> dict[str, str]:
    """Return the initializer for each parameter that PyTorch wrote as an `Identity` of it.

    PyTorch does so for parameters that merely hold equal values, which must train apart. An array
    with a generated name was folded from a parameter, once for each use, so its copies stay tied.
    """
    outputs = {x.name for x in model.graph.output}
    return {
        node.output[0]: node.input[0]
        for node in (model.graph.node if model.producer_name == "pytorch" else ())
        if (node.op_type, node.domain, len(node.input), len(node.output)) == ("Identity", "", 1, 1)
        and node.input[0] in stored
        and node.output[0] not in outputs
        and not re.fullmatch(r"\d+|onnx::.*|/.*", str(node.output[0]))
    }


def import_model(
    graph: SameDiff, source: Any, input_shapes: Any, trainable: bool, ops: Any
) -> None:
    """Fill an empty graph; see `import_onnx`."""
    model, what, tensors = parse_model(source)
    with import_lock:
        from nd4py._io.onnx.scopes import (
            OLDEST,
            NameScope,
            get_default_version,
            get_newest_version,
            get_op_type,
            op_types_in,
        )

    newest, proto = get_newest_version(), model.graph
    version = get_default_version(model, newest)
    if not OLDEST <= version <= newest:
        remedy = (
            "upgrade the onnx package"
            if version > newest
            else "raise it with onnx.version_converter"
        )
        if any(
            node.domain in ("", "ai.onnx") and not _is_unchanged(node, version)
            for node in proto.node
        ):
            raise UnsupportedOpError(
                f"{what} must have an op set from {OLDEST} to {newest}, got {version}; {remedy}"
            )
    stored = {x.name for x in proto.initializer} | {x.values.name for x in proto.sparse_initializer}
    # Before IR version 4, every weight had to be listed as an input too.
    inputs = {x.name: x for x in proto.input if x.name not in stored or model.ir_version >= 4}
    given = check_input_shapes(_CALLER, input_shapes, inputs)
    names = {*stored, *inputs, *(name for node in proto.node for name in node.output)}
    job = Import(graph, what, REGISTRY.add_user_converters(ops, graph, model), names)
    functions = {get_op_type(f): f for f in model.functions if get_op_type(f) not in (ops or ())}
    bodies = {name: op_types_in(function.node) for name, function in functions.items()}
    check_expansion(what, op_types_in(proto.node), bodies)
    scope = NameScope(
        job,
        os.fsdecode(source) if isinstance(source, str | os.PathLike) else None,
        functions,
        version,
    )
    scope.add_initializers(proto, tensors)
    for name, value in inputs.items():
        if name in stored:
            if graph.has_variable(name):
                _make_default(graph.get_variable(name), value, given, what)
            continue
        try:
            if not value.type.HasField("tensor_type"):
                raise UnsupportedOpError(
                    f"must be a tensor, got a {value.type.WhichOneof('value')}"
                )
            dtype = onnx_type(value.type.tensor_type.elem_type)
        except UnsupportedOpError as error:
            scope.refuse("input", name, error)
            continue
        scope.values[name] = graph.placeholder(name, dtype, _read_input_shape(value, given, what))
    graph._foreign_ops.update(map(get_op_type, proto.node))
    merged = _find_merged_parameters(model, {*filter(graph.has_variable, stored)} - {*inputs})
    for name, original in merged.items():
        scope.define(name, asarray(graph.get_variable(original)._constant, copy=True))
    scope.run([node for node in proto.node if merged.keys().isdisjoint(node.output)])
    for output in proto.output:
        if output.name not in scope.values:
            raise FormatError(f"{what} is not valid: nothing gives the output {output.name!r}")
        if isinstance(choice := scope.values[output.name], RankChoice):
            declared = output.type.tensor_type
            rank = len(declared.shape.dim) if declared.HasField("shape") else None
            job.bind(output.name, choice.assume_rank(rank))
        if not job.unsupported and not graph.has_variable(output.name):
            job.refuse("output", output.name, "must be a tensor, got a sequence or an optional")
    _keep_interface(graph, model, inputs)
    job.finish([output.name for output in proto.output])
    release_cached()  # the buffers of weights that were laid out anew
    if trainable:
        job.make_trainable(map(graph.get_variable, [*(x.name for x in proto.initializer), *merged]))


def _is_unchanged(node: Any, version: int) -> bool:
    """Return whether an op of an older op set is the same in the oldest that we read."""
    with import_lock:
        from nd4py._io.onnx.scopes import OLDEST, get_schema

    old, new = (
        (get_schema(node.op_type, v) for v in (version, OLDEST))
        if version < OLDEST
        else (None, None)
    )
    return old is not None and new is not None and old.since_version == new.since_version


def read_node(proto: Any, _attributes: Any = None) -> ForeignNode:
    """Return a `NodeProto` outside any model, which so has attributes but no inputs."""
    with import_lock:
        from nd4py._io.onnx.scopes import NameScope, get_op_type

    scope = NameScope(None, None, {}, 0)  # type: ignore[arg-type]
    attributes = {x.name: scope.decode(x, "init_from_onnx: the node") for x in proto.attribute}
    return ForeignNode(get_op_type(proto), proto.name, [], attributes, len(proto.output))
