"""The exchange with NumPy that the buffer protocol cannot do. NumPy is imported on first use."""

from __future__ import annotations

from typing import Any

from nd4py._core import dataframes
from nd4py._core.dtypes import DataType, parse_stored_type
from nd4py._core.errors import DataTypeError
from nd4py._core.lazy_imports import import_module


def has_array_protocol(value: Any) -> bool:
    """Return whether an object says how NumPy is to read it."""
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__")


def shares_memory(a: Any, b: Any) -> bool:
    """Return whether two objects are NumPy's arrays with an element in common."""
    numpy = import_module("numpy")
    return (
        isinstance(a, numpy.ndarray) and isinstance(b, numpy.ndarray) and numpy.shares_memory(a, b)
    )


def _holds_python_numbers(array: Any) -> bool:
    numpy = import_module("numpy")
    numbers = (int, float, complex, numpy.number, numpy.bool_)
    if array.dtype.kind != "O" or not array.size:
        return False
    return all(isinstance(item, numbers) for item in array.flat)


def _narrow(array: Any, wanted: DataType | None) -> Any:
    """Return `array`, or its long doubles in the float type that was asked for."""
    numpy = import_module("numpy")
    if array.dtype.char not in "gG" or wanted is None or wanted.kind not in ("c", array.dtype.kind):
        return array
    with numpy.errstate(all="ignore"):
        return array.astype(wanted.dtype)


def as_buffer(
    value: Any, what: str, wanted: DataType | None, may_copy: bool
) -> tuple[Any, DataType | None]:
    """Return a buffer with the bits of an object that speaks NumPy, and their real type.

    Numbers that are stored as objects, or as texts if a type is wanted, come as nested lists, with None for a type.
    """
    if isinstance(value, str) or not has_array_protocol(value):
        shown = repr(value) if value is None or isinstance(value, str) else type(value).__name__
        raise DataTypeError(f"{what}: needs an array, a number or nested lists, got {shown[:60]}")
    numpy = import_module("numpy")
    ready = dataframes.fill_nulls(dataframes.resolve_tensor(value, what), wanted, what)
    source, dtype = dataframes.get_tensor_bits(ready)
    try:
        array = numpy.asanyarray(source)  # `__array__` may give a masked array
    except TypeError as error:
        raise DataTypeError(f"{what}: cannot read this {type(value).__name__}: {error}") from error
    array = _narrow(numpy.asarray(dataframes.fill_masked(array, wanted, what)), wanted)
    is_text = array.dtype.kind in "SU" and wanted is not None and wanted.kind != "b"
    if is_text and not array.size:  # lists would lose the shape
        array, is_text = numpy.empty(array.shape), False
    boxed = is_text or _holds_python_numbers(array)
    # Asking twice shows a copy, also from libraries whose `__array__` takes no `copy`.
    if not may_copy and (
        boxed or ready is not value or (array.size and not numpy.may_share_memory(array, source))
    ):
        raise ValueError(
            f"{what}: copy is False, but this {type(value).__name__} cannot be used without a copy"
        )
    if boxed:
        return array.tolist(), None
    dtype = dtype or parse_stored_type(array.dtype, f"{what}: the data type")[0]
    if dtype is DataType.BFLOAT16:
        array = array.view(numpy.dtype("u2").newbyteorder(array.dtype.byteorder))
    return array, dtype


def to_numpy(bits: Any, own: DataType, dtype: Any, copy: bool | None) -> Any:
    """Return the NumPy array for a buffer that holds the bits of `own` values."""
    numpy = import_module("numpy")
    return numpy.asarray(numpy.asarray(memoryview(bits)).view(own.dtype), dtype=dtype, copy=copy)
