"""The attributes of a node as Python values."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.constructors import frombuffer
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.proto import REFERENCE, TYPE_NAMES, make_message
from nd4py._prims.creation import zeros
from nd4py._prims.dtypes import get_real_dtype, int32, uint8, uint16
from nd4py._prims.reshape import broadcast_to

_RENAMED = {"INT8": "BYTE", "UINT8": "UBYTE", "INT16": "SHORT", "INT32": "INT", "INT64": "LONG"}
_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "float16": "half_val",
    "bfloat16": "half_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
}
_LARGEST_FILLED = 1 << 20  # a larger tensor of one value takes no memory for the rest
# These repeat the types and the number of the inputs, or say only how to run fast.
_REDUNDANT = re.compile(
    r"T(?!runcate)\w*|N|U|Index|SrcT|index_type|shape_type|use_cudnn_on_gpu|grad_[abxy]"
)
# Where a file that was stripped of defaults would otherwise get ours.
_DEFAULTS: dict[str, dict[str, Any]] = {"LeakyRelu": {"alpha": 0.2}, "Range": {"Tidx": int32}}


class Opaque:
    """A value that may be passed on, but not computed with: text, or the handle of a TensorArray."""

    def __init__(self, *parts: str) -> None:
        self.parts, self.text = parts, " ".join(parts)


def read_data_type(number: int) -> DataType | str:
    """Return the type with this number. One that we lack comes as its name."""
    number %= REFERENCE
    name = TYPE_NAMES[number] if number < len(TYPE_NAMES) else f"type {number}"
    return DataType.__members__.get(_RENAMED.get(name, name), name.lower())


def read_shape(shape: Any) -> list[int] | None:
    """Return the sizes, with -1 for an open one, or None if even the rank is open."""
    return None if shape.unknown_rank else [dim.size for dim in shape.dim]


def _read_tensor(tensor: Any) -> NDArray | Opaque:
    dtype, shape = read_data_type(tensor.dtype), read_shape(tensor.tensor_shape)
    if dtype == "string":
        return Opaque(*(text.decode(errors="replace") for text in tensor.string_val))
    if isinstance(dtype, str):
        raise UnsupportedOpError(f"tensors must hold numbers or bools, got {dtype}")
    if shape is None or min(shape, default=0) < 0:
        raise FormatError(f"a tensor's shape must be known, got {shape}")
    count, content = math.prod(shape), tensor.tensor_content
    if content:
        if len(content) != count * dtype.width:
            raise FormatError(
                f"a {dtype} tensor of shape {shape} must have {count * dtype.width} bytes, got {len(content)}"
            )
        flat = (
            frombuffer(content, uint8) != 0
            if dtype is DataType.BOOL
            else frombuffer(content, dtype)
        )
        return flat.reshape(shape)
    field = _FIELDS.get(str(dtype), "int_val")
    listed = list(getattr(tensor, field))
    if field == "half_val":
        flat = asarray([bits & 0xFFFF for bits in listed], uint16).view(dtype)
    elif dtype.is_complex:
        flat = asarray(listed, get_real_dtype(dtype)).view(dtype)
    else:
        flat = asarray(listed, dtype)
    if len(flat) > count:
        raise FormatError(f"a tensor of shape {shape} must have {count} values, got {len(flat)}")
    if len(flat) <= 1 and count > _LARGEST_FILLED:
        return broadcast_to(flat if len(flat) else zeros(1, dtype), shape)  # type: ignore[return-value]
    result: Any = zeros(count, dtype)
    if len(flat):  # the last value stands for all the rest
        result[: len(flat)], result[len(flat) :] = flat, flat[-1]
    return result.reshape(shape)  # type: ignore[no-any-return]


def _read_function(call: Any) -> str:
    return call.name  # type: ignore[no-any-return]


def _read_template(name: str) -> None:
    raise UnsupportedOpError(f"attributes must have values, got the parameter {name!r}")


_READERS: dict[str, Callable[[Any], Any]] = {
    "s": lambda text: text.decode(errors="replace"),
    "type": read_data_type,
    "shape": read_shape,
    "tensor": _read_tensor,
    "func": _read_function,
    "placeholder": _read_template,
    "list": lambda lists: [
        _read_value(field.name, x) for field, items in lists.ListFields() for x in items
    ],
}


def _read_value(kind: str, value: Any) -> Any:
    return _READERS[kind](value) if kind in _READERS else value


def get_attributes(entries: Iterable[Any]) -> dict[str, Any]:
    """Return attributes by name, without the notes that TensorFlow keeps for itself."""
    kinds = ((entry, entry.value.WhichOneof("value")) for entry in entries)
    return {
        entry.key: _read_value(kind, getattr(entry.value, kind)) if kind else []
        for entry, kind in kinds
        if not entry.key.startswith("_")
    }


def make_foreign_node(
    op_type: str, name: str, inputs: list[Any], attributes: Mapping[str, Any], count: int = 1
) -> ForeignNode:
    """Return the node for a converter."""
    node = ForeignNode(op_type, name, inputs, _DEFAULTS.get(op_type, {}) | dict(attributes), count)
    node._ignore(*filter(_REDUNDANT.fullmatch, attributes))
    return node


def read_node(node_def: Any, attributes: Mapping[str, Any] | None) -> ForeignNode:
    """Return a `NodeDef` without its inputs. `attributes` may hold `AttrValue`s or plain values."""
    if not hasattr(node_def, "SerializeToString") or not hasattr(node_def, "attr"):
        raise TypeError(
            f"init_from_tensorflow: node must be a NodeDef or a ForeignNode, got {type(node_def).__name__}"
        )
    message, plain = make_message("Node"), {}
    message.ParseFromString(node_def.SerializeToString())
    for key, value in (attributes or {}).items():
        if hasattr(value, "SerializeToString"):
            message.attr.add(key=key).value.ParseFromString(value.SerializeToString())
        else:
            plain[key] = value
    return make_foreign_node(message.op, message.name, [], get_attributes(message.attr) | plain)
