"""What a GraphDef does not say: which tensors are its outputs."""

from __future__ import annotations

from nd4py._io.tensorflow.node_defs import Definitions


def find_outputs(nodes: Definitions) -> list[str]:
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
