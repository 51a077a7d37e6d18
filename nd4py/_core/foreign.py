"""The exchange with NumPy that the buffer protocol cannot do. NumPy is imported on first use."""

from __future__ import annotations

from typing import Any

from nd4py._core import partners
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError


def speaks_numpy(value: Any) -> bool:
    """Return whether an object says how NumPy is to read it."""
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__")


def is_big_endian(dtype: Any) -> bool:
    """Return whether a `dtype=` argument asks for a byte order that a `DataType` cannot express."""
    order = dtype[:1] if isinstance(dtype, str) else getattr(dtype, "byteorder", "")
    return order == ">"


def as_buffer(
    value: Any, what: str, wanted: DataType | None, may_copy: bool
) -> tuple[Any, DataType]:
    """Return a buffer with the bits of an object that speaks NumPy, and their real type."""
    if isinstance(value, str) or not speaks_numpy(value):
        shown = repr(value) if value is None or isinstance(value, str) else type(value).__name__
        raise DataTypeError(f"{what}: needs an array, a number or nested lists, got {shown[:60]}")
    import numpy

    ready = partners.without_nulls(partners.settled(value, what), wanted, what)
    source, dtype = partners.tensor_bits(ready)
    try:
        array = numpy.asarray(source)
    except TypeError as error:
        raise DataTypeError(f"{what}: cannot read this {type(value).__name__}: {error}") from error
    # Asking twice shows a copy, also from libraries whose `__array__` takes no `copy`.
    if not may_copy and (
        ready is not value or (array.size and not numpy.may_share_memory(array, source))
    ):
        raise ValueError(
            f"{what}: copy is False, but this {type(value).__name__} cannot be used without a copy"
        )
    dtype = dtype or as_data_type(array.dtype, f"{what}: the data type")
    return array.view(numpy.uint16) if dtype is DataType.BFLOAT16 else array, dtype


def to_numpy(bits: Any, own: DataType, dtype: Any, copy: bool | None) -> Any:
    """Return the NumPy array for a buffer that holds the bits of `own` values."""
    import numpy

    return numpy.asarray(numpy.asarray(memoryview(bits)).view(own.dtype), dtype=dtype, copy=copy)
