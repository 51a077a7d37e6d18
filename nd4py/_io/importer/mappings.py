"""Where the nodes of TensorFlow and ONNX keep an op's settings, and reading them from there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from nd4py._prims.opdef import ImportMapping, OpDef

System = Literal["tensorflow", "onnx"]
Adapters = Mapping[str, Callable[[Any], Any]]
_ABSENT = object()


class PropertyMapping(NamedTuple):
    """Where a foreign node keeps one of an op's settings: in an attribute, or as a constant input.

    >>> nd.ops.Unique().mappings_for_function()["Unique"]["index_dtype"].tf_attr_name
    'out_idx'
    """

    property_names: tuple[str, ...]
    tf_attr_name: str | None = None
    tf_input_position: int | None = None
    onnx_attr_name: str | None = None
    shape_position: int | None = None


def get_import_mapping(opdef: OpDef, system: System) -> ImportMapping | None:
    """Return what an op's definition says of one system."""
    return opdef.tf if system == "tensorflow" else opdef.onnx


def get_property_mappings(opdef: OpDef, system: System) -> dict[str, dict[str, PropertyMapping]]:
    """Return the place of each setting, for each of the system's ops that the definition stands for."""
    foreign = get_import_mapping(opdef, system) or ImportMapping()
    mappings = {}
    for setting, source in foreign.sources.items():
        name, place = (source, None) if isinstance(source, str) else (None, source)
        tf_name, onnx_name = (name, None) if system == "tensorflow" else (None, name)
        mappings[setting] = PropertyMapping((setting,), tf_name, place, onnx_name)
    return {name: dict(mappings) for name in foreign.names}


def get_adapters(opdef: OpDef, system: System) -> dict[str, Adapters]:
    """Return the functions that turn foreign values into settings, likewise."""
    foreign = get_import_mapping(opdef, system) or ImportMapping()
    return {name: dict(foreign.adapters) for name in foreign.names if foreign.adapters}


def read_settings(
    node: Any, mappings: Mapping[str, PropertyMapping], adapters: Adapters, system: System
) -> dict[str, Any]:
    """Return those settings that a `ForeignNode` has."""
    found = {}
    for setting, mapping in mappings.items():
        name = mapping.tf_attr_name if system == "tensorflow" else mapping.onnx_attr_name
        value: Any = _ABSENT if name is None else node.attribute(name, _ABSENT)
        place = mapping.tf_input_position
        if value is _ABSENT and place is not None and node.inputs and node.input(place) is not None:
            value = node.constant(place).tolist()
        if value is not _ABSENT:
            value = value if mapping.shape_position is None else value[mapping.shape_position]
            found[setting] = adapters[setting](value) if setting in adapters else value
    return found


def list_data_inputs(node: Any, mappings: Mapping[str, PropertyMapping]) -> list[Any]:
    """Return the inputs of a node that hold no setting."""
    places = (mapping.tf_input_position for mapping in mappings.values())
    settings = {
        place % len(node.inputs)
        for place in places
        if place is not None and place < len(node.inputs)
    }
    return [x for place, x in enumerate(node.inputs) if place not in settings and x is not None]
