"""The functions in a graph's library."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from nd4py._io.tensorflow.node_defs import Definition, Definitions
from nd4py._io.tensorflow.v1_control_flow import Block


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


def list_body(function: Any) -> list[Definition]:
    """Return the nodes of a function's message, without their inputs."""
    return [Definition(x.name, x.op, x.attr) for x in function.node_def]


def list_calls(nodes: Iterable[Definition]) -> list[str]:
    """Return the op types of the nodes, and the functions that their attributes name."""
    return [name for node in nodes for name in (node.op_type, *filter(None, node.functions))]
