"""The nodes of a graph or a function, with their inputs resolved."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Container, Iterable
from typing import Any

from nd4py._core.errors import FormatError
from nd4py._io.tensorflow.attributes import get_attributes

Tensor = tuple[str, int]  # a node, and the place of an output
SWITCHES = ("Switch", "_SwitchN")
VARIABLES = ("Variable", "VariableV2", "VarHandleOp")

# In a function, an input names its source's output. These ops have several, in this order.
_OUTPUTS = {
    op_type: names.split()
    for op_types, names in {
        "BlockLSTM BlockLSTMV2 LSTMBlockCell": "i cs f o ci co h",
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": "y batch_mean batch_variance "
        "reserve_space_1 reserve_space_2 reserve_space_3",
        "GRUBlockCell": "r u c h",
        "Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2": "y idx count",
        "ListDiff": "out idx",
        "LogMatrixDeterminant": "sign log_abs_determinant",
        "Lu": "lu p",
        "MaxPoolWithArgmax": "output argmax",
        "Merge": "output value_index",
        "NonMaxSuppressionV4": "selected_indices valid_outputs",
        "NonMaxSuppressionV5": "selected_indices selected_scores valid_outputs",
        "Qr": "q r",
        "RaggedRange": "rt_nested_splits rt_dense_values",
        "SelfAdjointEigV2": "e v",
        "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
        "Svd": "s u v",
        "Switch": "output_false output_true",
        "TensorArrayConcatV3": "value lengths",
        "TensorArrayV3": "handle flow",
        "TensorListConcat TensorListConcatV2": "tensor lengths",
        "TensorListPopBack": "output_handle tensor",
        "TopK TopKV2": "values indices",
    }.items()
    for op_type in op_types.split()
}


class Definition:
    """A node as the file has it. `controls` are the nodes that must run before it."""

    def __init__(self, name: str, op_type: str, entries: Any = ()) -> None:
        self.name, self.op_type, self._entries = name, op_type, entries
        self.inputs: list[Tensor] = []
        self.controls: list[str] = []
        self.output_count = 1  # as far as other nodes show
        self.output_names: set[str] = set()  # by which they are used, if that gives no place
        self.has_custom_gradient = any(entry.key == "_gradient_op_type" for entry in entries)

    @functools.cached_property
    def attributes(self) -> dict[str, Any]:
        """The attributes by name."""
        return get_attributes(self._entries)

    @property
    def functions(self) -> list[str]:
        """The functions that its attributes name."""
        return [
            f.name for entry in self._entries for f in (entry.value.func, *entry.value.list.func)
        ]

    @property
    def sources(self) -> list[str]:
        """The nodes that it needs."""
        return [*(name for name, _ in self.inputs), *self.controls]


class Definitions(dict[str, Definition]):
    """Nodes by name. The arguments of a function are nodes too."""

    def __init__(self, nodes: Iterable[Any], what: str, arguments: Iterable[str] = ()) -> None:
        super().__init__({name: Definition(name, "_Arg") for name in arguments})
        self.what = what
        for node in nodes:
            if node.name in self:
                raise FormatError(f"{what} must name each node once, got {node.name!r} twice")
            self[node.name] = Definition(node.name, node.op, node.attr)
        for node in nodes:
            for text in node.input:
                if text.startswith("^"):
                    self[node.name].controls.append(self.resolve_tensor(text[1:])[0])
                else:
                    self[node.name].inputs.append(self.resolve_tensor(text))
        for node in self.values():
            node.has_custom_gradient = node.has_custom_gradient and not self._marks_silu(node)

    def _marks_silu(self, node: Definition) -> bool:
        """The custom gradient of `tf.nn.silu` only saves memory."""
        if node.op_type != "IdentityN" or not node.inputs:
            return False
        product = self[self.find_origin(node.inputs[0])[0]]
        factors = [self[name].op_type for name, _ in product.inputs]
        return product.op_type == "Mul" and factors[1:] == ["Sigmoid"]

    def resolve_tensor(self, text: str) -> Tensor:
        """Resolve `node`, `node:1`, or a function's `node:output:1`."""
        name, *rest = text.split(":")
        if name not in self or not re.fullmatch(r"[0-9]{1,9}", rest[-1] if rest else "0"):
            raise FormatError(
                f"{self.what} must have the source of each input, got none for {text!r}; is it cut off?"
            )
        source, place = self[name], int(rest[-1]) if rest else 0
        if len(rest) > 1 and rest[0] in _OUTPUTS.get(source.op_type, ()):
            place += _OUTPUTS[source.op_type].index(rest[0])
        elif len(rest) > 1:
            source.output_names.add(rest[0])
        source.output_count = max(source.output_count, place + 1)
        return name, place

    def find_origin(self, tensor: Tensor) -> Tensor:
        """Return the tensor that this one only passes on."""
        for _ in self:  # a cycle is reported elsewhere
            node = self[tensor[0]]
            if node.op_type not in ("Identity", "NextIteration", *SWITCHES) or not node.inputs:
                break
            tensor = node.inputs[0]
        return tensor

    def list_needed(self, names: Iterable[str], fed: Container[Tensor] = ()) -> list[Definition]:
        """Return these nodes and all that they need if the tensors `fed` are given, in the file's order."""
        needed, pending = set(), list(names)
        while pending:
            node = self[pending.pop()]
            if node.name not in needed:
                needed.add(node.name)
                sources = [*node.inputs, *((name, 0) for name in node.controls)]
                pending += [tensor[0] for tensor in sources if tensor not in fed]
        return [node for node in self.values() if node.name in needed]

    def find_free_name(self, base: str) -> str:
        """Return `base`, or else the first of `base_1`, `base_2`, ... that no node has."""
        numbered = (f"{base}_{n}" for n in itertools.count(1))
        return next(name for name in itertools.chain([base], numbered) if name not in self)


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
        and nodes[nodes.find_origin((node.name, 0))[0]].op_type != "Const"
        and "/branch_executed/" not in node.name
    ]
    return [node.name for node in wanted or ends]
