"""Writing a graph as an ONNX model."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any

import onnx

from nd4py._core.arrays.lib import NDArray, asarray, bytes_of
from nd4py._core.errors import GraphError, UnsupportedOpError
from nd4py._graph.model_info import ModelInfo
from nd4py._io.files import File, get_path, open_replacement, write_all
from nd4py._io.importer.driver import make_unsupported_error
from nd4py._io.onnx.export import arithmetic, control_flow, layers, reductions  # noqa: F401 (they register their rules)
from nd4py._io.onnx.export.trace import (
    IR_VERSION,
    OPSET,
    Exporter,
    find_needed_nodes,
    get_type_code,
    make_tensor,
)
from nd4py._io.onnx.metadata import write_metadata
from nd4py._ir.graph import toposort
from nd4py._ir.subgraph import eval_graph
from nd4py._ir.variable import SDVariable

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


_LARGEST = 2**31 - 2**24  # bytes of arrays that leave room for the rest in one protobuf message
_ALIGNMENT = 4096  # of external arrays, so that runtimes can map them


def _add_source(graph: Exporter, x: SDVariable, info: ModelInfo) -> Any:
    """Weights keep their names. Other constants stay arrays, so that the ops on them fold."""
    array = x._value if x._constant is None else x._constant
    if x._role == "training":
        return asarray(False)
    if array is None or info.has_default(x):
        return graph.make_variable(x.dtype, x._dims, x.name)
    is_weight = x._value is not None or (x.ndim and x.dtype.is_fp_type and x._role != "literal")
    return graph.constant(array, x.name) if is_weight else array


def _describe(variables: Sequence[SDVariable], info: ModelInfo) -> list[Any]:
    """Return a `ValueInfoProto` for each. An open size has the model's name for it, or a new one."""
    taken = {name for names in info.size_names.values() for name in names}
    fresh = (name for number in itertools.count() if (name := f"n{number}") not in taken)
    labels: dict[int, str] = {}

    def label(n: int, name: str | None) -> int | str:
        if n < 0 and n not in labels:
            labels[n] = name or next(fresh)
        return n if n >= 0 else name or labels[n]

    described = []
    for x in variables:
        names = info.size_names.get(x, [])
        shape = list(map(label, x._dims, names if len(names) == x.ndim else [None] * x.ndim))
        described.append(onnx.helper.make_tensor_value_info(x.name, get_type_code(x.dtype), shape))
    return described


def _make_model(source: SameDiff, outputs: Sequence[SDVariable]) -> tuple[Any, dict[str, NDArray]]:
    """Return the model without its initializers, and their arrays."""
    graph, nodes, info = Exporter(source.variable_map()), toposort(outputs), source._model_info
    used = {*outputs, *(x for node in nodes for x in node.inputs)}
    values = {
        x: _add_source(graph, x, info) for x in source.variables() if x._node is None and x in used
    }
    eval_graph(nodes, values)
    if graph.unsupported:
        raise make_unsupported_error(
            "to_onnx: the graph has ops that ONNX lacks", graph.unsupported
        )
    for x in outputs:
        if (name := graph.get_name(values[x])) != x.name:
            graph.nodes.append(onnx.helper.make_node("Identity", [name], [x.name]))
    wanted = {x.name for x in outputs}
    kept = find_needed_nodes(graph.nodes, wanted)
    stored = {name: array for name, array in graph.stored.items() if name in wanted}
    inputs = dict.fromkeys(x for x in info.inputs if x._constant is None)
    inputs |= dict.fromkeys(x for x in map(source.get_variable, source.inputs()) if x in used)
    stored |= {x.name: x._value for x in inputs if x._value is not None}
    described = _describe([*inputs, *outputs], info)
    proto = onnx.helper.make_graph(
        kept, "nd4py", described[: len(inputs)], described[len(inputs) :]
    )
    model = onnx.helper.make_model(
        proto,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="nd4py",
        producer_version=sys.modules["nd4py"].__version__,
    )
    write_metadata(model, info.metadata)
    return model, stored


def _write_external(
    model: Any, stored: dict[str, NDArray], stream: IO[bytes], location: str
) -> None:
    """Write the large arrays one after another, and give the model initializers that say where."""
    for name, array in stored.items():
        if array.nbytes < _ALIGNMENT:  # shape inference reads small ones
            model.graph.initializer.append(make_tensor(array, name))
            continue
        write_all(stream, bytes(-stream.tell() % _ALIGNMENT))
        tensor = model.graph.initializer.add(name=name, dims=array.shape)
        tensor.data_type, tensor.data_location = get_type_code(array.dtype), tensor.EXTERNAL
        for key, value in (
            ("location", location),
            ("offset", stream.tell()),
            ("length", array.nbytes),
        ):
            tensor.external_data.add(key=key, value=str(value))
        write_all(stream, bytes_of(asarray(array, order="C")))


def export_model(graph: SameDiff, file: File, outputs: Sequence[Any]) -> None:
    """Write the part of the graph that gives `outputs`; see `SameDiff.to_onnx`."""
    path = get_path(file, "to_onnx", "write")
    chosen = list(dict.fromkeys(map(graph.get_variable, outputs or graph.outputs())))
    if not chosen:
        raise GraphError("to_onnx: needs at least one output, got a graph without ops")
    model, stored = _make_model(graph, chosen)
    size = sum(array.nbytes for array in stored.values())
    if path is None and size > _LARGEST:
        raise UnsupportedOpError(
            f"to_onnx: 2 GB of arrays or more need a second file, and so a path, got {size} bytes and an open file"
        )
    with contextlib.ExitStack() as files:
        stream: Any = file if path is None else files.enter_context(open_replacement(path))
        if size > _LARGEST:
            beside = f"{path}.data"
            data = files.enter_context(open_replacement(beside))
            _write_external(model, stored, data, os.path.basename(beside))
        else:
            model.graph.initializer.extend(make_tensor(x, name) for name, x in stored.items())
        write_all(stream, model.SerializeToString())
        if size > _LARGEST:
            stream.flush()  # so that neither file replaces an older one unless both are written
