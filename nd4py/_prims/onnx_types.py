"""ONNX's numbers for data types."""

from __future__ import annotations

from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import UnsupportedOpError

_NAMES = (
    "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 "
    "complex64 complex128 bfloat16"
)
ONNX_CODES = {name: code for code, name in enumerate(_NAMES.split()) if code not in (0, 8)}


def onnx_type(code: int) -> DataType:
    """Return the type with that number."""
    for name, own in ONNX_CODES.items():
        if own == code:
            return as_data_type(name, "")
    kind = "strings" if code == 8 else "numbers of 8 bits or fewer" if code > 16 else "no type"
    raise UnsupportedOpError(f"the type must be an nd.DataType, got ONNX's type {code} ({kind})")
