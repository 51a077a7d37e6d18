"""Finds where each variable node has its value, what it is called and whether it trains.

A SavedModel has an op that restores its variables. Reading which tensor of the checkpoint that op would
assign to which node serves TensorFlow 1 and 2 alike.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from nd4py._core.errors import FormatError
from nd4py._io.importer.driver import NESTING_LIMIT
from nd4py._io.tensorflow.attributes import Opaque
from nd4py._io.tensorflow.node_defs import VARIABLES, Definition, Definitions, Tensor
from nd4py._io.tensorflow.proto import parse_message
from nd4py._io.tensorflow.saved_model.objects import ObjectGraph, split_key

INIT_SIGNATURE = "__saved_model_init_op"
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


class Saved(NamedTuple):
    """A tensor of the checkpoint. `part` is empty, or a shape and a slice as in `4 2 0,2:-`."""

    key: str
    part: str


class Variable(NamedTuple):
    """A variable that the checkpoint has. `number` is that of its object, if it has one."""

    saved: Saved
    name: str
    trainable: bool
    number: int | None


def _get_text(nodes: Definitions, tensor: Tensor, place: int) -> str:
    node = nodes[nodes.find_origin(tensor)[0]]
    value = node.attributes.get("value") if node.op_type == "Const" else None
    if not isinstance(value, Opaque):
        raise FormatError(
            f"{nodes.what} must name the tensors to restore by constant text, got {node.name!r}"
        )
    # The last value stands for all the rest.
    return value.parts[min(place, len(value.parts) - 1)] if value.parts else ""


class _Assignments:
    """What running some nodes assigns to each variable: a saved tensor, or else None."""

    def __init__(
        self, nodes: Definitions, library: Mapping[str, Any], roots: Iterable[str]
    ) -> None:
        self.library = library
        self.found: dict[str, Saved | None] = {}
        self._calls: set[tuple[Any, ...]] = set()
        handles = {name: name for name, node in nodes.items() if node.op_type in VARIABLES}
        self._walk(nodes, [nodes.resolve_tensor(root)[0] for root in roots if root], handles, 0)

    def _walk(
        self, nodes: Definitions, roots: Iterable[str], known: Mapping[str, Any], depth: int
    ) -> None:
        def describe(tensor: Tensor) -> str | Saved | None:
            name, place = nodes.find_origin(tensor)
            if nodes[name].op_type == "RestoreV2" and len(nodes[name].inputs) == 3:
                return Saved(*(_get_text(nodes, x, place) for x in nodes[name].inputs[1:]))
            return known.get(name)

        for node in nodes.list_needed(roots):
            if node.op_type.startswith("Assign") and len(node.inputs) == 2:
                target, value = map(describe, node.inputs)
                if isinstance(target, str):
                    is_plain = node.op_type in ("Assign", "AssignVariableOp")
                    self.found[target] = value if is_plain and isinstance(value, Saved) else None
            elif depth < NESTING_LIMIT and (name := self._find_callee(node)):
                self._call(name, tuple(map(describe, node.inputs)), nodes.what, depth + 1)

    def _find_callee(self, node: Definition) -> str | None:
        names = node.functions if node.op_type in _CALLS else [node.op_type]
        return next(filter(self.library.__contains__, names), None)

    def _call(self, name: str, inputs: tuple[Any, ...], what: str, depth: int) -> None:
        if any(inputs) and (name, inputs) not in self._calls:
            self._calls.add((name, inputs))
            arguments = [x.name for x in self.library[name].signature.input_arg]
            body = Definitions(self.library[name].node_def, what, arguments)
            self._walk(body, body, dict(zip(arguments, inputs, strict=False)), depth)


def _list_init_ops(meta: Any) -> list[str]:
    """These run after the variables are restored."""
    signatures = (x.value for x in meta.signature_def if x.key == INIT_SIGNATURE)
    keys = "saved_model_main_op", "legacy_init_op"
    return [
        *(output.value.name for signature in signatures for output in signature.outputs),
        *(name for x in meta.collection_def if x.key in keys for name in x.value.node_list.value),
    ]


def _list_trainable_nodes(meta: Any, what: str) -> set[str]:
    """TensorFlow 1 keeps them in a collection."""
    return {
        parse_message("VariableDef", data, f"{what}: a trainable variable").name.removesuffix(":0")
        for entry in meta.collection_def
        if entry.key == "trainable_variables"
        for data in entry.value.bytes_list.value
    }


def _find_captures(
    nodes: Definitions, objects: ObjectGraph, restored: Mapping[str, Variable]
) -> dict[str, Variable]:
    """Return the variables that calls capture through handles which the restore op does not know.

    `tf.saved_model.save` gives a variable of Keras 3 two handles. The last inputs of a call are the
    objects that its trace lists, which ties the handles together.
    """
    by_number, found = {x.number: x for x in restored.values()}, {}
    for node in nodes.values():
        for trace in filter(None, map(objects.traces.get, node.functions)):
            for (name, _), number in zip(node.inputs[::-1], trace.bound_inputs[::-1], strict=False):
                is_unknown = nodes[name].op_type in VARIABLES and name not in restored
                if is_unknown and number in by_number:
                    found[name] = by_number[number]
    return found


def find_variables(
    meta: Any, nodes: Definitions, library: Mapping[str, Any], objects: ObjectGraph
) -> dict[str, Variable]:
    """Return the variables whose values are those of the checkpoint, by the names of their nodes."""
    restored = _Assignments(nodes, library, [meta.saver_def.restore_op_name]).found
    overwritten = _Assignments(nodes, library, _list_init_ops(meta)).found
    listed, found = _list_trainable_nodes(meta, nodes.what), {}
    flags = objects.read_trainable_lists()
    for name, saved in restored.items():
        if saved is None or name in overwritten:
            continue
        number = objects.find(split_key(saved.key))
        if number is None:
            found[name] = Variable(saved, name, name in listed, None)
        else:
            own = objects.get(number).variable
            found[name] = Variable(
                saved, own.name or name, flags.get(number, own.trainable), number
            )
    counts = collections.Counter(x.name for x in found.values())
    for name, x in found.items():
        is_anonymous = re.fullmatch(r"Variable(_\d+)?", x.name.rpartition("/")[2])
        if x.number is not None and (is_anonymous or counts[x.name] > 1):
            path = "/".join(split_key(x.saved.key))
            is_listed = re.fullmatch(r"\w*variables/\d+", path)  # as by Keras, which says nothing
            found[name] = x._replace(name=name if is_listed else path)
    return found | _find_captures(nodes, objects, found)
