"""Named arrays in the safetensors format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.constructors import ascontiguousarray, frombuffer
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, FormatError
from nd4py._core.lazy_imports import import_extra, import_module
from nd4py._io.arrays import get_values
from nd4py._io.files import File, describe, get_name, open_input, open_output, write_all

_DEEPEST = 100
_TYPES = {
    "BOOL": DataType.BOOL,
    "I8": DataType.BYTE,
    "I16": DataType.SHORT,
    "I32": DataType.INT,
    "I64": DataType.LONG,
    "U8": DataType.UBYTE,
    "U16": DataType.UINT16,
    "U32": DataType.UINT32,
    "U64": DataType.UINT64,
    "F16": DataType.HALF,
    "BF16": DataType.BFLOAT16,
    "F32": DataType.FLOAT,
    "F64": DataType.DOUBLE,
    "C64": DataType.COMPLEX64,
}


def _flatten(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield each array with its keys joined by dots, as PyTorch names parameters."""
    if depth > _DEEPEST:
        raise ValueError(
            f"save_safetensors: may nest {_DEEPEST} deep, got more or a cycle at {name!r:.60}"
        )
    if isinstance(value, list | tuple) and any(isinstance(part, Mapping) for part in value):
        value = {str(place): part for place, part in enumerate(value)}
    if not isinstance(value, Mapping):
        yield name, value
        return
    for key, part in value.items():
        if not isinstance(key, str) or key == "__metadata__":
            raise ValueError(
                f"save_safetensors: a name must be a string but '__metadata__', got {key!r}"
            )
        yield from _flatten(part, f"{name}.{key}" if depth else key, depth + 1)


def save_safetensors(
    file: File, arrays: Mapping[str, Any], metadata: Mapping[str, str] | None = None
) -> None:
    """Write arrays by name in the safetensors format, to a binary file or atomically to a path.

    The format has all our types but complex128. `metadata` is text for the file's header. Nested dicts,
    and lists of dicts, give names such as "layers.0.gain".

    >>> import io
    >>> file = io.BytesIO()
    >>> nd.save_safetensors(file, {"w": nd.ones(2, nd.bfloat16)})
    >>> nd.load_safetensors(io.BytesIO(file.getvalue()))
    {'w': NDArray([1., 1.], dtype=bfloat16)}
    """
    what = "save_safetensors"
    numpy, safetensors = import_module("numpy"), import_extra(what, "safetensors", "safetensors")
    output = open_output(file, "", what)
    if not isinstance(arrays, Mapping):
        raise TypeError(f"{what}: arrays must be a dict of arrays, got {type(arrays).__name__}")
    if metadata is not None and not (
        isinstance(metadata, Mapping)
        and all(isinstance(text, str) for pair in metadata.items() for text in pair)
    ):
        raise TypeError(f"{what}: metadata must be a dict of strings, got {metadata!r}")
    specs, alive = {}, []  # a spec holds only an address
    for name, value in _flatten(arrays, ""):
        if name in specs:
            raise ValueError(f"{what}: each array needs its own name, got {name!r} twice")
        array = get_values(value, f"{what}: {name}")
        if array.dtype not in _TYPES.values():
            raise DataTypeError(
                f"{what}: {name!r} must have a type of the format, got {array.dtype}"
            )
        data = numpy.asarray(ascontiguousarray(array).reshape(-1).view(DataType.UBYTE))
        alive.append(data)
        specs[name] = safetensors.TensorSpec(
            dtype=str(array.dtype), shape=array.shape, data_ptr=data.ctypes.data, data_len=data.size
        )
    content = safetensors.serialize(specs, dict(metadata) if metadata else None)
    with output as stream:
        write_all(stream, content)


def load_safetensors(file: File) -> dict[str, NDArray]:
    """Return the arrays of a safetensors file, sorted by name.

    >>> import io
    >>> file = io.BytesIO()
    >>> nd.save_safetensors(file, {"b": [2], "a": [1]})
    >>> nd.load_safetensors(io.BytesIO(file.getvalue()))
    {'a': NDArray([1]), 'b': NDArray([2])}
    """
    safetensors = import_extra("load_safetensors", "safetensors", "safetensors")
    with open_input(file, "load_safetensors") as stream:
        what, content = f"load_safetensors: {get_name(stream)}", bytes(stream.read())
    try:
        entries = dict(safetensors.deserialize(content))
    except safetensors.SafetensorError as error:
        if content[8:9] != b"{":
            raise FormatError(
                f"{what} must be in the safetensors format, got {describe(content[:64])}"
            ) from None
        raise FormatError(f"{what} is damaged or cut off: {error}") from None
    return {
        name: _read_array(entries[name], f"{what}, array {name!r},") for name in sorted(entries)
    }


def _read_array(entry: dict[str, Any], what: str) -> NDArray:
    dtype = _TYPES.get(entry["dtype"])
    if dtype is None:
        raise FormatError(f"{what} must have one of the types {list(_TYPES)}, got {entry['dtype']}")
    flat = frombuffer(entry.pop("data"), DataType.UBYTE)
    # Any byte but 0 is true, and kernels expect 1. The copy is aligned.
    flat = flat != 0 if dtype is DataType.BOOL else flat.copy().view(dtype)
    try:
        return asarray(flat.reshape(entry["shape"]))
    except (ValueError, OverflowError) as error:
        raise FormatError(f"{what} has a shape that no array can have: {error}") from None
