"""ONNX's tensors as arrays."""

from __future__ import annotations

import copy
import math
import os
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray, wrap_bytes
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError
from nd4py._io.importer.source import open_beside
from nd4py._io.npy import Header, read_data
from nd4py._prims.creation import zeros
from nd4py._prims.onnx_types import onnx_type

_FIELDS = {
    "float32": ("float_data", "float32"),
    "complex64": ("float_data", "float32"),
    "float64": ("double_data", "float64"),
    "complex128": ("double_data", "float64"),
    "int64": ("int64_data", "int64"),
    "uint32": ("uint64_data", "uint64"),
    "uint64": ("uint64_data", "uint64"),
}

NIBBLE_TYPES = {21: DataType.UINT8, 22: DataType.INT8}  # ONNX's UINT4 and INT4, and what holds them


def _read_external(tensor: Any, header: Header, model_path: str | None, what: str) -> NDArray:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    offset, length = entries.get("offset", "0"), entries.get("length", str(header.nbytes))
    with open_beside(model_path, location, what) as stream:
        if not offset.isdecimal() or length != str(header.nbytes):
            raise FormatError(
                f"{what} needs {header.nbytes} bytes for shape {header.shape}, got {length} at offset {offset}"
            )
        stream.seek(min(int(offset), stream.seek(0, os.SEEK_END)))
        return read_data(stream, header, f"{what}, in {location!r},")


def read_tensor(
    tensor: Any, model_path: str | None, what: str, raw: NDArray | None = None
) -> NDArray:
    """Return a `TensorProto` or a `SparseTensorProto` as an array. `what` names it in errors.

    `raw` has its raw data if that was taken out.
    """
    shape = tuple(tensor.dims)
    if min(shape, default=0) < 0:
        raise FormatError(f"{what} must have no negative size, got shape {shape}")
    if hasattr(tensor, "indices"):
        values, places = (
            read_tensor(part, model_path, what) for part in (tensor.values, tensor.indices)
        )
        dense = zeros(shape, values.dtype)
        (dense.reshape(-1) if places.ndim == 1 else dense)[
            places if places.ndim == 1 else tuple(places.T)
        ] = values
        return dense
    dtype = onnx_type(tensor.data_type)
    header = Header(dtype, shape, False, False)
    if tensor.data_location == tensor.EXTERNAL:
        return _read_external(tensor, header, model_path, what)
    if raw is not None or tensor.HasField("raw_data"):
        data, unit, count = tensor.raw_data if raw is None else raw, "bytes", header.nbytes
    else:
        field, own = _FIELDS.get(str(dtype), ("int32_data", "int32"))
        data, unit, count = (
            getattr(tensor, field),
            "numbers",
            math.prod(shape) * (1 + dtype.is_complex),
        )
    if len(data) != count:
        raise FormatError(
            f"{what} needs {count} {unit} for {dtype} of shape {shape}, got {len(data)}"
        )
    if raw is not None:
        return (raw != 0 if dtype is DataType.BOOL else raw.view(dtype)).reshape(shape)
    if unit == "bytes":
        return asarray(wrap_bytes(what, data, dtype, shape), copy=True)
    numbers = asarray(list(data), own)
    if dtype.is_complex or (dtype.is_fp_type and dtype.width == 2):
        return (
            (numbers if dtype.is_complex else numbers.astype(DataType.UINT16))
            .view(dtype)
            .reshape(shape)
        )
    return numbers.astype(dtype).reshape(shape)


def read_nibbles(
    tensor: Any, model_path: str | None, what: str, raw: NDArray | None = None
) -> NDArray:
    """As `read_tensor`, for one of `NIBBLE_TYPES`. Each element gets a byte."""
    shape, dtype = tuple(tensor.dims), NIBBLE_TYPES[tensor.data_type]
    count = math.prod(shape)
    if min(shape, default=0) < 0 or count >= 1 << 63:
        raise FormatError(f"{what} must have a possible shape, got {shape}")
    pairs = copy.copy(tensor)
    pairs.data_type, pairs.dims[:] = tensor.UINT8, [(count + 1) // 2]
    packed = read_tensor(pairs, model_path, what, raw).view(dtype)
    values = zeros(count, dtype)
    values[::2], values[1::2] = packed << 4 >> 4, packed[: count // 2] >> 4
    return values.reshape(shape)
