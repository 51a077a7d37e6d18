"""Chooses what to import from a SavedModel: one of its signatures, or a `tf.function` of its objects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from nd4py._core.errors import FormatError, GraphError, UnsupportedOpError
from nd4py._io.tensorflow.attributes import read_data_type, read_shape
from nd4py._io.tensorflow.node_defs import Definition, Definitions, Tensor
from nd4py._io.tensorflow.saved_model.objects import ObjectGraph
from nd4py._io.tensorflow.saved_model.variables import Variable

_DEFAULT = "serving_default"


class Signature(NamedTuple):
    """Tensors by their public names. Each input comes with the placeholder that stands for it."""

    inputs: dict[str, tuple[Tensor, Definition]]
    outputs: dict[str, Tensor]


def _make_placeholder(dtype: int, shape: Any) -> Definition:
    node = Definition("", "Placeholder")
    node.attributes = {"dtype": read_data_type(dtype), "shape": read_shape(shape)}
    return node


def _sort_entries(entries: Any) -> list[Any]:
    """A map is stored in no particular order. `output_2` comes before `output_10`."""

    def order(entry: Any) -> tuple[str, int, str]:
        stem = entry.key.rstrip("0123456789")
        return stem, len(entry.key), entry.key

    return sorted(entries, key=order)


def _read_signature(message: Any, nodes: Definitions) -> Signature:
    for entry in (*message.inputs, *message.outputs):
        if entry.value.HasField("coo_sparse") or entry.value.HasField("composite_tensor"):
            raise UnsupportedOpError(
                f"{nodes.what} must have dense inputs and outputs, got the sparse or ragged {entry.key!r}"
            )
    inputs, defaults = {}, {entry.key for entry in message.defaults}
    for entry in _sort_entries(message.inputs):
        tensor = nodes.resolve_tensor(entry.value.name)
        node = nodes[tensor[0]]
        if node.op_type != "Placeholder" and entry.key not in defaults:
            node = _make_placeholder(entry.value.dtype, entry.value.tensor_shape)
        inputs[entry.key] = tensor, node
    outputs = {x.key: nodes.resolve_tensor(x.value.name) for x in _sort_entries(message.outputs)}
    return Signature(inputs, outputs)


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, str, Any]]:
    """Yield the leaves of nested lists and dicts in TensorFlow's order: a key or "", a kind and a value."""
    for field, content in value.ListFields()[:1]:
        if field.name in ("list_value", "tuple_value"):
            for item in content.values:
                yield from _flatten(item)
        elif field.name == "dict_value":
            for entry in sorted(content.fields, key=lambda x: x.key):
                yield from _flatten(entry.value, entry.key)
        elif field.name == "named_tuple_value":
            for entry in content.values:
                yield from _flatten(entry.value, entry.key)
        else:
            yield key, field.name, content


def _describe_arguments(trace: Any) -> str:
    def describe(kind: str, x: Any) -> str:
        if kind != "tensor_spec_value":
            return "..." if kind == "type_spec_value" else repr(x)
        shape = read_shape(x.shape)
        sizes = "" if shape is None else [None if n < 0 else n for n in shape]
        return f"{read_data_type(x.dtype)}{sizes}"

    leaves = _flatten(trace.canonicalized_input_signature)
    return ", ".join(describe(kind, x) for _, kind, x in leaves)


def _list_specs(structure: Any, what: str) -> list[tuple[str, Any]]:
    leaves = list(_flatten(structure))
    if any(kind == "type_spec_value" for _, kind, _ in leaves):
        raise UnsupportedOpError(
            f"{what} must have dense inputs and outputs, got a sparse, ragged or other composite one"
        )
    return [(key, x) for key, kind, x in leaves if kind == "tensor_spec_value"]


def _prefer_names(names: list[str], others: list[str]) -> list[str]:
    return names if all(names) and len(set(names)) == len(names) else others


def _add_call(
    function: Any, nodes: Definitions, objects: ObjectGraph, variables: Mapping[str, Variable]
) -> Signature:
    """Add the nodes that a signature for this trace would have."""
    name, trace = function.signature.name, objects.traces[function.signature.name]
    specs = _list_specs(trace.canonicalized_input_signature, nodes.what)
    results = _list_specs(trace.output_signature, nodes.what)
    arguments = [x.name for x in function.signature.input_arg]
    counts = len(specs) + len(trace.bound_inputs), len(results)
    if counts != (own := (len(arguments), len(function.signature.output_arg))):
        raise FormatError(f"{nodes.what} must give {name!r} {own} inputs and outputs, got {counts}")

    def add(node: Definition, name: str) -> Tensor:
        node.name = nodes.find_free_name(name)
        nodes[node.name] = node
        return node.name, 0

    call, inputs = Definition("", name), {}
    keys = _prefer_names([key or x.name for key, x in specs], arguments)
    for key, (_, spec) in zip(keys, specs, strict=False):
        node = _make_placeholder(spec.dtype, spec.shape)
        inputs[key] = add(node, key), node
        call.inputs.append(inputs[key][0])
    handles = {x.number: node for node, x in variables.items()}
    for argument, number in zip(arguments[len(specs) :], trace.bound_inputs, strict=True):
        captured = objects.get(number)
        source = handles.get(number) or captured.constant.operation
        kind = "VarHandleOp" if captured.HasField("variable") else "tables and assets"
        call.inputs.append(
            nodes.resolve_tensor(source) if source else add(Definition("", kind), argument)
        )
    call.output_count = len(results)
    add(call, "call")
    keys = _prefer_names([key for key, _ in results], [f"output_{n}" for n in range(len(results))])
    return Signature(inputs, {key: (call.name, place) for place, key in enumerate(keys)})


def _list_traces(objects: ObjectGraph, library: Mapping[str, Any]) -> dict[str, str]:
    """A function that was traced several times has a name for each trace."""
    return {
        path if len(traces) == 1 else f"{path}.trace_{place}": trace
        for path, traces in objects.list_functions().items()
        for place, trace in enumerate(traces)
        if trace in library and trace in objects.traces
    }


def _choose_default(signatures: Mapping[str, Any], traces: Mapping[str, str]) -> str | None:
    options = signatures or traces
    usual = _DEFAULT if signatures else "__call__"
    return usual if usual in options else next(iter(options)) if len(options) == 1 else None


def choose_signature(
    wanted: str | None,
    meta: Any,
    nodes: Definitions,
    library: Mapping[str, Any],
    objects: ObjectGraph,
    variables: Mapping[str, Variable],
) -> Signature:
    """Return the signature or the function of that name, or else the one that is the obvious choice."""
    signatures = {
        x.key: x.value for x in meta.signature_def if not x.key.startswith("__saved_model_")
    }
    traces = _list_traces(objects, library)
    name = _choose_default(signatures, traces) if wanted is None else wanted
    if name in signatures:
        return _read_signature(signatures[name], nodes)
    if name in traces:
        return _add_call(library[traces[name]], nodes, objects, variables)
    if not signatures and not traces:
        raise FormatError(
            f"{nodes.what} must have a signature or a traced tf.function, got neither; "
            "pass signatures= to tf.saved_model.save"
        )
    options = [
        *map(repr, sorted(signatures)),
        *(
            f"{path!r}, a function of ({_describe_arguments(objects.traces[trace])})"
            for path, trace in traces.items()
            if path not in signatures
        ),
    ]
    raise GraphError(
        "\n  ".join([f"{nodes.what}: signature must be one of these, got {wanted!r}:", *options])
    )
