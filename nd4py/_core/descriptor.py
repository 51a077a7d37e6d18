"""The shape descriptor."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from nd4py._core.dtypes import BY_CODE, DataType, as_data_type
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.runtime.lib import RANK_LIMIT

_EMPTY = 8
_FLAGS = 15
_UNSIGNED = 1 << 23
# ND4J's bit for each type. The complex types, which it lacks, take two bits that it leaves free.
_BITS = {
    dtype: 1 << bit | (_UNSIGNED if dtype.is_int_type and not dtype.is_signed else 0)
    for dtype, bit in zip(
        BY_CODE, (19, 15, 15, 16, 16, 17, 17, 18, 18, 12, 11, 13, 14, 24, 25), strict=True
    )
}
_TYPES = {bits: dtype for dtype, bits in _BITS.items()}


def _check_order(order: str) -> str:
    if order not in ("c", "f", "C", "F"):
        raise ValueError(f"LongShapeDescriptor: order must be 'c' or 'f', got {order!r}")
    return order.lower()


def _compute_dense_strides(shape: Sequence[int], order: str) -> tuple[int, ...]:
    sizes = [max(size, 1) for size in shape]
    return tuple(
        math.prod(sizes[axis + 1 :] if order == "c" else sizes[:axis]) for axis in range(len(sizes))
    )


def _find_even_step(shape: Sequence[int], strides: Sequence[int], order: str) -> int:
    """Return the distance between consecutive elements in `order`, or 0 if it varies."""
    axes = zip(shape, strides, _compute_dense_strides(shape, order), strict=False)
    steps = {divmod(stride, dense) for size, stride, dense in axes if size > 1}
    if not steps or 0 in shape:
        return 1
    step, rest = steps.pop()
    return step if step > 0 and not rest and not steps else 0


@dataclass(frozen=True)
class LongShapeDescriptor:
    """An array's shape, strides and data type. It is immutable and hashable.

    `stride` and `offset` count elements. `ews` is the distance between consecutive elements in
    `order` ("c" or "f"), or 0 if it varies. `extras` holds ND4J's bit for the data type.

    >>> d = nd.LongShapeDescriptor.from_shape((2, 3), nd.float32, order="f")
    >>> d.shape, d.stride, d.data_type
    ((2, 3), (1, 2), nd.float32)
    """

    __module__ = "nd4py"
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int
    ews: int
    order: str
    extras: int

    def __post_init__(self) -> None:
        shape, stride, offset, ews, order, extras = self._list_fields()
        shape, stride = tuple(map(operator.index, shape)), tuple(map(operator.index, stride))
        if min(shape, default=0) < 0 or not len(stride) == len(shape) <= RANK_LIMIT:
            raise ShapeError(
                f"LongShapeDescriptor: needs at most {RANK_LIMIT} sizes from 0 up and a stride for each, "
                f"got shape {shape} and stride {stride}"
            )
        order = _check_order(order)
        if extras & ~_FLAGS not in _TYPES:
            raise DataTypeError(f"LongShapeDescriptor: extras must name one type, got {extras}")
        extras = extras & ~_EMPTY | _EMPTY * (0 in shape)
        values = shape, stride, operator.index(offset), operator.index(ews), order, extras
        for name, value in zip(self.__match_args__, values, strict=True):
            object.__setattr__(self, name, value)

    @classmethod
    def from_shape(
        cls,
        shape: Iterable[int],
        dtype: Any,
        *,
        strides: Iterable[int] | None = None,
        ews: int | None = None,
        order: str = "c",
    ) -> LongShapeDescriptor:
        """Describe an array, dense unless `strides` is given. `dtype` may be an `extras` value."""
        shape, order = tuple(shape), _check_order(order)
        extras = dtype if type(dtype) is int else _BITS[as_data_type(dtype, "from_shape: dtype")]
        strides = _compute_dense_strides(shape, order) if strides is None else tuple(strides)
        ews = _find_even_step(shape, strides, order) if ews is None else ews
        return cls(shape, strides, 0, ews, order, extras)

    @classmethod
    def empty(cls, dtype: Any) -> LongShapeDescriptor:
        """Describe an array of shape (0,)."""
        return cls.from_shape((0,), dtype)

    @classmethod
    def _from_layout(
        cls, shape: Sequence[int], strides: Sequence[int], offset: int, dtype: DataType
    ) -> LongShapeDescriptor:
        steps = [abs(stride) for size, stride in zip(shape, strides, strict=True) if size > 1]
        order = "f" if steps and 0 < steps[0] < steps[-1] else "c"
        return cls(
            tuple(shape),
            tuple(strides),
            offset,
            _find_even_step(shape, strides, order),
            order,
            _BITS[dtype],
        )

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def data_type(self) -> DataType:
        """The type of the elements."""
        return _TYPES[self.extras & ~_FLAGS]

    @property
    def is_empty(self) -> bool:
        """Whether some axis has size 0."""
        return 0 in self.shape

    def as_data_type(self, dtype: Any) -> LongShapeDescriptor:
        """Return a copy with another data type."""
        extras = self.extras & _FLAGS | _BITS[as_data_type(dtype, "as_data_type: dtype")]
        return type(self)(self.shape, self.stride, self.offset, self.ews, self.order, extras)

    def _list_fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.__match_args__)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._list_fields()

    def __str__(self) -> str:
        parts = self.rank, *self.shape, *self.stride, self.extras, self.ews, self.order
        return f"[{','.join(map(str, parts))}]"

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__match_args__[:-1])
        return f"<LongShapeDescriptor {self.data_type} {fields}>"
