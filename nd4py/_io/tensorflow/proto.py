"""Parsing a GraphDef or a SavedModel, by a descriptor of the few messages and fields that matter here."""

from __future__ import annotations

import functools
import os
import re
from typing import Any, NamedTuple

from nd4py._core.errors import FormatError
from nd4py._core.lazy_imports import import_extra, import_lock
from nd4py._io.importer.source import make_format_error, read_source

# TensorFlow's types, in the order of their numbers.
TYPE_NAMES = """INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8
QINT32 BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2
FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2""".split()  # noqa: SIM905
REFERENCE = 100  # added to the number of a type, for a variable of it

# Each field is `name:number:type`, with a star if it repeats. A map is a list of entries.
_MESSAGES = {
    "Graph": "node:1:Node* library:2:Library",
    "Library": "function:1:Function*",
    "Function": "signature:1:Signature node_def:3:Node* ret:4:Pair* control_ret:6:Pair*",
    "Signature": "name:1:string input_arg:2:Argument* output_arg:3:Argument*",
    "Argument": "name:1:string",
    "Pair": "key:1:string value:2:string",
    "Node": "name:1:string op:2:string input:3:string* attr:5:Entry*",
    "Entry": "key:1:string value:2:Attribute",
    "Attribute": "list:1:List s:2:bytes i:3:int64 f:4:float b:5:bool type:6:Type shape:7:Shape "
    "tensor:8:Tensor placeholder:9:string func:10:Call",
    "List": "s:2:bytes* i:3:int64* f:4:float* b:5:bool* type:6:Type* shape:7:Shape* "
    "tensor:8:Tensor* func:9:Call*",
    "Call": "name:1:string attr:2:Entry*",
    "Shape": "dim:2:Size* unknown_rank:3:bool",
    "Size": "size:1:int64",
    "Tensor": "dtype:1:Type tensor_shape:2:Shape tensor_content:4:bytes float_val:5:float* "
    "double_val:6:double* int_val:7:int32* string_val:8:bytes* scomplex_val:9:float* "
    "int64_val:10:int64* bool_val:11:bool* dcomplex_val:12:double* half_val:13:int32* "
    "uint32_val:16:uint32* uint64_val:17:uint64*",
}
_SAVED_MODEL_MESSAGES = {
    "SavedModel": "saved_model_schema_version:1:int64 meta_graphs:2:MetaGraph*",
    "MetaGraph": "meta_info_def:1:MetaInfo graph_def:2:Graph saver_def:3:Saver "
    "collection_def:4:CollectionEntry* signature_def:5:SignatureEntry* object_graph_def:7:Objects",
    "MetaInfo": "tags:4:string*",
    "Saver": "restore_op_name:3:string",
    "CollectionEntry": "key:1:string value:2:Collection",
    "Collection": "node_list:1:Strings bytes_list:2:Bytes",
    "Strings": "value:1:string*",
    "Bytes": "value:1:bytes*",
    "VariableDef": "name:1:string",
    "SignatureEntry": "key:1:string value:2:SignatureDef",
    "SignatureDef": "inputs:1:TensorEntry* outputs:2:TensorEntry* defaults:4:Key*",
    "TensorEntry": "key:1:string value:2:TensorInfo",
    "TensorInfo": "name:1:string dtype:2:Type tensor_shape:3:Shape coo_sparse:4:Unread "
    "composite_tensor:5:Unread",
    "Key": "key:1:string",
    "Unread": "",
    "Objects": "nodes:1:Object* concrete_functions:2:TraceEntry*",
    "Object": "children:1:Child* user_object:4:UserObject function:6:Traces variable:7:Variable "
    "bare_concrete_function:8:BareTrace constant:9:Constant resource:10:Unread",
    "Child": "node_id:1:int32 local_name:2:string",
    "UserObject": "identifier:1:string",
    "Traces": "concrete_functions:1:string*",
    "Variable": "trainable:3:bool name:6:string",
    "BareTrace": "concrete_function_name:1:string",
    "Constant": "operation:1:string",
    "TraceEntry": "key:1:string value:2:Trace",
    "Trace": "bound_inputs:2:int32* canonicalized_input_signature:3:Value output_signature:4:Value",
    "Value": "float64_value:11:double int64_value:12:sint64 string_value:13:string "
    "bool_value:14:bool tensor_spec_value:33:Spec type_spec_value:34:Unread list_value:51:Values "
    "tuple_value:52:Values dict_value:53:Dict named_tuple_value:54:NamedTuple",
    "Spec": "name:1:string shape:2:Shape dtype:3:Type",
    "Values": "values:1:Value*",
    "Dict": "fields:1:ValueEntry*",
    "NamedTuple": "values:2:ValueEntry*",
    "ValueEntry": "key:1:string value:2:Value",
    "BundleHeader": "shard_count:1:int32 endianness:2:int32",
    "BundleEntry": "dtype:1:Type shape:2:Shape shard:3:int32 offset:4:int64 size:5:int64 "
    "checksum:6:fixed32 slices:7:Slice*",
    "Slice": "extent:1:Extent*",
    "Extent": "start:1:int64 length:2:int64",
}
_ONE_OF = ("Attribute", "Value")  # these have one of their fields
# TensorFlow's other fields of a graph's messages, which an import does not need.
_SKIPPED = {
    "Graph": "versions version debug_info",
    "Library": "gradient registered_gradients",
    "Function": "attr arg_attr resource_arg_unique_id",
    "Signature": "control_output attr deprecation summary description is_commutative is_aggregate "
    "is_stateful allows_uninitialized_input is_distributed_communication",
    "Argument": "description type type_attr number_attr type_list_attr handle_data is_ref "
    "experimental_full_type",
    "Node": "device experimental_debug_info experimental_type",
    "Size": "name",
    "Tensor": "version_number resource_handle_val variant_val float8_val",
}
# Strings and comments, a field's name, another word, and the braces of a message.
_TOKEN = re.compile(
    r"""(["'])(?:\\.|(?!\1).)*+\1|#.*|(?P<field>\w++)(?=(?:\s|#.*)*+[:{<\[])|\w+|(?P<brace>[{<>}])"""
)
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")


class ModelFile(NamedTuple):
    """A parsed file, how errors about it begin, and its path if it was given by one."""

    message: Any
    what: str
    path: str | None
    is_saved_model: bool


def _import_protobuf(module: str) -> Any:
    return import_extra("import_tensorflow", f"google.protobuf.{module}", "tensorflow")


@functools.cache
def _build_pool() -> Any:
    """A pool of our own cannot clash with TensorFlow's."""
    descriptors = _import_protobuf("descriptor_pb2")
    fields = descriptors.FieldDescriptorProto
    file = descriptors.FileDescriptorProto(name="graph.proto", package="tf", syntax="proto3")
    types = file.enum_type.add(name="Type")
    for number, name in enumerate(TYPE_NAMES):
        types.value.add(name=f"DT_{name}", number=number)
        types.value.add(name=f"DT_{name}_REF", number=number + REFERENCE)
    for name, text in (_MESSAGES | _SAVED_MODEL_MESSAGES).items():
        message = file.message_type.add(name=name)
        for entry in text.split():
            key, place, kind = entry.rstrip("*").split(":")
            label = fields.LABEL_REPEATED if entry.endswith("*") else fields.LABEL_OPTIONAL
            field = message.field.add(name=key, number=int(place), label=label)
            if kind.islower():
                field.type = getattr(fields, f"TYPE_{kind.upper()}")
            else:
                field.type = fields.TYPE_ENUM if kind == "Type" else fields.TYPE_MESSAGE
                field.type_name = f".tf.{kind}"
            if name in _ONE_OF:
                field.oneof_index = 0
        if name in _ONE_OF:
            message.oneof_decl.add(name="value")
    pool = _import_protobuf("descriptor_pool").DescriptorPool()
    pool.Add(file)
    return pool


def make_message(name: str) -> Any:
    """Return an empty message of one of our kinds."""
    with import_lock:  # protobuf publishes a class before it is complete
        kind = _build_pool().FindMessageTypeByName(f"tf.{name}")
        return _import_protobuf("message_factory").GetMessageClass(kind)()


def parse_message(name: str, data: bytes, what: str) -> Any:
    """Return a binary message of one of our kinds."""
    message = make_message(name)
    try:
        message.ParseFromString(data)
    except _import_protobuf("message").DecodeError:
        raise make_format_error(what, f"a {name} message", data) from None
    return message


def _as_text(data: bytes) -> str | None:
    """A binary node has control characters among its first bytes."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    if re.search(rb"[\x00-\x08\x0e-\x1f]", data[:4096]):
        return None
    return data.decode("utf-8-sig", "replace")


def _check_fields(text: str, graph: Any, what: str) -> None:
    """The parser skips every field that it does not know, so misspelt weights would be zeros."""
    kinds, inner = [graph.DESCRIPTOR], None  # None is a message that is skipped
    for token in _TOKEN.finditer(text):
        name, kind = token["field"], kinds[-1]
        if token["brace"] in ("{", "<"):
            kinds.append(inner)
            inner = None
        elif token["brace"]:
            inner = kinds.pop()  # the next of a list is of the same kind
        elif name and kind is not None:
            field = kind.fields_by_name.get(name)
            inner = field and field.message_type
            is_checked = field is None and kind.name in _MESSAGES
            if is_checked and name not in _SKIPPED.get(kind.name, "").split():
                line = text.count("\n", 0, token.start()) + 1
                raise FormatError(
                    f"{what} is not valid: line {line} must have a field such as "
                    f"{', '.join(x.name for x in kind.fields)}, got {name!r:.60}"
                )


def _find_saved_model(folder: str) -> str:
    for name in _SAVED_MODEL_FILES:
        if os.path.isfile(path := os.path.join(folder, name)):
            return path
    raise FormatError(
        f"import_tensorflow: {folder!r} must be the folder of a SavedModel, got one without "
        f"saved_model.pb, which has {sorted(os.listdir(folder))[:5]}"
    )


def read_model_file(source: Any) -> ModelFile:
    """Return the GraphDef or the SavedModel in a source."""
    path = os.fsdecode(source) if isinstance(source, str | os.PathLike) else None
    is_folder = path is not None and os.path.isdir(path)
    if path is not None and is_folder:
        source = path = _find_saved_model(path)
    data, what = read_source(source, "import_tensorflow")
    text = _as_text(data)
    is_saved = (
        is_folder
        or data.startswith(b"\x08\x01\x12")
        or (text or "").lstrip().startswith(("saved_model_schema", "meta_graphs"))
    )
    message = make_message("SavedModel" if is_saved else "Graph")
    wanted = "a SavedModel" if is_saved else "a frozen GraphDef or a SavedModel"
    if re.match(rb"\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", data):
        raise FormatError(f"{what} must be {wanted}, got an ONNX model; use nd.import_onnx")
    if data[4:8] == b"TFL3":
        raise FormatError(f"{what} must be {wanted}, got a TensorFlow Lite model")
    text_format = _import_protobuf("text_format")
    try:
        if text is None:
            message.ParseFromString(data)
        else:
            text_format.Parse(text, message, allow_unknown_field=True)
    except (
        _import_protobuf("message").DecodeError,
        text_format.Error,
        ValueError,
        RecursionError,
    ) as error:
        if text is not None and message.ListFields():
            # The reason follows a copy of the whole line.
            cause = re.sub(r"(?s)\A(.{60}).{4,}(.{140})\Z", r"\1 ... \2", str(error))
            raise FormatError(
                f"{what} must be {wanted}, got text that is cut off or damaged: {cause}"
            ) from None
        raise make_format_error(what, wanted, data) from None
    graphs = [meta.graph_def for meta in message.meta_graphs] if is_saved else [message]
    nodes = [node for graph in graphs for node in graph.node]
    if not nodes or not all(node.name and node.op for node in nodes):
        raise make_format_error(what, wanted, data)
    if text is not None:
        _check_fields(text, message, what)
    return ModelFile(message, what, path, is_saved)
