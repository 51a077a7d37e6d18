"""Cuts a SavedModel's graph down to one signature, and gives its nodes the names that users see."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

from nd4py._core.errors import FormatError
from nd4py._io.tensorflow.functions import list_body, list_calls
from nd4py._io.tensorflow.node_defs import Definition, Definitions, Tensor
from nd4py._io.tensorflow.saved_model.signatures import Signature
from nd4py._io.tensorflow.saved_model.variables import Variable


class Pruned(NamedTuple):
    """What a signature needs, under the new names."""

    nodes: Definitions
    library: dict[str, Any]
    outputs: list[str]
    variables: dict[str, Variable]


def _prune_library(nodes: Definitions, library: Mapping[str, Any]) -> dict[str, Any]:
    pending, found = list_calls(nodes.values()), {}
    while pending:
        name = pending.pop()
        if name in library and name not in found:
            found[name] = library[name]
            pending += list_calls(list_body(library[name]))
    return found


def prune(
    nodes: Definitions,
    library: Mapping[str, Any],
    signature: Signature,
    variables: Mapping[str, Variable],
) -> Pruned:
    """Return what the outputs need. Where names clash, inputs keep theirs, then outputs, then variables."""
    if not signature.outputs or not all([*signature.inputs, *signature.outputs]):
        raise FormatError(
            f"{nodes.what} must have a signature with named inputs and at least one output, "
            f"got {list(signature.inputs)} and {list(signature.outputs)}"
        )
    kept = Definitions([], nodes.what)

    def add(node: Definition, name: str) -> Definition:
        node = copy.copy(node)
        node.name = kept.find_free_name(name)
        kept[node.name] = node
        return node

    fed = {tensor: add(node, key) for key, (tensor, node) in signature.inputs.items()}
    outputs = [add(Definition("", "Identity"), key) for key in signature.outputs]
    for node, tensor in zip(outputs, signature.outputs.values(), strict=True):
        node.inputs = [tensor]
    roots = [
        name for node in kept.values() for name, place in node.inputs if (name, place) not in fed
    ]
    needed = {node.name: node for node in nodes.list_needed(roots, fed)}
    names = {old: add(needed[old], x.name).name for old, x in variables.items() if old in needed}
    names |= {old: add(node, old).name for old, node in needed.items() if old not in names}

    def translate(tensor: Tensor) -> Tensor:
        return (fed[tensor].name, 0) if tensor in fed else (names[tensor[0]], tensor[1])

    for node in kept.values():
        node.inputs = list(map(translate, node.inputs))
        node.controls = [names[name] for name in node.controls if name in names]
    return Pruned(
        kept,
        _prune_library(kept, library),
        [node.name for node in outputs],
        {names[old]: x for old, x in variables.items() if old in needed},
    )
