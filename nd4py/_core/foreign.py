"""The exchange with NumPy that the buffer protocol cannot do. NumPy is imported on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import DataTypeError

_UFUNC_NAMES = {"power": "pow", "absolute": "abs", "invert": "bitwise_invert"}


def as_buffer(value: Any, what: str) -> tuple[Any, DataType]:
    """Return a buffer with the bits of an object that has `__array__`, and their real type."""
    if isinstance(value, str) or not hasattr(value, "__array__"):
        shown = repr(value) if value is None or isinstance(value, str) else type(value).__name__
        raise DataTypeError(f"{what}: needs an array, a number or nested lists, got {shown[:60]}")
    import numpy

    array = numpy.asarray(value)
    dtype = as_data_type(array.dtype, f"{what}: the data type")
    return array.view(numpy.uint16) if dtype is DataType.BFLOAT16 else array, dtype


def to_numpy(bits: Any, own: DataType, dtype: Any, copy: bool | None) -> Any:
    """Return the NumPy array for a buffer that holds the bits of `own` values."""
    import numpy

    return numpy.asarray(numpy.asarray(memoryview(bits)).view(own.dtype), dtype=dtype, copy=copy)


def ufunc_name(ufunc: Any) -> str:
    """Return our name for a NumPy ufunc."""
    return _UFUNC_NAMES.get(ufunc.__name__, str(ufunc.__name__))


def call_ufunc(
    function: Callable[..., Any], inputs: tuple[Any, ...], keywords: dict[str, Any], ours: type
) -> Any:
    """Let NumPy run its own function on views of our arrays."""

    def shared(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(shared, value))
        return value.__array__() if isinstance(value, ours) else value  # type: ignore[attr-defined]

    return function(*shared(inputs), **{name: shared(value) for name, value in keywords.items()})
