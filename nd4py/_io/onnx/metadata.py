"""What an ONNX model says of itself, kept from an import for an export."""

from __future__ import annotations

from typing import Any

_FIELDS = {"model": ("doc_string", "domain", "model_version"), "graph": ("name", "doc_string")}


def _decode(value: Any) -> Any:
    """Protobuf gives bytes for text that is not UTF-8."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def read_metadata(model: Any) -> dict[str, Any]:
    """Return the descriptive fields of a model and of its graph, as JSON values."""
    found: dict[str, Any] = {}
    for part, proto in (("model", model), ("graph", model.graph)):
        found[part] = {
            key: _decode(getattr(proto, key)) for key in _FIELDS[part] if getattr(proto, key)
        }
        found[part]["metadata_props"] = {
            _decode(entry.key): _decode(entry.value) for entry in proto.metadata_props
        }
    return found


def write_metadata(model: Any, metadata: dict[str, Any]) -> None:
    """Give a model what `read_metadata` returned."""
    for part, proto in (("model", model), ("graph", model.graph)):
        fields = metadata.get(part, {})
        for key in fields.keys() & _FIELDS[part]:
            setattr(proto, key, fields[key])
        for key, value in fields.get("metadata_props", {}).items():
            proto.metadata_props.add(key=key, value=value)


def read_size_names(value: Any) -> list[str | None]:
    """Return the name, or None, of each size of a `ValueInfoProto`."""
    return [_decode(size.dim_param) or None for size in value.type.tensor_type.shape.dim]
