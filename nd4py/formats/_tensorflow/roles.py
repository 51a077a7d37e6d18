"""What a GraphDef does not say: which tensors are its outputs, and which constants are no weights."""

from __future__ import annotations

from typing import Any

from nd4py.formats._foreign.values import outer_of
from nd4py.formats._tensorflow.definitions import Definitions
from nd4py.ops._arithmetic import add
from nd4py.ops._dimensions import is_traced
from nd4py.ops._record import record_of
from nd4py.ops._shapes import astype, expand_dims, reshape, reshape_like

_UNCHANGED = {
    record_of(astype),
    record_of(reshape),
    record_of(reshape_like),
    record_of(expand_dims),
}


def outputs_of(nodes: Definitions) -> list[str]:
    """Return the nodes that nothing uses, without what freezing and loops leave behind, if any others exist."""
    used = {name for node in nodes.values() for name, _ in node.inputs}
    controls = {name for node in nodes.values() for name in node.controls}
    ends = [node for node in nodes.values() if node.name not in used and node.inputs]
    wanted = [
        node
        for node in ends
        if node.name not in controls
        and node.op_type != "Exit"
        and nodes[nodes.origin((node.name, 0))[0]].op_type != "Const"
        and "/branch_executed/" not in node.name
    ]
    return [node.name for node in wanted or ends]


def _source(x: Any) -> Any:
    while is_traced(x := outer_of(x)) and x._node and x._node.record in _UNCHANGED:
        x = x._node.inputs[0]
    return x


def statistics_of(op_type: str, inputs: list[Any]) -> list[Any]:
    """Return the sources of a batch norm's moments. Training could make a variance negative."""
    if op_type.startswith("FusedBatchNorm"):
        return list(map(_source, inputs[3:]))
    node = getattr(_source(inputs[0]), "_node", None) if op_type in ("Rsqrt", "Sqrt") else None
    return list(map(_source, node.inputs)) if node and node.record is record_of(add) else []
