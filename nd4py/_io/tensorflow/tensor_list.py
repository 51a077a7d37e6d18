"""The value of a TensorArray or a TensorList."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import get_shape
from nd4py._io.tensorflow.operands import gather, read_number, take_larger
from nd4py._ops.array_api import size
from nd4py._ops.padding import pad_or_crop, pad_or_crop_like
from nd4py._prims.asserts import assert_index, assert_that
from nd4py._prims.dtypes import int64
from nd4py._prims.gather_scatter import scatter
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import find_extreme
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import (
    Size,
    as_size,
    as_sizes,
    broadcast_scalar,
    get_sizes,
    is_traced,
    make_shape,
    replace_size,
)

_NAME = "TensorList"


class ReadFlag:
    """Notes whether a loop's step looks at what a list held before."""

    looked = False


@dataclasses.dataclass(frozen=True, eq=False)
class TensorList:
    """`count` elements: the rows of `array`, or else zeros, with `writes` made after that.

    Writes wait until the array is needed. So elements at known places may differ in shape, and a loop
    that only writes can stack its results rather than carry the array. `hint` has the sizes of an
    element, with -1 for an unknown one. A list that `grows` takes a write beyond its end.
    """

    dtype: DataType
    count: Any
    hint: list[Any] | None = None
    grows: bool = False
    array: Array | None = None
    writes: tuple[tuple[Any, Array], ...] = ()
    watch: ReadFlag = dataclasses.field(default_factory=ReadFlag)

    def refine_shape(self, hint: list[Any] | None) -> TensorList:
        """Return the list with what `hint` adds to the sizes of an element."""
        if hint is not None and self.hint is not None:
            pairs = zip(self.hint, hint, strict=True)
            hint = [own if is_traced(own) or own >= 0 else new for own, new in pairs]
        return self if hint is None else dataclasses.replace(self, hint=hint)

    def replace_array(self, array: Array) -> TensorList:
        """Return a list like this one, of the rows of `array`."""
        return TensorList(self.dtype, size(array, 0), self.hint, self.grows, array)

    def length(self) -> Any:
        """Return the number of elements."""
        self.watch.looked = True
        return self.count

    def get_element_dims(self) -> list[int] | None:
        """Return the sizes of an element as far as they are known, or None if its rank is not."""
        if self.array is not None or self.writes:
            return list(self.writes[0][1]._dims if self.array is None else self.array._dims[1:])
        return self.hint and [-1 if is_traced(n) else n for n in self.hint]

    def write(self, place: Any, x: Array, grows: bool = False) -> TensorList:
        """Return the list with `x` at a place."""
        count = take_larger(self.count, place + 1) if grows or self.grows else self.count
        return dataclasses.replace(self, count=count, writes=(*self.writes, (place, x)))

    def scatter(self, places: Array, rows: Array, grows: bool = False) -> TensorList:
        """Return the list with each of `rows` at its place."""
        count = self.count
        if grows or self.grows:
            count = take_larger(
                count, read_number(find_extreme(cast(places, int64), "max", -1)) + 1
            )
        start = dataclasses.replace(self, count=count).stack(get_sizes(rows)[1:])
        return self.replace_array(_set(start, places, rows, 1))

    def read(self, place: Any) -> Array:
        """Return one element."""
        for other, x in reversed(self.writes):
            if is_traced(place) or is_traced(other):
                break
            if place == other:
                return x  # type: ignore[no-any-return]
        return gather(_NAME, self.stack(), place, 0)

    def elements(self, places: Iterable[Any]) -> list[Array] | None:
        """Return the elements at known places, if each was written by itself."""
        if any(is_traced(place) for place, _ in self.writes):
            return None
        found = dict(self.writes)
        wanted = [None if is_traced(place) else found.get(place) for place in places]
        return None if not wanted or any(x is None for x in wanted) else wanted  # type: ignore[return-value]

    def stack(self, element: Sequence[Size] | None = None) -> Array:
        """Return the elements as one array. `element` has the sizes for a list that has none yet."""
        count, array = as_size(_NAME, self.length()), self.array
        if array is None:
            if self.writes:
                element = get_sizes(self.writes[0][1])
            elif element is None:
                if self.hint is None:
                    raise UnsupportedOpError(
                        "the rank of a list's elements must be known, got none"
                    )
                element = as_sizes(_NAME, [take_larger(n, 0) for n in self.hint])
            array = broadcast_scalar([count, *element], 0, self.dtype)
        array = pad_or_crop(array, make_shape(replace_size(array, 0, count)))
        for place, x in self.writes:
            array = _set(array, place, x, 0)
        return array


def _set(array: Array, places: Any, x: Array, leading: int) -> Array:
    """An array without elements may still take the shape of `x`."""
    if array._dims[1:] != x._dims[leading:]:
        like = make_shape([*get_sizes(array, [0]), *get_sizes(x)[leading:]])
        need = "the elements of a list that a loop or a computed index reaches must have one shape"
        if array.ndim != like.ndim:
            raise UnsupportedOpError(f"{need}, got {array.ndim - 1} and {like.ndim - 1} axes")
        fits = (get_shape(array) == get_shape(like)).all() | (size(array) == 0)
        array = pad_or_crop_like(
            assert_that(array, fits, size(like), _NAME, f"{need}, and so one total size"), like
        )
    places = assert_index(places, make_shape(get_sizes(array, [0])), _NAME, "an index")
    return scatter(array, x, [places], _NAME, 0, "set")
