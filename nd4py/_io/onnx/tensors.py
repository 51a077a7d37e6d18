"""ONNX's tensors as arrays."""

from __future__ import annotations

import math
import os
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray, wrap_bytes
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError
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


def _resolve_inside(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == folder


def _read_external(tensor: Any, header: Header, model_path: str | None, what: str) -> NDArray:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    if model_path is None:
        raise FormatError(
            f"{what} has its data in the file {location!r}, so the model must be given by its path"
        )
    folder = os.path.dirname(os.path.abspath(model_path))
    path = os.path.realpath(os.path.join(folder, location.replace("\0", "")))
    # A hub's cache links both the model and its data into one other folder.
    homes = os.path.realpath(folder), os.path.dirname(os.path.realpath(model_path))
    if os.path.isabs(location) or not any(_resolve_inside(path, home) for home in homes):
        raise FormatError(f"{what} must have its data inside the model's folder, got {location!r}")
    if not os.path.isfile(path):
        raise FormatError(f"{what} needs the file {location!r} beside the model, got none")
    offset, length = entries.get("offset", "0"), entries.get("length", str(header.nbytes))
    if not offset.isdecimal() or length != str(header.nbytes):
        raise FormatError(
            f"{what} needs {header.nbytes} bytes for shape {header.shape}, got {length} at offset {offset}"
        )
    with open(path, "rb") as stream:
        if stream.read(23) == b"version https://git-lfs":
            raise FormatError(
                f"{what} has a Git LFS pointer as {location!r}; fetch the data with `git lfs pull`"
            )
        stream.seek(min(int(offset), os.path.getsize(path)))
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
