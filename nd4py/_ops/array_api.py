"""The array API standard's constants, entry point, inspection and `size`."""

from __future__ import annotations

import math
import sys
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, bind_method
from nd4py._core.devices import CPU, check_device
from nd4py._core.dtypes import DataType
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._prims.dtypes import isdtype
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.shape import check_axis
from nd4py._prims.validation import check_axes

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
__array_api_version__ = _VERSIONS[-1]
e, inf, nan, pi = math.e, math.inf, math.nan, math.pi
newaxis = None


class __array_namespace_info__:
    """Answers what the array API standard lets a program ask about a library.

    >>> nd.__array_namespace_info__().default_dtypes()["real floating"]
    nd.float64
    """

    __module__ = "nd4py"

    def capabilities(self) -> dict[str, Any]:
        """Return the optional features, and the most dimensions."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": RANK_LIMIT,
        }

    def default_device(self) -> str:
        """Return "cpu"."""
        return CPU

    def devices(self) -> tuple[str, ...]:
        """Return the one device."""
        return (CPU,)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DataType]:
        """Return the default type of each kind."""
        check_device("default_dtypes", device)
        return {
            "real floating": DataType.DOUBLE,
            "complex floating": DataType.COMPLEX128,
            "integral": DataType.LONG,
            "indexing": DataType.LONG,
        }

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DataType]:
        """Return the standard's types of a `kind`, as `isdtype` reads it. It has no 16-bit floats."""
        check_device("dtypes", device)
        standard = (t for t in DataType if not (t.is_fp_type and t.width == 2))
        return {t.value: t for t in standard if kind is None or isdtype(t, kind)}


def __array_namespace__(_x: Array, /, *, api_version: str | None = None) -> Any:
    """Return the `nd4py` module."""
    if api_version is not None and api_version not in _VERSIONS:
        raise ValueError(
            f"__array_namespace__: api_version must be one of {', '.join(_VERSIONS)}, got {api_version!r}"
        )
    return sys.modules["nd4py"]


def to_device(x: Array, device: str, /, *, stream: None = None) -> Array:
    """Return the array itself: "cpu" is the only device."""
    check_device("to_device", device)
    if stream is not None:
        raise ValueError(f"to_device: stream must be None on the CPU, got {stream!r}")
    return x


bind_method("__array_namespace__", __array_namespace__)
bind_method("to_device", to_device)
bind_method("device", property(lambda _: CPU, doc='Where the elements are: "cpu".'))


def size(x: ArrayLike, /, axis: Ints | None = None) -> Any:
    """Return the number of elements, or that along some axes.

    If a graph does not know it yet, the result is a variable that computes like a Python integer.

    >>> x = nd.SameDiff().placeholder("x", nd.float32, (None, 3))
    >>> nd.size(x, 1), nd.arange(nd.size(x, 0)).eval({"x": nd.zeros((2, 3))})
    (3, NDArray([0, 1]))
    """
    x = as_operand(x, "size")
    if isinstance(x, NDArray) and not isinstance(axis, tuple):
        return x.size if axis is None else x.shape[check_axis("size", axis, x.ndim)]  # type: ignore[arg-type]
    axes = check_axes("size", axis, x.ndim)
    sizes = [x._dims[place] for place in axes]
    if not isinstance(x, NDArray):
        x._note_size_read(tuple(sizes))
    return math.prod(sizes) if min(sizes, default=0) >= 0 else x._run_time_size(axes)
