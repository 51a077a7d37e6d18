"""Tensor arrays, as in TensorFlow: each write gives a *flow*, which stands for the array's new content."""

from __future__ import annotations

from typing import Any

from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import try_evaluate
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.operands import read_number
from nd4py._io.tensorflow.registry import REGISTRY
from nd4py._io.tensorflow.tensor_list import TensorList
from nd4py._nd4j.importer.control_flow import find_dependents, get_role
from nd4py._nd4j.importer.flat_graph import FlatGraph, FlatNode

_LISTS = {
    "create": "",
    "gather": "Gather",
    "read": "Read",
    "scatter": "Scatter",
    "size": "Size",
    "split": "Split",
    "write": "Write",
}
# TensorFlow's op for both of ND4J's names.
TENSOR_ARRAY_OPS = {
    name: f"TensorArray{kind}V3"
    for verb, kind in _LISTS.items()
    for name in (f"{verb}_list", f"tensorarray{kind.lower()}v3")
}
_NEW = "TensorArrayV3"
_INPUT_COUNTS = {
    "TensorArrayGatherV3": 3,
    "TensorArrayReadV3": 3,
    "TensorArraySizeV3": 2,
}  # the others write, and have 4
_VALUE_PLACES = {"TensorArrayScatterV3": 2, "TensorArraySplitV3": 1, "TensorArrayWriteV3": 2}


def _create(file: FlatGraph, node: FlatNode, inputs: list[Any]) -> list[Any]:
    """Older files do not state the type of the elements, so the first write gives it."""
    handles = find_dependents(filter(get_role, file.nodes), node.outputs[:1])
    for writer in file.nodes:
        place = _VALUE_PLACES.get(TENSOR_ARRAY_OPS.get(writer.op_name, ""))
        if (
            place
            and len(writer.inputs) > place
            and writer.inputs[0] in handles
            and (dtype := file.variables[writer.inputs[place]].dtype)
        ):
            return [TensorList(dtype, read_number(inputs[0]) if inputs else 0, None, True)] * 2
    raise UnsupportedOpError("a tensor array must be written, got one that never is")


def _check_one_writer(file: FlatGraph, node: FlatNode) -> None:
    """ND4J's array changes in place, so two writes after one flow would both show in it."""
    flows = {node.inputs[-1]}
    for other in file.nodes:
        if TENSOR_ARRAY_OPS.get(other.op_name) == _NEW and node.inputs[-1] in other.outputs:
            flows.update(other.outputs)
    writers = [
        x.name
        for x in file.nodes
        if TENSOR_ARRAY_OPS.get(x.op_name) in _VALUE_PLACES and flows.intersection(x.inputs[-1:])
    ]
    if len(writers) > 1:
        raise UnsupportedOpError(
            f"each write must take the flow of the one before, got one flow in {writers[:3]}"
        )


def convert_tensor_array(file: FlatGraph, node: FlatNode, inputs: list[Any]) -> list[Any]:
    """Return the outputs of a node whose op is in `TENSOR_ARRAY_OPS`."""
    op_type = TENSOR_ARRAY_OPS[node.op_name]
    if op_type == _NEW:
        return _create(file, node, inputs)
    if len(inputs) != _INPUT_COUNTS.get(op_type, 4) or not isinstance(inputs[-1], TensorList):
        raise UnsupportedOpError(
            "needs a flow as its last input, to tell which writes came before, got none"
        )
    if op_type in _VALUE_PLACES:
        _check_one_writer(file, node)
    if op_type in ("TensorArrayGatherV3", "TensorArrayScatterV3"):
        known = try_evaluate(inputs[1])
        if known is not None and known.reshape(-1).tolist() == [-1]:  # stands for all places
            rows = inputs[-1]
            return [rows.stack() if op_type not in _VALUE_PLACES else rows.replace_array(inputs[2])]
    return [REGISTRY.converters[op_type](ForeignNode(op_type, node.name, inputs, {}))]
