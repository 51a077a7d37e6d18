"""Evenly spaced numbers between two ends."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.devices import check_device
from nd4py._core.dtypes import DataType, as_data_type
from nd4py.ops._arguments import integer, real_number
from nd4py.ops._creation import arange
from nd4py.ops._dimensions import lined_up, moved
from nd4py.ops._logic import isfinite, where
from nd4py.ops._record import Array, ArrayLike, DType
from nd4py.ops._replaying import replayed
from nd4py.ops._shapes import cast, check_axis
from nd4py.ops._types import inexact_dtype, promote_types, promoted

__all__ = ["linspace", "logspace"]


@replayed
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """Return `num` evenly spaced numbers from `start` to `stop`, along a new `axis`.

    Without `endpoint`, `stop` is left out. With `retstep`, the step is returned too.

    >>> nd.linspace(0, 1, 5).tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    check_device("linspace", device)
    num = integer("linspace", "num", num, 0)
    first, last = promoted("linspace", *(float(x) if type(x) is int else x for x in (start, stop)))
    own = inexact_dtype(first.dtype)
    dtype = own if dtype is None else as_data_type(dtype, "linspace: dtype")
    first, last = (cast(x, promote_types(own, DataType.DOUBLE)) for x in (first, last))
    scale = where(isfinite(last - first), 1.0, 2.0)  # the distance alone may overflow
    steps = max(num - bool(endpoint), 0)
    step = (last / scale - first / scale) / max(steps, 1)
    values = lined_up(arange(num, dtype=DataType.DOUBLE), 0, step.ndim + 1) * step
    values += first / scale
    if not isinstance(scale, NDArray) or (scale != 1).any():
        values *= scale
    for place, end in ((steps, last), (0, first)):
        if place < num and isinstance(values, NDArray):
            values[place] = end
        elif place < num:
            values = values.at[place].set(end)
    values = cast(values // 1 if dtype.is_int_type else values, dtype)
    values = moved(values, 0, check_axis("linspace", axis, values.ndim))
    return (values, cast(step * (scale if steps else float("nan")), own)) if retstep else values


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DType | None = None,
) -> Array:
    """Return `base` to the powers `linspace(start, stop, num, endpoint)`.

    >>> nd.logspace(0, 2, 3).tolist()
    [1.0, 10.0, 100.0]
    """
    values: Array = real_number("logspace", "base", base) ** linspace(start, stop, num, endpoint)
    return values if dtype is None else cast(values, as_data_type(dtype, "logspace: dtype"))
